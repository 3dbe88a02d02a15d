"""Find the sessions that have news, mine them, and store what they showed."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta

import structlog

from tenure.db import Connection, Pool, Record, locks, transaction
from tenure.learning import store
from tenure.learning.actions import SessionEvent
from tenure.learning.mining import SessionMining
from tenure.learning.pairing import sight_companions
from tenure.learning.rescoring import rescore
from tenure.learning.retiring import retire
from tenure.settings import Policy

log = structlog.get_logger()

# A session is mined from its start each time, so let a burst of events finish first.
QUIET = timedelta(seconds=1)
# But a session that never pauses must still teach.
PATIENCE = timedelta(seconds=30)
# One turn of the timer takes on this many projects, so that it returns soon.
PROJECTS_PER_TURN = 10
# Sessions in one transaction. They share one rescoring, and stay locked only while it runs.
BATCH = 100
# Events held in memory at once: 4 MB of output at most.
PAGE = 500

_PENDING = """
SELECT project, array_agg(session_id ORDER BY last_arrival_at) AS ids FROM sessions
WHERE events_seen > events_learned GROUP BY project
"""
_DUE = """
SELECT project, (array_agg(session_id ORDER BY last_arrival_at))[:$3] AS ids FROM sessions
WHERE events_seen > events_learned
  AND (last_arrival_at < now() - $1::interval OR learned_at < now() - $2::interval)
GROUP BY project ORDER BY min(last_arrival_at) LIMIT $4
"""
_STILL_PENDING = """
SELECT session_id, events_seen FROM sessions
WHERE session_id = ANY($1) AND events_seen > events_learned
"""
_EVENTS = """
SELECT project, key, type, occurred_at, data FROM events
WHERE session_id = $1 AND project IS NOT NULL ORDER BY occurred_at, arrival
"""
# The comparison drops our result if another worker has since stored a fresher one.
_MARK_LEARNED = """
UPDATE sessions s SET events_learned = mined.events, learned_at = now()
FROM unnest($1::text[], $2::bigint[]) AS mined (session_id, events)
WHERE s.session_id = mined.session_id AND s.events_learned < mined.events
RETURNING s.session_id
"""


async def learn_pending(pool: Pool, policy: Policy, *, wait: bool) -> int:
    """Learn from sessions with new events, and return how many this call learned.

    With `wait`, all that is pending now has been learned on return, by us or by another worker.
    Without, do a bounded amount, and leave busy sessions and other workers' projects alone.
    """
    if wait:
        backlog = await pool.fetch(_PENDING)
    else:
        backlog = await pool.fetch(_DUE, QUIET, PATIENCE, BATCH, PROJECTS_PER_TURN)
    learned = 0
    for project, ids in backlog:
        claim = f"learning {project or ''}"
        for start in range(0, len(ids), BATCH):
            async with transaction(pool) as conn:
                if wait:
                    await locks.hold(conn, claim)
                elif not await locks.try_hold(conn, claim):
                    break
                learned += await _learn(conn, ids[start : start + BATCH], policy)
    return learned


async def _learn(conn: Connection, ids: Sequence[str], policy: Policy) -> int:
    # Counted before mining: an event that arrives meanwhile leaves its session pending.
    seen: dict[str, int] = {row[0]: row[1] for row in await conn.fetch(_STILL_PENDING, ids)}
    findings = [finding for session_id in seen for finding in await _mine(conn, session_id)]

    # A session can stray into projects that the claim does not cover, so writing has its own locks.
    projects = await store.projects_sighted(conn, list(seen)) | {f.project for f in findings}
    await locks.hold(conn, *(f"sightings {project}" for project in projects))
    fresh = await _mark_learned(conn, seen)
    findings = [finding for finding in findings if finding.session_id in fresh]
    touched = await store.replace_findings(conn, fresh, findings)
    traces = {project: await store.recent_traces(conn, project) for project in projects}
    touched |= await sight_companions(conn, findings, traces)
    touched |= await retire(conn, touched, traces, policy)
    await rescore(conn, touched, traces, policy)
    return len(fresh)


async def _mark_learned(conn: Connection, seen: Mapping[str, int]) -> list[str]:
    await conn.execute(
        "SELECT FROM sessions WHERE session_id = ANY($1) ORDER BY session_id FOR NO KEY UPDATE",
        list(seen),
    )
    return [row[0] for row in await conn.fetch(_MARK_LEARNED, list(seen), list(seen.values()))]


async def _mine(conn: Connection, session_id: str) -> list[store.Finding]:
    """What the session showed. One that breaks a miner shows nothing, and holds up no other."""
    minings: dict[str, SessionMining] = {}
    cursor = await conn.cursor(_EVENTS, session_id)
    while True:
        page = await cursor.fetch(PAGE)
        try:
            await asyncio.to_thread(_feed, minings, page)
            if len(page) < PAGE:
                return [
                    store.Finding(session_id, project, mining.sightings(), mining.trace)
                    for project, mining in minings.items()
                ]
        except Exception:
            log.exception("could not learn from a session", session_id=session_id)
            return []


def _feed(minings: dict[str, SessionMining], page: Sequence[Record]) -> None:
    for project, *event in page:
        if project not in minings:
            minings[project] = SessionMining(project)
        minings[project].see(SessionEvent(*event))
