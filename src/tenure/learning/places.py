"""Where in the project a step ran, and text that holds on anyone's machine."""

import posixpath
import re

# Nobody works this far below a project's root, and it bounds the look-ups for one path.
MAX_DEPTH = 20

_TEMPORARY = re.compile(r"(/private)?/(tmp|var/tmp|var/folders)(/|$)")
_ABSOLUTE = re.compile(
    r"""(?<![\w.:/*>)}~-])(?:~|[A-Za-z]:)?[/\\](?!dev/null)[\w.@][^\s'"`:,;)]*"""
)
_REDACTED = re.compile(r"\[?REDACTED[^\s\]]*\]?")
_PLAIN_FOLDER = re.compile(r"[\w.@/-]{1,80}")
_PLAIN_FILE = re.compile(r"(?!.*REDACTED)[\w.@/+()\[\]-]{1,160}")
_TEST_MARK = re.compile(r"^test_|([._](test|spec)|Tests?)(?=\.\w+$)")
# Checkouts, dependencies and experiments that live inside a project without being part of it.
_NOT_SOURCE = re.compile(r"(^|/)(\.\w|worktrees?\b|node_modules|te?mp\b|scratch|repro)|REDACTED")


def is_temporary(path: str) -> bool:
    return _TEMPORARY.match(path) is not None


def is_portable(text: str) -> bool:
    """Whether the text is free of one machine's paths, and of holes left by redaction."""
    return not (_ABSOLUTE.search(text) or _REDACTED.search(text) or "`" in text or "\n" in text)


def without_paths(text: str) -> str:
    """Each absolute path cut to its last name, and each redaction to an ellipsis."""
    text = _REDACTED.sub("…", text)
    return _ABSOLUTE.sub(lambda path: re.split(r"[/\\]", path[0].rstrip("/"))[-1], text)


def tested_name(path: str) -> str | None:
    """`cart.go` for `shop/cart_test.go`, and None for a file that is not named as a test."""
    name, marks = _TEST_MARK.subn("", posixpath.basename(path))
    return name if marks else None


def spellings(project: str, cwd: str | None, path: str) -> list[str]:
    """What a file may be called from the root, when all that is known is this one moment."""
    cwd = _with_slashes(cwd or ".")
    parts = posixpath.normpath(posixpath.join(cwd, _with_slashes(path))).split("/")
    if parts[0]:
        return ["/".join(parts)]
    # The root is the working directory or above it.
    deepest = len(cwd.rstrip("/").split("/")) if cwd.startswith("/") else len(parts) - 1
    depths = range(max(1, deepest - MAX_DEPTH), deepest + 1)
    tails = {depth: "/".join(parts[depth:]) for depth in depths if depth < len(parts)}
    tails = {depth: tail for depth, tail in tails.items() if _is_source_file(tail)}
    name = project.rpartition("/")[2].lower()
    named = [tail for depth, tail in tails.items() if parts[depth - 1].lower() == name]
    return named or list(tails.values())


def _with_slashes(path: str) -> str:
    return re.sub(r"^[A-Za-z]:", "", path.replace("\\", "/"))


def _is_source_file(path: str) -> bool:
    plain = _PLAIN_FILE.fullmatch(path) and path != "." and not path.startswith("../")
    return bool(plain) and not _NOT_SOURCE.search(posixpath.dirname(path).removeprefix(".github"))


class Checkout:
    """One session's copy of the project. Events do not name its root, so it is inferred."""

    def __init__(self, project: str) -> None:
        self._name = project.rpartition("/")[2].lower()
        self._root: str | None = None

    def visit(self, cwd: str | None) -> str:
        """Note a working directory, and return it with forward slashes. The first sets the root."""
        cwd = _with_slashes(cwd or ".")
        if self._root is None and cwd.startswith("/"):
            self._root = self._root_above(cwd)
        return cwd

    def folder(self, cwd: str | None, directory: str) -> str | None:
        """The folder relative to the root ("." is the root), or None if it is outside."""
        cwd = self.visit(cwd)
        # Some agents report the directory that the command ended in.
        arrived = cwd.endswith(f"/{directory}") or cwd == directory
        path = posixpath.normpath(cwd if arrived else posixpath.join(cwd, directory))
        if path.startswith("/"):
            if self._root is None and not is_temporary(path):
                self._root = self._root_above(path)
            if self._root is None:
                return None
            path = posixpath.relpath(path, self._root)
        inside = _PLAIN_FOLDER.fullmatch(path) and not path.startswith("..")
        return path if inside and not _NOT_SOURCE.search(path) else None

    def file(self, cwd: str | None, path: str) -> str | None:
        """The file relative to the root, or None if it is no part of the project."""
        path = posixpath.normpath(posixpath.join(self.visit(cwd), _with_slashes(path)))
        if path.startswith("/"):
            # Without a working directory, only the repository's name can show where the root is.
            root = self._root or self._root_above(path)
            path = posixpath.relpath(path, root)
        return path if _is_source_file(path) else None

    def relative(self, word: str) -> str:
        """The word with the root's path replaced by a dot."""
        if self._root is None or self._root == "/":
            return word
        return re.sub(rf"(?<![\w./-]){re.escape(self._root)}(?![\w.-])", ".", word)

    def _root_above(self, path: str) -> str:
        """The nearest folder named after the repository, or else the path itself."""
        parts = posixpath.normpath(path).split("/")
        for depth in range(len(parts), 1, -1):
            if parts[depth - 1].lower() == self._name:
                if not _NOT_SOURCE.search("/".join(parts[depth:])):
                    return "/".join(parts[:depth])
                break
        return "/".join(parts) or "/"
