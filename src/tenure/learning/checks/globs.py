"""The names in a check: globs of paths and tools, and the leading words of commands."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenure.core.checks import expression, literally
from tenure.learning.shell.spellings import Command

_PATH_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def names_path(globs: Sequence[str], path: str) -> bool:
    return _names_path(tuple(globs), path)


@lru_cache(maxsize=4096)  # Every check is asked about the same few files and tools, call by call.
def _names_path(globs: tuple[str, ...], path: str) -> bool:
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["**"]
    return any(_path(glob).fullmatch(path) for glob in wanted) and not any(
        _path(glob[1:]).fullmatch(path) for glob in globs if glob.startswith("!")
    )


def names_tool(globs: Sequence[str], tool: str) -> bool:
    return _names_tool(tuple(globs), tool)


@lru_cache(maxsize=4096)
def _names_tool(globs: tuple[str, ...], tool: str) -> bool:
    return any(_is(glob.lower(), tool.lower()) for glob in globs)


def names_command(prefixes: Sequence[str], command: Command) -> bool:
    return any(
        len(words) >= len(wanted) > guessed and all(map(_is, wanted, words))
        for wanted in map(leading_words, prefixes)
        for words, guessed in command.spellings
    )


def may_name(prefixes: Sequence[str], line: str) -> bool:
    """False if no step can match, which spares parsing nearly every line."""
    return any(
        all(part in line for part in plain_parts(prefix)) and _program(prefix).search(line)
        for prefix in prefixes
    )


@lru_cache(maxsize=4096)
def _program(prefix: str) -> re.Pattern[str]:
    """Finds its first word, but not in `main.go` or `golang`. With a star, it may be anywhere."""
    word = "".join(leading_words(prefix)[:1])
    name = re.escape(word)
    return re.compile("" if "*" in word else rf"{name}(?<![a-z.]{name})(?![a-z])")


@lru_cache(maxsize=4096)
def leading_words(prefix: str) -> tuple[str, ...]:
    return tuple(prefix.strip().removeprefix("./").split())


@lru_cache(maxsize=4096)
def plain_parts(prefix: str) -> tuple[str, ...]:
    return tuple(part for word in leading_words(prefix) for part in word.split("*") if part)


def _is(glob: str, word: str) -> bool:
    return glob == word or ("*" in glob and _word(glob).fullmatch(word) is not None)


@lru_cache(maxsize=4096)
def _word(glob: str) -> Any:
    return expression("(?s)" + ".*".join(map(literally, glob.split("*"))))


@lru_cache(maxsize=4096)
def _path(glob: str) -> Any:
    """A folder's name stands for all that is in it. Brackets are plain, as in `app/[id]/`."""

    def translate(token: re.Match[str]) -> str:
        if token[0].startswith("{") and len(token[0]) > 1:
            return f"(?:{'|'.join(map(literally, token[0][1:-1].split(',')))})"
        return _PATH_TOKENS.get(token[0]) or literally(token[0])

    glob = glob.strip().removeprefix("./").strip("/")
    body = re.sub(r"(?s)\*\*/?|\{[^{}]*\}|.", translate, glob)
    return expression(f"(?s){body}" + ("" if "*" in glob.rpartition("/")[2] else "(?:/.*)?"))
