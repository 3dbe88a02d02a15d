"""Every way in which a session is told something: the same trials, and the same record."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from asyncpg import QueryCanceledError
from fastapi import Request

from tenure import learning
from tenure.core.errors import Busy, Forbidden
from tenure.core.pattern import Pattern
from tenure.core.scopes import Scope
from tenure.core.settings import Settings
from tenure.db import (
    MAY_HAVE_COMMITTED,
    POOL_SIZE,
    Connection,
    Pool,
    express,
    locks,
    plans,
    transaction,
)
from tenure.db.tokens import Caller
from tenure.events.store import FOREIGN_SESSION
from tenure.knowledge.search.pointers import Pointer
from tenure.patterns import trials
from tenure.patterns.served import Version
from tenure.recall import contexts, recording, wording
from tenure.recall.cache import Cache, Lookup
from tenure.recall.choosing import Answer, Question, choose, page_within_budget
from tenure.recall.compliance import checker, rules, warnings
from tenure.recall.compliance.models import Check, Checked, Violation
from tenure.recall.compliance.rulebook import Rulebook, Rulebooks
from tenure.recall.compliance.rules import Finding
from tenure.recall.contexts import Context
from tenure.recall.recording import Told
from tenure.recall.sharing import NothingWritten, SharedRoundTrips
from tenure.web.access import HAS_HUNG_UP

# Longer than any hook waits. After that, an answer would only hold a connection for nobody.
DEADLINE_SECONDS = 3
# Recalls that wait for a lock hold their connections, and must leave some for reads and probes.
MAX_AT_ONCE = POOL_SIZE // 3
# All of them are told, and this many fit well within what a host takes from a hook.
MAX_VIOLATIONS = 10
# About 3,500 patterns, or the scores of 500 common words.
MAX_CACHED_BYTES = 16_000_000

# An agent runs tools side by side. Each must see what the other was told.
_BEGIN = f"SELECT {plans.BY_KEY}, (SELECT count(*) FROM ({locks.holding('$1')}) held)"


class Asker(NamedTuple):
    caller: Caller
    has_hung_up: Callable[[], bool]

    @classmethod
    def of(cls, request: Request, caller: Caller) -> "Asker":
        # An MCP tool asks from within this process, where there is no socket to close.
        return cls(caller, request.scope.get("state", {}).get(HAS_HUNG_UP, lambda: False))


@dataclass
class _Asked:
    question: Question
    asker: Asker
    triggers: Sequence[str] = ()
    deadline: float = field(
        default_factory=lambda: asyncio.get_running_loop().time() + DEADLINE_SECONDS
    )


class _Draft(NamedTuple):
    """What would be said if there were no trials."""

    chosen: list[Pattern]
    page: Pointer | None = None
    findings: Sequence[Finding] = ()


class RecallService:
    """One for each process."""

    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._settings = pool, settings
        self._rulebooks = Rulebooks()
        self._cached: tuple[Version, Cache] | None = None
        self._shared = SharedRoundTrips(self._recall_together)
        self._turn = asyncio.Semaphore(MAX_AT_ONCE - 1)  # The other is on the express connection.

    async def recall(self, question: Question, asker: Asker) -> Answer:
        _authorise(question.project, question.session_id, asker.caller, "Recall")
        triggers = learning.triggers(
            question.project,
            question.moment,
            command=question.command,
            output=question.output,
            path=question.path,
            cwd=question.cwd,
            root=question.root,
        )
        asked = _Asked(question, asker, triggers)
        if not question.compacted:
            with suppress(NothingWritten):
                if answer := await self._shared.join(asked, question.session_id or object()):
                    return answer
        # By itself it can wait for a lock, write more than once, or fail with its own error.
        async with self._alone(asked) as conn:
            if question.compacted and question.session_id and question.moment != "action":
                await contexts.empty(conn, question.session_id, question.agent_id or "")
            [told] = await self._decide(conn, [asked])
            await recording.record(conn, told)
        return told.answer

    async def _recall_together(self, batch: Sequence[_Asked]) -> list[Answer | None]:
        """One read and one write. There is no answer for one that has to go alone."""
        is_writing = False
        try:
            _require_listeners(batch)
            async with express(self._pool) as conn:
                decided = await self._decide(conn, batch)
                _require_listeners(batch)
                is_writing = True
                left = await recording.record_most(conn, decided)
        except QueryCanceledError:  # Too slow for this connection, and so would each be by itself.
            return [None] * len(batch)
        except Exception as error:
            if is_writing and isinstance(error, MAY_HAVE_COMMITTED):
                raise
            raise NothingWritten from error
        return [None if told.session_id in left else told.answer for told in decided]

    async def _decide(self, conn: Connection, batch: Sequence[_Asked]) -> list[Told]:
        """What each would be told. None of it is recorded yet."""
        version, known = await _contexts(conn, batch)
        decided = []
        for asked, context in zip(batch, known, strict=True):
            question, caller = asked.question, asked.asker.caller
            book = await self._rulebooks.of(conn, question.project, version)
            lookup = self._lookup(conn, version, caller)
            chosen, page, findings = await _draft(lookup, asked, context, book)
            assigned, allowed = await self._assign(lookup, question, context, chosen)
            news = [finding for finding in findings if not assigned.withholds(finding.pattern)]
            if question.moment == "action":
                hold = any(pattern.hold for pattern in allowed)
                text = warnings.context(news, held=hold)
                answer = Answer(context=text, patterns=allowed, hold=hold)
            else:
                answer = Answer(context=wording.context(allowed, page), patterns=allowed, page=page)
            if question.needed_only:
                answer.watch = book.watch
            decided.append(Told(caller, question, context, answer, assigned, news, bool(chosen)))
        return decided

    async def check(self, work: Check, asker: Asker) -> Checked:
        caller = asker.caller
        _authorise(work.project, work.session_id, caller, "A check")
        question = Question.model_construct(**dict(work), moment="edit")
        preview = question.model_copy(update={"session_id": None})
        async with self._alone(_Asked(preview, asker)) as conn:
            version, [context] = await contexts.read(conn, [_agent_of(question)])
            book = await self._rulebooks.of(conn, work.project, version)
            broken = await rules.broken_by_work(conn, book.entries, work)
            lookup = self._lookup(conn, version, caller)
            findings = await rules.findings(lookup, broken, question.audience(context))
        judged = checker.Judgement("off")
        # A token that may only read does not get to spend the model's budget.
        may_spend = caller.has(Scope.AGENT) or caller.has(Scope.PIPELINE)
        if may_spend and not work.rules_only and (work.command or work.content):
            shown = work.model_dump(include={"command", "path", "content"}, exclude_none=True)
            judged = await checker.judge(self._pool, self._settings, work.project, shown)
        news = findings = [*findings, *judged.findings][:MAX_VIOLATIONS]
        if work.session_id and findings:
            async with self._alone(asked := _Asked(question, asker)) as conn:
                version, [context] = await _contexts(conn, [asked])
                lookup, broken_ones = (
                    self._lookup(conn, version, caller),
                    [f.pattern for f in findings],
                )
                assigned, allowed = await self._assign(lookup, question, context, broken_ones)
                findings = [finding for finding in findings if finding.pattern in allowed]
                news = warnings.not_given(context, findings)
                answer = Answer(context=warnings.context(news), patterns=allowed)
                is_an_event = bool(news or not findings)
                told = Told(caller, question, context, answer, assigned, news, is_an_event)
                await recording.record(conn, told)
        return Checked(
            violations=[Violation(pattern_id=f.pattern.id, **f._asdict()) for f in findings],
            context=warnings.context(news),
            model=judged.status,
            model_problem=judged.problem,
        )

    async def tell(
        self, project: str, session_id: str, patterns: Sequence[Pattern], asker: Asker
    ) -> list[Pattern]:
        """Of these answers to a failure, those that the session's trials do not withhold."""
        question = Question(project=project, session_id=session_id, moment="failure")
        async with self._alone(asked := _Asked(question, asker)) as conn:
            version, [context] = await _contexts(conn, [asked])
            lookup = self._lookup(conn, version, asker.caller)
            assigned, allowed = await self._assign(lookup, question, context, patterns)
            answer = Answer(context=wording.context(allowed), patterns=allowed)
            await recording.record(conn, Told(asker.caller, question, context, answer, assigned))
        return allowed

    async def _assign(
        self, lookup: Lookup, question: Question, context: Context, chosen: Sequence[Pattern]
    ) -> tuple[trials.Assigned, list[Pattern]]:
        """With what it may be told. Nothing replaces the rest, or arms would differ by more."""
        if not (question.session_id and chosen):
            return trials.Assigned(), list(chosen)
        offer = trials.Offer(
            question.session_id,
            question.project,
            chosen,
            context.arms,
            (question.command or "") if question.moment == "failure" else None,
            question.agent_id or "",
            attempted=question.moment == "action",
        )
        ids, read = [pattern.id for pattern in chosen], partial(trials.terms_of, lookup.conn)
        terms = await lookup.each("trial", ids, read, lambda _: 0, alike_for_all=True)
        assigned = await trials.assign(lookup.conn, offer, terms, self._settings)
        return assigned, [pattern for pattern in chosen if not assigned.withholds(pattern)]

    def _lookup(self, conn: Connection, version: Version, caller: Caller) -> Lookup:
        """The version was read before anything is cached, so nothing is older than it says."""
        if not self._cached or self._cached[0] != version:
            self._cached = version, Cache(MAX_CACHED_BYTES)
        return Lookup(conn, self._cached[1], caller.agent_token)

    @asynccontextmanager
    async def _alone(self, asked: _Asked) -> AsyncIterator[Connection]:
        """A transaction that commits only if its answer can still arrive."""
        try:
            async with (
                asyncio.timeout_at(asked.deadline) as deadline,
                self._turn,
                transaction(self._pool) as conn,
            ):
                session_id = asked.question.session_id
                await conn.execute(_BEGIN, [recording.LOCK + session_id] if session_id else [])
                yield conn
                _require_listeners([asked])
                # A commit that is interrupted may have happened.
                deadline.reschedule(None)
        except TimeoutError:
            raise Busy("There was no answer in time, and nothing was recorded.") from None


