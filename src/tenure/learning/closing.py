"""Close sessions that have ended or fallen quiet, with the outcome of their last test run.

Few agents say how a session went, and nobody should have to.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from tenure import evidence
from tenure.db import Connection, Pool, Record, locks, transaction
from tenure.events import CommandRan, Outcome
from tenure.learning.actions import Run, SessionEvent, action_of
from tenure.learning.errors import shows_failure
from tenure.learning.places import Checkout
from tenure.learning.tools import Job
from tenure.settings import Policy

# Sessions in one transaction. They stay locked only while their outcomes are stored.
BATCH = 50
# Commands read at a time, from the end. The last test run is nearly always in the first page.
PAGE = 50

_DUE = """
SELECT session_id, events_seen,
       EXISTS (SELECT FROM pattern_sessions WHERE session_id = s.session_id) AS matters
FROM sessions s
WHERE events_seen > events_closed AND last_arrival_at <= $3
  AND (last_arrival_at < now() - $1::interval
       OR EXISTS (SELECT FROM outcome_reports WHERE session_id = s.session_id))
ORDER BY last_arrival_at LIMIT $2
"""
_COMMANDS_BACKWARDS = """
SELECT key, type, occurred_at, data FROM events
WHERE session_id = $1 AND type = $2 ORDER BY occurred_at DESC, arrival DESC
"""


async def close_sessions(pool: Pool, policy: Policy) -> None:
    """Close all that are due now. One that speaks again is closed again later."""
    quiet = timedelta(minutes=policy.session_quiet_minutes)
    started = await pool.fetchval("SELECT now()")
    while True:
        async with transaction(pool) as conn:
            await locks.hold(conn, "closing")
            due = await conn.fetch(_DUE, quiet, BATCH, started)
            if not due:
                return
            # An outcome matters only to the patterns that the session received.
            outcomes = {s: await _outcome(conn, s) if matters else None for s, _, matters in due}
            closings = [evidence.Closing(s, seen, outcomes[s]) for s, seen, _ in due]
            await evidence.weigh(conn, await evidence.close(conn, closings), policy)


async def _outcome(conn: Connection, session_id: str) -> Outcome:
    cursor = await conn.cursor(_COMMANDS_BACKWARDS, session_id, CommandRan.type)
    while page := await cursor.fetch(PAGE):
        if outcome := await asyncio.to_thread(_first_test_result, page):
            return outcome
    return Outcome.UNKNOWN


def _first_test_result(commands: Sequence[Record]) -> Outcome | None:
    for row in commands:
        run = action_of(SessionEvent(*row), Checkout(""))
        if not isinstance(run, Run):
            continue
        tests = [act for act in run.acts if act.invocation and act.invocation.job is Job.TEST]
        if tests and all(act.passed for act in tests):
            return Outcome.SUCCESS
        if tests and (row["data"]["exit_code"] or shows_failure(row["data"]["output"] or "")):
            return Outcome.FAILED
    return None
