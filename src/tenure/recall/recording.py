"""One statement stores all that some recalls told, withheld and warned of.

It leaves what ingest would leave of a `tenure.patterns.injected` event, in fewer round trips.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from uuid import uuid4

from tenure.core.text import digest, token_count
from tenure.db import Connection, locks
from tenure.db.tokens import Caller
from tenure.events.models import PatternsInjected
from tenure.knowledge.search import pointers
from tenure.patterns import evidence, trials
from tenure.recall.choosing import Answer, Question
from tenure.recall.compliance import warnings
from tenure.recall.compliance.rules import Finding
from tenure.recall.contexts import Context

SOURCE = "tenure/recall"
# With a session's id, the lock of whoever reads its context and records in one transaction.
LOCK = "recall "

# $2 says whether the locks are held. If they are not, a session whose row has changed since its
# context was read, or whose lock is taken, is overtaken: nothing of it is stored.
# The SELECT at the end runs first, so sessions are locked before all else but their projects, whose
# locks an event's trigger would take too late.
_RECORD = f"""
WITH asked AS (
    SELECT *, pg_advisory_xact_lock_shared(project_lock(project)), pg_advisory_xact_lock_shared(
        project_lock((SELECT project FROM sessions WHERE session_id = d.session_id))) AS of_session
    FROM jsonb_to_recordset($1::jsonb->'events')
        e (key uuid, event_id text, occurred_at timestamptz, data jsonb, token text, stamp text),
      jsonb_to_record(data) d (session_id text, project text, agent_id text, "user" text,
        pattern_ids uuid[], token_count integer)
), touched AS (
    -- A session that has done nothing yet has nothing to teach.
    INSERT INTO sessions AS s
        (session_id, project, person, events_seen, events_learned, events_backtested)
    SELECT session_id, project, "user", 1, 1, 1 FROM asked
    WHERE {locks.trying(f"'{LOCK}' || session_id")} ORDER BY session_id COLLATE "C"
    ON CONFLICT (session_id) DO UPDATE SET project = coalesce(s.project, excluded.project),
        person = coalesce(s.person, excluded.person), events_seen = s.events_seen + 1,
        last_arrival_at = now()
    WHERE s.forgotten_at IS NULL
      AND ($2 OR s.xmin::text = (SELECT stamp FROM asked WHERE session_id = s.session_id))
    RETURNING session_id
), told AS (
    SELECT * FROM asked WHERE session_id IN (SELECT * FROM touched)
), stored AS (
    INSERT INTO events (key, source, event_id, type, session_id, project, occurred_at, data, token)
    SELECT key, '{SOURCE}', event_id, '{PatternsInjected.type}', session_id, project, occurred_at,
           data, token
    FROM told
), logged AS (
    INSERT INTO pattern_injections
        (injection_id, session_id, pattern_ids, injected_at, compiled_token_count, source, agent_id)
    SELECT key, session_id, pattern_ids, occurred_at, token_count, '{SOURCE}',
           coalesce(agent_id, '')
    FROM told WHERE cardinality(pattern_ids) > 0
), received AS (
    INSERT INTO pattern_sessions AS ps (pattern_id, session_id, injected_at, project)
    SELECT DISTINCT unnest(pattern_ids), session_id, occurred_at, project FROM told
    ON CONFLICT (session_id, pattern_id) DO UPDATE SET injected_at = excluded.injected_at
    WHERE excluded.injected_at < ps.injected_at
), to_weigh AS (
    INSERT INTO patterns_to_weigh SELECT DISTINCT unnest(pattern_ids) FROM told
)"""
_OPTIONAL_PARTS = trials.STORING | {"warned": warnings.STORING}


class Told(NamedTuple):
    """Also when all was withheld: the session must be known, and closed, in either arm."""

    caller: Caller
    question: Question
    context: Context
    answer: Answer
    assigned: trials.Assigned
    warned_of: Sequence[Finding] = ()
    # False if no pattern was in question, or if its agent had been told them all.
    is_an_event: bool = True

    @property
    def session_id(self) -> str:
        return self.question.session_id or ""


async def record(conn: Connection, told: Told) -> None:
    """In a transaction that has held the session's `LOCK` since before it read the context."""
    if not told.session_id:
        return
    if page := told.answer.page:
        await pointers.record(conn, told.session_id, told.question.agent_id or "", page)
    if await _store(conn, [told], holds_locks=True):
        changed = await evidence.bind_outcomes(conn, [told.session_id], with_news=())
        await evidence.weigh_later(conn, changed)


async def record_most(conn: Connection, told: Sequence[Told]) -> set[str]:
    """In one statement and with no lock held. No two may be of one session.

    Returns the sessions that are left for `record`: the overtaken, and those that take more.
    """
    due = [each for each in told if each.session_id and (each.is_an_event or each.answer.page)]
    simple = [each for each in due if not (each.answer.page or each.context.may_have_outcome)]
    return {each.session_id for each in due} - await _store(conn, simple, holds_locks=False)


async def _store(conn: Connection, told: Sequence[Told], *, holds_locks: bool) -> set[str]:
    rows = {
        name: [row for t in told for row in getattr(t.assigned, name)] for name in trials.STORING
    }
    rows["warned"] = [
        row for t in told for row in warnings.rows_for(t.question, t.warned_of, bool(t.answer.hold))
    ]
    parts = tuple(name for name in rows if rows[name])
    events = [_event(each) for each in told if each.is_an_event]
    if not (events or parts):
        return set()
    found = await conn.fetch(_statement(parts), rows | {"events": events}, holds_locks)
    return {row[0] for row in found}


@cache
def _statement(parts: tuple[str, ...]) -> str:
    """A part that has no rows is left out, since Postgres would still open its table's indexes."""
    statement = _RECORD
    for name in parts:
        table, storing = _OPTIONAL_PARTS[name]
        rows = f"""(SELECT * FROM jsonb_populate_recordset(NULL::{table}, $1::jsonb->'{name}')
                    WHERE $2 OR session_id IN (SELECT * FROM touched))"""
        statement += f", {name} AS ({storing.format(rows=rows)})"
    return f"{statement} SELECT * FROM touched"


def _event(told: Told) -> dict[str, object]:
    question, event_id = told.question, str(uuid4())
    data = PatternsInjected(
        project=question.project,
        session_id=question.session_id,
        agent_id=question.agent_id,
        user=question.user,
        cwd=question.cwd,
        root=question.root,
        pattern_ids=[pattern.id for pattern in told.answer.patterns],
        token_count=token_count(told.answer.context),
    )
    return {
        "key": digest(SOURCE, event_id),
        "event_id": event_id,
        "occurred_at": datetime.now(UTC),
        "data": data,
        "token": told.caller.name,
        "stamp": told.context.stamp,
    }
