"""Whether the files that an agent reads at every start already give a piece of advice."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tenure.checkup.mentions import MAX_LINE_CHARS, is_negated, lines_of, mentions_in
from tenure.core.pattern import Kind
from tenure.core.terms import subject_terms

# Of the advice's terms. A rule that was copied by hand loses a word here and there.
MIN_SHARE = 0.9
# Fewer may meet on a line by chance.
MIN_TERMS = 3

_READ_BY = {
    "claude-code": r"(\.claude/)?claude\.md|\.claude/rules/.*",
    "codex": r"agents\.md",
    "gemini-cli": r"gemini\.md",
    "copilot-cli": r"agents\.md|\.github/copilot-instructions\.md",
    "opencode": r"agents\.md",
    "cursor": r"agents\.md|\.cursorrules|\.cursor/rules/.*",
}
_READ_BY_OTHERS = "|".join(_READ_BY.values())
_FRONT_MATTER = re.compile(r"\ufeff?---[^\S\n]*\n(.*?)\n---", re.DOTALL)
_SPAN = re.compile(r"`([^`]+)`")


@dataclass(frozen=True, slots=True)
class Line:
    place: str
    text: str
    terms: set[str]
    negated: bool
    names: set[str]  # the commands and paths that it means


def lines_read_by(host: str, texts: Mapping[str, str]) -> list[Line]:
    read = _READ_BY.get(host, _READ_BY_OTHERS)
    paths = [p for p in texts if re.fullmatch(read, p.lower()) and _is_always_read(p, texts[p])]
    for path in paths:  # It grows by what each file imports.
        paths += [p for p in imported_by(path, texts[path]) if p in texts and p not in paths]
    return [line for path in paths for line in _lines(path, texts[path])]


def imported_by(path: str, text: str) -> list[str]:
    """An agent reads an imported file as part of the one that imports it."""
    names = dict.fromkeys(re.findall(r"(?m)^\ufeff?@(\S+\.md)[ \t\r]*$", text))
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in names]


def place_that_gives(advice: str, kind: str, lines: list[Line]) -> str | None:
    terms, negated = set(subject_terms(advice)), is_negated(advice)
    quoted = set(_SPAN.findall(advice))
    # These kinds say no more than what they quote, in words that a person would not choose.
    meant = {re.sub(r" <\w+>$", "", name) for name in quoted}
    is_its_quotes = bool(meant) and kind in (Kind.COMMAND, Kind.COMPANION)
    for line in lines:
        if is_its_quotes and meant <= line.names:
            return line.place
        is_alike = len(terms & line.terms) >= max(MIN_TERMS, MIN_SHARE * len(terms))
        if is_alike and negated == line.negated and all(name in line.text for name in quoted):
            return line.place
    return None


def _is_always_read(path: str, text: str) -> bool:
    """A rule's front matter may keep it for some files, or for when the agent asks."""
    front = found[1] if (found := _FRONT_MATTER.match(text)) else ""
    if path.endswith(".mdc"):
        return re.search(r"(?m)^alwaysApply: *true", front) is not None
    return re.search(r"(?m)^paths:", front) is None


def _lines(path: str, text: str) -> Iterator[Line]:
    names: dict[int, set[str]] = {}
    for mention in mentions_in(text):
        if not mention.hedged:
            names.setdefault(mention.line, set()).add(mention.name)
    for number, line in enumerate(lines_of(text), 1):
        if line.strip() and len(line) <= MAX_LINE_CHARS:
            terms = set(subject_terms(line))
            yield Line(f"{path}:{number}", line, terms, is_negated(line), names.get(number, set()))
