"""The step that a usage error is about: the error names a flag, a subcommand or a program of it."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tenure.core.checks import literally
from tenure.learning.checks.calls import Call
from tenure.learning.error_signatures import MAX_LINE_CHARS
from tenure.learning.miners.proposals import quoted
from tenure.learning.shell.spellings import Command

# A usage error comes before the program does anything, or ends the line's output.
EDGE_LINES = 15

_BAD = "unknown|unrecogni[sz]ed|invalid|illegal|unexpected|unsupported|no such|bad"
_BAD_AFTER = "does not exist|is unknown|which wasn.t expected"
_NAME = r"""[\s:'"`\u2018]+(?P<name>[\w:.-]{1,40})"""
_FLAGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:(?:{_BAD}) (?:[\w-]+ )?(?:option|flag|argument|switch)s?"
        rf"|flag provided but not defined)(?::? --(?= ))?{_NAME}",
        rf"(?:option|argument){_NAME}\W (?:{_BAD_AFTER})",
    )
]
_SUBCOMMANDS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:(?:{_BAD}) (?:sub)?(?:command|task|choice|lifecycle phase)|missing script"
        rf"|script not found|find a script named|no rule to make target|how to build task"
        rf"|does not contain recipes?|no task){_NAME}",
        rf"(?:command|task|script){_NAME}\W (?:\w+ )?not (?:be )?(?:found|defined|exist)",
        r"'(?P<name>[\w:.-]{1,40})' is not an? \w+ command",
        r"^\w+ (?P<name>[\w:.-]{1,40}): unknown command",
    )
]
_NO_PROGRAM = re.compile(
    r"(?:command not found|^fish: Unknown command): (?P<last>[\w.+-]{1,40})$"
    r"|(?:^|: |')(?P<first>[\w.+-]{1,40})(?:: command not found(?!:)|(?<=\w)' is not recognized)"
    r"|sh: (?:\d+: )?(?P<dash>[\w.+-]{1,40}): not found"
)
# Every complaint above has one of these. Few lines do, and it is many times quicker to find.
_OF_USAGE = re.compile(
    "option|flag|argument|switch|command|task|choice|phase|script|target|recipe|not (found|recog)"
)
_SPEAKER = re.compile(r"([\w-]+): ")


class Blame(NamedTuple):
    step: Command
    name: tuple[str, ...]  # the leading words that a check would name
    flag: str  # empty if the last of those words is itself at fault
    quote: str
    fail: str  # an expression that finds such an error
    innocent: str = ""  # the other letters of a flag such as `-oP`


def blame(call: Call) -> Blame | None:
    lines = call.output.splitlines()
    for line in dict.fromkeys(lines[:EDGE_LINES] + lines[-EDGE_LINES:]):
        line = line[:MAX_LINE_CHARS].strip()
        if line.isascii() and not _OF_USAGE.search(line.lower()):
            continue
        found = _of_flag(line, call) or _of_subcommand(line, call) or _of_program(line, call)
        if len({(each.name, each.flag) for each in found}) == 1:  # or an innocent one is blamed
            return found[0]
    return None


def as_flag(flag: str) -> str:
    return rf"\s{literally(flag)}(\s|=|$)"


def as_kept(flag: str) -> str:
    """Also by its initial, as `-s` or `-sm` for `--signoff`: better silent than wrong."""
    if not flag.startswith("--") or flag.startswith("--no-"):
        return as_flag(flag)
    return rf"\s({literally(flag)}|-[a-z]?{flag[2]}[a-z]?)(\s|=|$)"


def as_typed(words: Sequence[str]) -> str:
    return r"^(\w+=\S*\s+)*" + r"\s+".join(map(literally, words)) + r"(\s|$)"


def flags_of(words: Sequence[str]) -> list[str]:
    return [
        word for word in words if re.fullmatch(r"--?[A-Za-z][\w-]{0,40}(=[\w.,:-]{1,30})?", word)
    ]


def _of_flag(line: str, call: Call) -> list[Blame]:
    error = next(filter(None, (pattern.search(line) for pattern in _FLAGS)), None)
    if not (error and (name := error["name"].strip("-.:"))):
        return []
    speaker = _SPEAKER.match(line)
    steps = [s for s in call.steps if speaker and s.name[0] == speaker[1]] or call.steps
    flags = [(s, f.partition("=")[0]) for s in steps for f in flags_of(s.typed)]
    exact = [(step, flag) for step, flag in flags if flag.lstrip("-") == name]
    # One letter of several, as in `grep -oP`.
    among = [(s, f) for s, f in flags if len(name) == 1 and f[1] != "-" and name in f]
    word = rf"\b{literally(name)}\b"
    fail = rf"({_BAD}|not defined).*{word}|{word}\W ({_BAD_AFTER})"
    return [
        Blame(s, _owner(s, flag), flag, quoted(line), fail, flag.lstrip("-").replace(name, ""))
        for s, flag in exact or among
    ]


def _owner(step: Command, flag: str) -> tuple[str, ...]:
    """A flag before the subcommand belongs to the program, and one before that to its wrapper."""
    if any(word.partition("=")[0] == flag for word in step.core):
        return step.name
    before = takewhile(lambda word: word.partition("=")[0] != flag, step.typed)
    return step.name[:1] if any(step.name[0] in word for word in before) else step.typed[:1]


def _of_subcommand(line: str, call: Call) -> list[Blame]:
    for pattern in _SUBCOMMANDS:
        if error := pattern.search(line):
            name = error["name"].rstrip(".:")
            # The same complaint, whatever a version of the program puts round it or quotes with.
            fail = r"\W+".join(re.findall(r"\w+", error[0]))
            return [
                Blame(step, step.typed[: step.typed.index(name, 1) + 1], "", quoted(line), fail)
                for step in call.steps
                if name in step.typed[1:4] and name[0] != "-"
            ]
    return []


def _of_program(line: str, call: Call) -> list[Blame]:
    if not (error := _NO_PROGRAM.search(line)):
        return []
    name = error["last"] or error["first"] or error["dash"]
    fail = f"(not found|unknown command): {literally(name)}"
    fail += f"|{literally(name)}(: (command )?not found|' is not rec)"
    return [
        Blame(step, (name,), "", "command not found", fail)
        for step in call.steps
        if step.typed[0] == name
    ]
