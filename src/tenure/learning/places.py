"""Where in the project a step ran, and text that holds on anyone's machine."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from tenure.capture import worktrees
from tenure.capture.worktrees import is_within

# Nobody works this far below a project's root, and it bounds the look-ups for one path.
MAX_DEPTH = 20
# Sub-agents may each have a worktree. Past this many, the oldest are let go.
MAX_ROOTS = 100

_TEMPORARY = re.compile(r"(/private)?/(tmp|var/tmp|var/folders)(/|$)")
_ABSOLUTE = re.compile(
    r"""(?<![\w.:/*>)}~-])(?:~|[A-Za-z]:)?[/\\](?!dev/null)[\w.@][^\s'"`:,;)]*"""
)
_IN_A_WORKTREE = re.compile(r"(?<![\w-])(?:\.claude/|\.)worktrees/[^\s/]+/?")
_REDACTED = re.compile(r"\[?REDACTED[^\s\]]*\]?")
_PLAIN_FOLDER = re.compile(r"[\w.@/-]{1,80}")
_PLAIN_FILE = re.compile(r"(?!.*REDACTED)[\w.@/+()\[\]-]{1,160}")
_TEST_MARK = re.compile(r"^test_|([._](test|spec)|Tests?)(?=\.\w+$)")
# Checkouts, dependencies and experiments that live inside a project without being part of it.
_NOT_SOURCE = re.compile(r"(^|/)(\.\w|worktrees?\b|node_modules|te?mp\b|scratch|repro)|REDACTED")
_DRIVE = re.compile(r"[A-Za-z]:")

# Every event of a session names the same few folders.
worktree_of = lru_cache(maxsize=1024)(worktrees.worktree_of)


def is_temporary(path: str) -> bool:
    return _TEMPORARY.match(path) is not None


def is_portable(text: str) -> bool:
    """Whether the text is free of one machine's paths, and of holes left by redaction."""
    marks = (_ABSOLUTE, _IN_A_WORKTREE, _REDACTED)
    return not (any(mark.search(text) for mark in marks) or "`" in text or "\n" in text)


def without_paths(text: str) -> str:
    """Each absolute path cut to its last name, and each redaction to an ellipsis."""
    text = _REDACTED.sub("…", text)
    text = _ABSOLUTE.sub(lambda path: re.split(r"[/\\]", path[0].rstrip("/"))[-1], text)
    return _IN_A_WORKTREE.sub("", text)


def without_marks(text: str) -> str:
    """Each redaction cut to an ellipsis, and a worktree's name left out."""
    return _IN_A_WORKTREE.sub("", _REDACTED.sub("…", text))


def tested_name(path: str) -> str | None:
    """`cart.go` for `shop/cart_test.go`, and None for a file that is not named as a test."""
    name, marks = _TEST_MARK.subn("", posixpath.basename(path))
    return name if marks else None


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0].lower()


def spellings(project: str, cwd: str | None, path: str, root: str | None = None) -> list[str]:
    """What a file may be called from the root, when all that is known is this one moment."""
    if root:
        checkout = Checkout(project)
        checkout.visit(cwd, root)
        return list(filter(None, [checkout.file(cwd or root, path)]))
    cwd, name = _with_slashes(cwd or "."), _name_of(project)
    path = posixpath.normpath(posixpath.join(cwd, _with_slashes(path)))
    parts = path.split("/")
    if parts[0]:
        return ["/".join(parts)]
    # The root is the working directory or above it.
    deepest = len(cwd.rstrip("/").split("/")) if cwd.startswith("/") else len(parts) - 1
    if worktree := worktree_of(path, repository=name):
        deepest, name = max(deepest, worktree.root.count("/") + 1), ""
    depths = range(max(1, deepest - MAX_DEPTH), deepest + 1)
    tails = {depth: "/".join(parts[depth:]) for depth in depths if depth < len(parts)}
    tails = {depth: tail for depth, tail in tails.items() if _is_source_file(tail)}
    named = [tail for depth, tail in tails.items() if name and parts[depth - 1].lower() == name]
    return named or list(tails.values())


def _name_of(project: str) -> str:
    return re.sub(r"^(local/.*)-[0-9a-f]{8}$", r"\1", project).rpartition("/")[2].lower()


def _with_slashes(path: str) -> str:
    return (path[2:] if _DRIVE.match(path) else path).replace("\\", "/")


def _below(root: str, path: str) -> str:
    """A normal path that is within the root, from there."""
    return path.removeprefix(root.rstrip("/")).lstrip("/") or "."


def _is_source_file(path: str) -> bool:
    plain = _PLAIN_FILE.fullmatch(path) and path != "." and not path.startswith("../")
    return bool(plain) and not _NOT_SOURCE.search(posixpath.dirname(path).removeprefix(".github"))


class Checkout:
    """One session's working trees: those that its events name, or else those that paths suggest."""

    def __init__(self, project: str) -> None:
        self._name = _name_of(project)
        self._roots: dict[str, None] = {}
        self._root: str | None = None  # of the folder that was last asked about
        self._branch = ""
        self._named = ""  # the last working directory that came with its root

    def visit(self, cwd: str | None, root: str | None = None, branch: str | None = None) -> str:
        """Note where an event happened, and return its working directory with forward slashes."""
        cwd, self._branch = _with_slashes(cwd or "."), branch or self._branch
        if root and (root := _with_slashes(root)).startswith("/"):
            self._add(posixpath.normpath(root))
            self._named = cwd
        elif cwd.startswith("/") and cwd != self._named:
            self._infer_from(posixpath.normpath(cwd))
        return cwd

    def follow(self, data: Mapping[str, Any]) -> str:
        """Visit the place that an event's data names."""
        return self.visit(data.get("cwd"), data.get("root"), data.get("branch"))

    @property
    def trees(self) -> tuple[str, ...]:
        """While these stay the same, so does the place of every path."""
        return self._branch, *self._roots

    def add_worktree(self, cwd: str | None, directory: str, arguments: Sequence[str]) -> None:
        """Note the tree that `git worktree add` makes with these arguments."""
        pairs = zip(("", *arguments), arguments, strict=False)
        paths = (
            w for before, w in pairs if w[:1] != "-" and before not in ("-b", "-B", "--reason")
        )
        path = posixpath.join(self.visit(cwd), directory, _with_slashes(next(paths, "$")))
        if path.startswith("/") and "$" not in path:
            self._add(posixpath.normpath(path))

    def folder(self, cwd: str | None, directory: str) -> str | None:
        """The folder relative to its root ("." is the root), or None if it is outside."""
        cwd = self.visit(cwd)
        # Some agents report the directory that the command ended in.
        arrived = cwd.endswith(f"/{directory}") or cwd == directory
        path = posixpath.normpath(cwd if arrived else posixpath.join(cwd, directory))
        if path.startswith("/"):
            if not (self._roots or is_temporary(path)):
                self._infer_from(path)
            if (root := self._root_of(path)) is None:
                return None
            self._root, path = root, _below(root, path)
        inside = _PLAIN_FOLDER.fullmatch(path) and not path.startswith("..")
        return path if inside and not _NOT_SOURCE.search(path) else None

    def file(self, cwd: str | None, path: str) -> str | None:
        """The file relative to its root, or None if it is no part of the project."""
        found = self.path(cwd, path)
        return found if found and _is_source_file(found) else None

    def path(self, cwd: str | None, path: str) -> str | None:
        """Any path relative to its root, or None if it is outside."""
        path = posixpath.normpath(posixpath.join(self.visit(cwd), _with_slashes(path)))
        if path.startswith("/"):
            # Without a working directory, only the path itself can show where the root is.
            if (root := self._root_of(path) if self._roots else self._root_above(path)) is None:
                return None
            path = _below(root, path)
        return None if f"{path}/".startswith("../") else path

    def relative(self, word: str) -> str:
        """The word with the root's path replaced by a dot."""
        if self._root is None or self._root == "/" or self._root not in word:
            return word
        return re.sub(rf"(?<![\w./-]){re.escape(self._root)}(?![\w.-])", ".", word)

    def _add(self, root: str) -> None:
        self._roots[root], self._root = None, self._root or root
        if (worktree := worktree_of(root)) and worktree.repository == self._name and worktree.clone:
            self._roots[worktree.clone] = None
        while len(self._roots) > MAX_ROOTS:
            del self._roots[next(iter(self._roots))]

    def _infer_from(self, cwd: str) -> None:
        """The first folder gives a root. A later one does if it looks like another copy's."""
        worktree = worktree_of(cwd, self._branch, self._name)
        root = self._root_of(cwd) if self._roots else self._root_above(cwd)
        if worktree and root == worktree.root and root not in self._roots:
            # An agent enters a worktree at its root, so `ada/fix-login` is one name.
            is_one_name = re.fullmatch(r"/[\w.]+(-[\w.]+){2,}", cwd.removeprefix(root))
            root = (
                cwd if is_one_name and not self._branch.endswith(posixpath.basename(root)) else root
            )
        elif root is None and not is_temporary(cwd):
            beside = (re.match(rf"{re.escape(known)}[-_.][^/]+", cwd) for known in self._roots)
            root = next((found[0] for found in beside if found), None)
            above = self._root_above(cwd)
            root = root or (above if posixpath.basename(above).lower() == self._name else None)
        if root:
            self._add(root)

    def _root_of(self, path: str) -> str | None:
        known = max((root for root in self._roots if is_within(path, root)), key=len, default=None)
        worktree = worktree_of(path, self._branch, self._name, start=len(known or ""))
        if worktree and (
            worktree.clone in self._roots or (not known and worktree.repository == self._name)
        ):
            return worktree.root
        return known

    def _root_above(self, path: str) -> str:
        """Its worktree, or the nearest folder named after the repository, or the path itself."""
        if worktree := worktree_of(path, self._branch, self._name):
            return worktree.root
        if path.endswith(f"/{self._name}/{self._branch.replace('/', '-')}"):  # named for its branch
            return path
        parts = posixpath.normpath(path).split("/")
        for depth in range(len(parts), 1, -1):
            if parts[depth - 1].lower() == self._name:
                if not _NOT_SOURCE.search("/".join(parts[depth:])):
                    return "/".join(parts[:depth])
                break
        return "/".join(parts) or "/"