async def _contexts(conn: Connection, batch: Sequence[_Asked]) -> tuple[Version, list[Context]]:
    version, known = await contexts.read(conn, [_agent_of(asked.question) for asked in batch])
    for asked, context in zip(batch, known, strict=True):
        if context.project and not asked.asker.caller.reaches(context.project):
            raise Forbidden(FOREIGN_SESSION)
    return version, known


def _require_listeners(batch: Sequence[_Asked]) -> None:
    now = asyncio.get_running_loop().time()
    for asked in batch:
        if now > asked.deadline or (asked.question.session_id and asked.asker.has_hung_up()):
            raise TimeoutError


async def _draft(lookup: Lookup, asked: _Asked, context: Context, book: Rulebook) -> _Draft:
    question = asked.question
    if question.moment != "action":
        chosen = await choose(lookup, question, asked.triggers, context, book)
        # Before anything is withheld, so that both arms have the same room for it.
        page = (
            await page_within_budget(lookup.conn, question, chosen) if context.has_pages else None
        )
        return _Draft(chosen, page)
    # The rules that the call breaks, and that its agent was not yet warned of.
    entries = [entry for entry in book.entries if not (question.needed_only and entry.resting)]
    call = question.model_dump(include={"command", "path", "tool", "input", "cwd", "root"})
    broken = await rules.broken_by_call(
        lookup.conn, entries, question.project, question.session_id, call
    )
    found = await rules.findings(lookup, broken, question.audience(context))
    found = warnings.not_given(context, found, may_hold=True)
    # Every hold is used at once, or the repeat would be stopped by the next.
    room = min(question.max_patterns, MAX_VIOLATIONS)
    found = [each for n, each in enumerate(found) if each.pattern.hold or n < room]
    return _Draft([finding.pattern for finding in found], findings=found)


def _agent_of(question: Question) -> tuple[str | None, str, str]:
    return question.session_id, question.agent_id or "", question.project


def _authorise(project: str, session_id: str | None, caller: Caller, what: str) -> None:
    caller.require(project)
    if session_id and not caller.has(Scope.AGENT):
        raise Forbidden(f"{what} for a session needs a token with the agent scope.")
