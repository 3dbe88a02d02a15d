"""Whether a call keeps a rule. The backtest, the live call and a trial's outcome all ask here."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from tenure.core.checks import RuleCheck, expression
from tenure.learning.checks import globs
from tenure.learning.checks.calls import Call, Timeline
from tenure.learning.shell import tools
from tenure.learning.shell.spellings import Command

# The tools by which hosts start a sub-agent.
_DELEGATES = ("task", "agent", "spawn_agent", "*subagent*", "delegate*")
_CHANGES_PATH = re.compile(r"(export\s+)?PATH=|(source|\.|eval)\s|\w+\s+(activate|use)\b")
_REWRITES = re.compile(r">|\b(sed|perl) -\w*i|\b(tee|mv|cp|patch|apply_patch|python3?|node)\b")


class Verdict(IntEnum):
    """Of a line's steps, the one with the highest speaks for it."""

    NO_OCCASION = 0
    NOT_APPLICABLE = 1  # an occasion, on which `match` or `if_edited` does not hold
    UNKNOWN = 2  # what had to come first may have happened out of sight
    KEPT = 3
    BROKEN = 4


class Past(NamedTuple):
    """All that a check needs to know of a session's earlier calls."""

    edited: bool = False  # a file of `if_edited`
    ran: bool = False  # a command of `after`, which passed, since then
    accompanied: bool = False  # a file of `after` was edited
    unsure: bool = False


class Judgement(NamedTuple):
    verdict: Verdict
    text: str = ""  # the step, the input or the path that decided


_NO_OCCASION = Judgement(Verdict.NO_OCCASION)


def judge(check: RuleCheck, call: Call, past: Past) -> Judgement:
    best = _NO_OCCASION
    for text, before in _occasions(check, call, past):
        if not all(expression(each).search(text) for each in check.match) or (
            check.if_edited and not before.edited
        ):
            verdict = Verdict.NOT_APPLICABLE
        elif (
            any(expression(each).search(text) for each in check.unless)
            or before.ran
            or before.accompanied
        ):
            verdict = Verdict.KEPT
        elif check.after and before.unsure:
            verdict = Verdict.UNKNOWN
        else:
            verdict = Verdict.BROKEN
        if verdict > best.verdict:
            best = Judgement(verdict, text)
    return best


def judgements(
    check: RuleCheck, timeline: Timeline, before: Past | None = None
) -> Iterator[tuple[int, int, Judgement]]:
    """Of each occasion in a session, with the number of its turn and its place in that turn.

    `before` stands for the turns that came before the timeline's.
    """
    past, needs_past = before or Past(unsure=not timeline.whole), looks_back(check)
    for number, turn in enumerate(timeline.turns):
        for place, call in enumerate(turn.calls):
            if (judgement := judge(check, call, past)).verdict:
                yield number, place, judgement
            if needs_past:
                past = _after_call(check, call, past, timeline)


def looks_back(check: RuleCheck) -> bool:
    return bool(check.after or check.if_edited)


def past_of(check: RuleCheck, timeline: Timeline, before: Past | None = None) -> Past:
    past = before or Past(unsure=not timeline.whole)
    for call in timeline.calls():
        past = _after_call(check, call, past, timeline)
    return past


def _occasions(check: RuleCheck, call: Call, past: Past) -> Iterable[tuple[str, Past]]:
    on = check.on
    if call.line:
        if on.command and globs.may_name(on.command, call.line):
            return _on_line(check, call, past)
    elif call.tool:
        if on.tool and globs.names_tool(on.tool, call.tool) and _looks_there(check, call):
            return [(call.input, past)]
    elif on.edit and call.edited and globs.names_path(on.edit, call.edited):
        return [(call.edited, past)]
    return ()


def _looks_there(check: RuleCheck, call: Call) -> bool:
    return not check.path or bool(call.looked_at and globs.names_path(check.path, call.looked_at))


def _on_line(check: RuleCheck, call: Call, past: Past) -> Iterator[tuple[str, Past]]:
    """Each occasion with its past, which takes in the earlier steps of the line."""
    has_own_path = False
    for step in call.steps:
        has_own_path = has_own_path or bool(check.fail and _CHANGES_PATH.match(step.text))
        if _is_about(check, call, step) and not (has_own_path and _is_missing(check, step)):
            yield step.text, past
        if check.after and globs.names_command(check.after.command, step):
            past = past._replace(ran=True)
        if _may_accompany(check, [step]):
            past = past._replace(unsure=True)


def _is_about(check: RuleCheck, call: Call, step: Command) -> bool:
    if not globs.names_command(check.on.command, step):
        return False
    # Reading the help does nothing, and must not use up the one warning or hold.
    if "--help" in step.typed and not (check.match or check.fail):
        return False
    return check.folder is None or call.folder_of(step) == posixpath.normpath(check.folder.strip())


def _is_missing(check: RuleCheck, step: Command) -> bool:
    """Whether the check is for a program that the shell cannot find, as another PATH may."""
    error = f"{step.typed[0]}: command not found"
    return bool(check.fail and expression(check.fail, any_case=True).search(error))


def _after_call(check: RuleCheck, call: Call, past: Past, timeline: Timeline) -> Past:
    after = check.after
    if call.rejected:
        return past
    if call.edited:
        if check.if_edited and globs.names_path(check.if_edited, call.edited):
            # Whatever was run out of sight came before this edit too. An edit's companion stands.
            unsure = past.unsure and bool(after and after.edit)
            past = past._replace(edited=True, ran=False, unsure=unsure)
        if after and after.edit and globs.names_path(after.edit, call.edited):
            past = past._replace(accompanied=True)
    elif after and call.tool:
        if not timeline.sees_subagents and globs.names_tool(_DELEGATES, call.tool):
            past = past._replace(unsure=True)
    elif after and call.line:
        may_edit = after.edit and not past.unsure and _REWRITES.search(call.line)
        if may_edit and _may_accompany(check, call.steps):
            past = past._replace(unsure=True)
        if after.command and globs.may_name(after.command, call.line):
            past = _after_line(after.command, call, past)
    return past


def _after_line(wanted: tuple[str, ...], call: Call, past: Past) -> Past:
    places = [n for n, step in enumerate(call.steps) if globs.names_command(wanted, step)]
    if not places:
        return past
    if not (call.failed or call.data.get("unfinished")):
        return past._replace(ran=True)
    later = call.steps[places[-1] + 1 :]
    could_be_theirs = any(step.spellings[0].words[0] not in tools.READERS for step in later)
    return past._replace(unsure=True) if could_be_theirs or not call.failed else past


def _may_accompany(check: RuleCheck, steps: Iterable[Command]) -> bool:
    """An edit from the shell is reported as no edit. It names the file, if anything does."""
    wanted = check.after.edit if check.after else ()
    return bool(wanted) and any(
        globs.names_path(wanted, word.removeprefix("./"))
        for step in steps
        if _REWRITES.search(step.text) and step.spellings[0].words[0] != "git"
        for word in re.findall(r"[\w./@-]+", step.text)
    )
