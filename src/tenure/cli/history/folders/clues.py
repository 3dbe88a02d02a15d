"""What one transcript shows of the repository that it worked in."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tenure.capture.projects import normalise_project, project_of_remote
from tenure.capture.worktrees import is_within

# Enough commits or files of one session to know its repository again, in little memory.
MAX_KEPT = 500

# A remote that git names is the clone's own. A pull request may have been opened on its upstream.
LISTED, PUSHED, LINKED = 100, 10, 1

_ELSEWHERE = re.compile(r"\b(?:cd|pushd|git -C) +([^\s;&|)]+)| (?:-R|--repo|clone|submodule) |://")
_TRANSFER = re.compile(r"\bgit (?:push|pull|fetch)\b(?: +-\S+)*(?: +([A-Za-z][^\s;&|]*))?")
_ORIGIN = re.compile(r"\n(?:origin\t|remote\.origin\.url=| +Fetch URL: )(\S+)")
_ASKS_FOR_ORIGIN = re.compile(
    r"\bgit (?:remote get-url origin|config (?:--get )?remote\.origin\.url)"
)
_ADDRESS = r"(?:\w+://|[\w.@-]+:)[\w.@:~/-]+"
_BARE_ADDRESS = re.compile(rf"^({_ADDRESS})\r?$", re.MULTILINE)
_TRANSFERRED = re.compile(rf"^(?:To|From) ({_ADDRESS})\r?$", re.MULTILINE)
_FORGE_COMMAND = re.compile(r"\b(?:gh (?:pr|issue)|glab mr) (?:create|view|edit)\b")
_LINK = re.compile(
    r'(?:^|^url:\s+|"url": ?")(https://[\w.-]+/[\w./-]{1,200}?)(?:/-)?/(?:pull|issues|merge_requests)/\d',
    re.MULTILINE,
)
_MOVED = re.compile(
    r"^remote: (?:This repository moved\. Please use the new location:"
    r"|Please update your Git remote:)"
    rf"(?:\s*\nremote:){{1,3}} +(?:git remote set-url origin )?({_ADDRESS})",
    re.MULTILINE,
)
_COMMIT = re.compile(r"\n(?:commit |\* |\[\S+ )?(?=\d*[a-f])([0-9a-f]{7})[0-9a-f]{0,57}(?=[ \]\n])")
_ASKS_FOR_TREES = re.compile(r"\bgit (?:worktree list|rev-parse --show-toplevel)")
_TREE = re.compile(r"^(?:worktree )?((?:[A-Z]:)?/\S+)(?: +[0-9a-f]{7,} .*|\r)?$", re.MULTILINE)
# Git prints these from the root, wherever it is run.
_FROM_THE_ROOT = re.compile(r"\n(?:(?:\+\+\+ b/| create mode \d+ )(\S+)| (\S+) +\| +\d)")


@dataclass
class Clues:
    session_id: str
    folder: str  # where it began, as the transcript spells it
    began: str
    is_sub_agent: bool
    branches: set[str] = field(default_factory=set)
    remotes: Counter[str] = field(default_factory=Counter)  # each project, and how sure it is
    moves: dict[str, str] = field(default_factory=dict)  # a forge's notices: old name, new name
    commits: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)  # that it read or edited, by their whole paths
    files_from_root: set[str] = field(default_factory=set)
    trees: set[str] = field(default_factory=set)  # working trees of its repository

    @property
    def path(self) -> str:
        return with_slashes(self.folder)

    def see(self, data: dict[str, Any]) -> None:
        if branch := data.get("branch"):
            self.branches.add(branch)
        if "path" in data and len(self.files) < MAX_KEPT:
            self.files.add(with_slashes(data["path"]))
        elif data.get("output") and self._ran_here(data["command"], data.get("cwd") or self.folder):
            self._read(data["command"], data["output"])

    def see_link(self, text: str) -> None:
        if link := _LINK.search(text):
            self._note(link[1], LINKED)

    def _ran_here(self, command: str, cwd: str) -> bool:
        """Agents also clone, push to and ask about other repositories."""
        if not re.search(r"\b(?:git|gh|glab) ", command):
            return False
        # A commit's or a pull request's text may mention anything.
        targets = _ELSEWHERE.findall(re.split(r"<<| -m | --body | --title ", command)[0])
        stays = all(with_slashes(target.strip("\"'")) == self.path for target in targets)
        return stays and is_within(with_slashes(cwd), self.path)

    def _read(self, command: str, output: str) -> None:
        output = f"\n{output}"  # A search skips ahead to a line feed, but tries ^ everywhere.
        listed = _ORIGIN.findall(output)
        listed += _BARE_ADDRESS.findall(output) if _ASKS_FOR_ORIGIN.search(command) else []
        for url in listed[:1]:
            self._note(url, LISTED)
        named = set(_TRANSFER.findall(command))
        if named and named <= {"", "origin"} and (transferred := _TRANSFERRED.search(output)):
            project = self._note(transferred[1], PUSHED)
            if moved := _MOVED.search(output):
                self.moves[project] = normalise_project(moved[1])
        if _FORGE_COMMAND.search(command):
            self.see_link(output)
        if _ASKS_FOR_TREES.search(command):
            self.trees.update(_TREE.findall(output)[:MAX_KEPT])
        if len(self.commits) < MAX_KEPT:
            self.commits.update(_COMMIT.findall(output))
        if len(self.files_from_root) < MAX_KEPT:
            self.files_from_root.update(a or b for a, b in _FROM_THE_ROOT.findall(output))

    def _note(self, url: str, weight: int) -> str:
        project = project_of_remote(url, self.folder)
        # Tests push to scratch folders, and publishers blank out what looks like a secret.
        if not project.startswith("local/") and "/" in project and "redacted" not in project:
            self.remotes[project] += weight
        return project


def with_slashes(path: str) -> str:
    return path.replace("\\", "/").rstrip("/") or "/"
