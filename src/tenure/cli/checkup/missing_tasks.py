"""Which of the tasks that instructions name, as in `make lint`, nothing in the repository has."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tenure.checkup.instructions import MissingName
from tenure.checkup.mentions import Mention, is_placeholder
from tenure.cli.checkup.repository import Repository
from tenure.cli.history.seed.scripts import READERS
from tenure.cli.history.seed.seeds import read
from tenure.core.errors import TenureError
from tenure.learning.shell.invocations import name_parts

# `yarn x`, `pnpm x` and `bun run x` also run any installed program, so only sessions judge those,
# unless the name has a colon, as no program's does.
_RUNNERS = {
    r"npm run|pnpm run|(?:pnpm|yarn|yarn run|bun|bun run)(?= \w+:)": ("package.json",),
    "make": ("makefile", "gnumakefile"),
    "just": ("justfile", ".justfile"),
    "mise run": ("mise.toml", ".mise.toml"),
    "deno task": ("deno.json", "package.json"),
}
# With one of these, a Makefile or a justfile has targets that cannot be read off it.
_OPEN_ENDED = re.compile(
    r"(?m)^([-s]?include|import\??|mod\??|set fallback) |^(%|\.DEFAULT) *:"
    r"|^[^\s#:=$]*\$[^\n:=]*:(?!=)|\$\(eval|^includes *="
)
_PATTERN_RULE = re.compile(r"(?m)^([\w./-]*)%([\w./-]*) *:")
# At this, `test:units` finds `test:unit`, and `lint:full` does not find `lint:go`.
MIN_LIKENESS = 0.85


def missing_tasks(repo: Repository, named: Sequence[Mention]) -> Iterator[MissingName]:
    commands = dict.fromkeys(m.name for m in named if m.kind == "command" and not m.hedged)
    for runner, manifests in _RUNNERS.items():
        form = re.compile(rf"(?:{runner}) ([a-z][\w:-]*)(?: --(?: .*)?| \w+=\S*)*")
        asked = [found for command in commands if (found := form.fullmatch(command))]
        if not asked or not (files := repo.named(manifests)):
            continue
        with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError, TenureError):
            tasks = {task.name for file in files for task in READERS[file.name.lower()](file)}
            if runner == "mise run":
                tasks |= _file_tasks(repo)
            for found in asked:
                if found[1] not in tasks and not may_exist(repo, found[1], files):
                    like = _most_like(found[1], tasks)
                    instead = like and found[0][: found.start(1)] + like + found[0][found.end(1) :]
                    yield MissingName(kind="command", name=found[0], instead=instead)


def _file_tasks(repo: Repository) -> set[str]:
    paths = (re.search(r"(?:^|/)\.?mise[-/]tasks/([^.]+)", file) for file in repo.files)
    return {path[1].removesuffix("/_default").replace("/", ":") for path in paths if path}


def may_exist(repo: Repository, task: str, files: list[Path]) -> bool:
    if is_placeholder(task) or task in ("sure", "it", "target", "script", "task", "env"):
        return True
    word = re.compile(rf"(?m)^[^#\n]*(?<![\w:-]){re.escape(task)}(?![\w-]|:\w)")
    for text in (read(file) for file in files if file.suffix != ".json"):
        stems = _PATTERN_RULE.findall(text)
        if any(task.startswith(start) and task.endswith(end) for start, end in stems):
            return True
        # An alias is no target to the readers. A recipe that runs a program so named is none.
        if _OPEN_ENDED.search(text) or word.search(re.sub(r"(?m)^(\s|\.PHONY).*", "", text)):
            return True
    # A build system may write a Makefile of its own.
    return files[0].name.lower().endswith("makefile") and bool(
        repo.named(("cmakelists.txt", "configure.ac", "makefile.in"))
    )


def _most_like(task: str, tasks: set[str]) -> str | None:
    same = [other for other in tasks if name_parts(other) == name_parts(task)]
    # As when `test` has been split, and only `test:unit` is left.
    longer = [other for other in tasks if name_parts(other) > name_parts(task)]
    for like in (same, difflib.get_close_matches(task, tasks, 2, MIN_LIKENESS), longer):
        if len(like) == 1:
            return like[0]
    return None
