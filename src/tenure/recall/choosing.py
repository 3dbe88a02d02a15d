"""Choose what an agent is told at one moment of its session. Nothing is a normal answer."""

from collections.abc import Collection, Sequence
from typing import Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from tenure.core.kinds import Moment
from tenure.core.pattern import Pattern
from tenure.core.text import Body, Identifier, Name, NullIsAbsent, Project, token_count
from tenure.db import Connection
from tenure.events.models import ToolInput
from tenure.knowledge.search import pointers
from tenure.knowledge.search.pointers import Pointer
from tenure.patterns.rests import UNNEEDED
from tenure.recall import candidates, wording
from tenure.recall.cache import Lookup
from tenure.recall.compliance.rulebook import Rulebook, Watch
from tenure.recall.contexts import Context

# Candidates read beyond those wanted, so that ranking has a choice and long ones can be passed by.
SPARE_CANDIDATES = 20
_NO_SESSION = Context()


class Question(NullIsAbsent):
    project: Project
    moment: Moment
    session_id: Identifier | None = Field(None, description="Without it, this is a preview.")
    agent_id: Identifier | None = Field(None, description="A sub-agent. Each is told things once.")
    user: Identifier | None = Field(
        None, description="Whose session it is. Else as its events say."
    )
    text: Body | None = Field(None, description="The prompt.")
    command: Body | None = Field(None, description="The command that failed, or is about to run.")
    output: Body | None = Field(None, description="What it printed.")
    path: Body | None = Field(None, description="The file that was, or is about to be, edited.")
    tool: Name | None = Field(None, description="Any other tool that is about to be called.")
    input: ToolInput = Field(default_factory=dict)
    needed_only: bool = Field(False, description="Leave out advice that rests.")
    cwd: Body | None = None
    root: Body | None = Field(None, description="The working tree's folder. Else it is inferred.")
    compacted: bool = Field(False, description="What the session was told before is now gone.")
    # Studies of agents' memory agree that a few lines help, and that a page of them does harm.
    max_patterns: int = Field(3, ge=0, le=1000)
    max_tokens: int = Field(500, ge=0, le=100_000)

    @model_validator(mode="after")
    def _names_the_action(self) -> Self:
        if self.moment == "action" and (self.command, self.path, self.tool).count(None) == 3:
            raise ValueError("an action needs a command, a path or a tool")
        return self

    def audience(self, context: Context) -> candidates.Audience:
        # A failure or a break is a need in itself, so nothing rests then.
        rests = self.needed_only and self.moment not in ("failure", "action")
        return candidates.Audience(self.user or context.person, None, "" if rests else None)


class Answer(BaseModel):
    context: str = Field(description="Text for the agent; empty when there is nothing to say.")
    patterns: list[Pattern]
    page: Pointer | None = Field(
        None, exclude_if=lambda page: page is None, description="Present if the context names one."
    )
    hold: bool | None = Field(
        None,
        exclude_if=lambda hold: hold is None,
        description="For an action: stop the call, and give the context as the reason.",
    )
    watch: Watch | None = Field(
        None, exclude_if=lambda watch: watch is None, description="Present with `needed_only`."
    )


async def choose(
    lookup: Lookup,
    question: Question,
    triggers: Sequence[str],
    context: Context = _NO_SESSION,
    book: Rulebook | None = None,
) -> list[Pattern]:
    """`triggers` are the keys under which learning files what answers this moment."""
    wanted = len(context.told) + question.max_patterns + SPARE_CANDIDATES
    audience = question.audience(context)
    if question.moment == "start":
        found = await candidates.for_a_start(lookup, question.project, wanted, audience)
    elif question.moment == "prompt":
        found = await candidates.by_words(
            lookup, question.project, question.text or "", wanted, audience
        )
        if foreseen := book and book.foreseen_by(question.text or ""):
            # Few sessions may need it, but this one is about to.
            ready = audience._replace(rests_but_for=UNNEEDED) if question.needed_only else audience
            found = await candidates.by_id(lookup, foreseen, ready) + found
    else:
        found = await candidates.by_trigger(lookup, question.project, triggers, audience)
    return _within_budget(found, context.told, question)


async def page_within_budget(
    conn: Connection, question: Question, chosen: list[Pattern]
) -> Pointer | None:
    """A page is named only in the room that patterns leave, since they have the evidence."""
    if question.moment != "prompt" or len(chosen) >= question.max_patterns:
        return None
    whom = question.session_id, question.agent_id or ""
    page = await pointers.find(conn, question.project, question.text or "", *whom)
    if page is None or token_count(wording.context(chosen, page)) > question.max_tokens:
        return None
    return page


def _within_budget(
    found: Sequence[Pattern], told: Collection[UUID], question: Question
) -> list[Pattern]:
    """Whole patterns only: one that does not fit is passed by, never cut."""
    chosen: list[Pattern] = []
    left = question.max_tokens - wording.FRAME_TOKENS
    for pattern in found:
        if len(chosen) == question.max_patterns:
            break
        if (
            pattern.id not in told
            and all(pattern.id != other.id for other in chosen)
            and (cost := wording.cost_of(pattern)) <= left
        ):
            chosen.append(pattern)
            left -= cost
    return chosen
