"""When agents are really told a served pattern, and what keeps it from them otherwise."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from tenure.core.kinds import KINDS
from tenure.core.pattern import SERVED_COLUMNS, Kind, Pattern
from tenure.core.scopes import Scope
from tenure.db import Pool, Record
from tenure.db.tokens import Caller
from tenure.hook.step import MAX_AT_START
from tenure.patterns.rests import is_resting
from tenure.patterns.served import IS_CREDIBLE, IS_IN_SERVICE, MAY_BE_SERVED, ONLY_FOR
from tenure.recall import wording
from tenure.recall.choosing import Question
from tenure.recall.service import Asker, RecallService

# The hook asks for no other budget.
MAX_TOKENS: int = Question.model_fields["max_tokens"].default
# Stands in for a project that has no patterns of its own.
_ANY_PROJECT = "any project"

_SERVED = f"""
SELECT {SERVED_COLUMNS}, {IS_IN_SERVICE} AS switched_on, {IS_CREDIBLE} AS credible,
       {is_resting()} AS rests, {ONLY_FOR} AS only_for, p.trigger_key,
       EXISTS (SELECT FROM usual_set_ups WHERE pattern_id = p.id) AS is_set_up,
       EXISTS (SELECT FROM learned_patterns old WHERE old.id = p.supersedes AND old.kind = 'command'
               AND old.origin = 'learned' AND old.status = 'deprecated') AS is_successor
FROM learned_patterns p
WHERE p.id = ANY($1) AND {MAY_BE_SERVED}
"""


@dataclass
class Preview:
    # Each completes "It is offered …". With none, no agent gets it.
    moments: list[str] = field(default_factory=list)
    # What keeps it from some or all of its moments: in a few words, and as a sentence.
    cause: str = ""
    detail: str = ""
    # A person's approval would have it told, or told to more.
    wants_approval: bool = False


async def previews(
    recall: RecallService, pool: Pool, ids: Collection[UUID], project: str | None = None
) -> dict[UUID, Preview]:
    """For those of them that are served. A global pattern is previewed in `project`."""
    starts: dict[tuple[str, str | None, str | None], list[Pattern]] = {}
    found = {}
    for row in await pool.fetch(_SERVED, list(ids)):
        token = row["only_for"] and row["only_for"][0]
        whom = (row["project_scope"] or project or _ANY_PROJECT, row["person"], token)
        # A list can span fifty projects, and a plain note or fix is told at no start.
        if whom not in starts and (_is_for_a_start(row) or row["check"]):
            starts[whom] = await _start(recall, *whom)
        found[row["id"]] = _preview(row, starts.get(whom, []))
    return found


def _is_for_a_start(row: Record) -> bool:
    return bool(row["pinned"] or KINDS[row["kind"]].moment == "start" or row["is_set_up"])


async def _start(
    recall: RecallService, project: str, user: str | None, token: str | None
) -> list[Pattern]:
    """Asked as the hook asks. Without a session, nothing is recorded or withheld."""
    caller = Caller(name=token or "preview", scopes=[Scope.AGENT if token else Scope.READ])
    question = Question(
        project=project, moment="start", user=user, needed_only=True, max_patterns=MAX_AT_START
    )
    return (await recall.recall(question, Asker(caller, lambda: False))).patterns


def _preview(row: Record, at_start: list[Pattern]) -> Preview:
    p = Pattern(**row)
    if not row["switched_on"]:
        return Preview([], "switched off", "`tenure patterns on` switches such patterns on again.")
    if not row["credible"]:
        detail = "Recent sessions no longer bear it out. Approve it to have it told all the same."
        return Preview([], "its confidence has fallen", detail, wants_approval=True)

    # Whatever has no trigger is found by its words, as a note is.
    facts, cost = KINDS[p.kind if row["trigger_key"] else Kind.NOTE], wording.cost_of(p)
    fits = cost <= MAX_TOKENS - wording.FRAME_TOKENS
    is_told_first = any(each.id == p.id for each in at_start)
    # A failure or a break is a need in itself, so nothing rests then.
    is_awake = facts.moment == "failure" or not row["rests"]
    moments = [
        ("at a session's start" + ", since it is pinned" * p.pinned, is_told_first),
        (facts.wording, facts.moment != "start" and fits and is_awake),
        ("at a call that breaks it", p.check is not None),
        ("when an agent runs the command that it replaced", row["is_successor"]),
    ]
    preview = Preview([when for when, is_told in moments if is_told])
    preview.wants_approval = row["only_for"] is not None
    if not fits:
        preview.cause = "too long"
        preview.detail = (
            f"It takes about {cost + wording.FRAME_TOKENS:,} tokens, and an agent is told at most "
            f"{MAX_TOKENS:,} at a time. Edit it to be shorter."
        )
    elif row["rests"]:
        preview.cause = "not needed"
    elif not is_told_first and _is_for_a_start(row):
        preview.cause = "no room at a session's start"
        remedy = "Unpin or shorten another." if p.pinned else "Pin it to put it first."
        preview.detail = (
            f"There is no room for it at a session's start, where an agent is told at most "
            f"{MAX_AT_START} patterns in {MAX_TOKENS:,} tokens, and others come first. {remedy}"
        )
    return preview
