"""Find the sessions that have news, mine them, and store what they showed."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from datetime import timedelta
from time import monotonic

from tenure.core.settings import Policy
from tenure.db import Connection, Pool, Record, locks, plans, transaction
from tenure.learning import backlog, progress, store
from tenure.learning.pairing import sight_companions
from tenure.learning.scoring.set_ups import mark_usual
from tenure.learning.scoring.store import rescore
from tenure.learning.staleness.store import retire

# A turn that shows something new rescores it, so let a burst of events finish first.
QUIET = timedelta(seconds=1)
# But a session that never pauses must still teach.
PATIENCE = timedelta(seconds=30)
# One turn of the timer takes on this many projects, so that it returns soon.
PROJECTS_PER_TURN = 10
# Sessions in one transaction. They share one rescoring, and stay locked only while it runs.
BATCH = 100

# Learning waits for a backlog of events until this long after it was last told of it, which is
# longer than a batch takes. A backlog that outlasts PATIENCE has to share the processor.
_BACKLOG_SECONDS = 1

_PENDING = """
SELECT project, array_agg(session_id ORDER BY last_arrival_at) AS ids,
       array_agg(events_seen - events_learned) AS news
FROM sessions WHERE events_seen > events_learned GROUP BY project
"""
_DUE = """
SELECT project, (array_agg(session_id ORDER BY last_arrival_at))[:$3] AS ids,
       (array_agg(events_seen - events_learned ORDER BY last_arrival_at))[:$3] AS news
FROM sessions WHERE events_seen > events_learned
  AND (last_arrival_at < now() - $1::interval OR learned_at < now() - $2::interval)
GROUP BY project ORDER BY min(last_arrival_at) LIMIT $4
"""
_STILL_PENDING = """
SELECT session_id, events_seen, events_learned, agent_tokens,
       (SELECT count(*) FROM pattern_sessions WHERE session_id = s.session_id) AS told,
       EXISTS (SELECT FROM events WHERE session_id = s.session_id
               AND type <> 'tenure.patterns.injected') AS has_acted
FROM sessions s
WHERE session_id = ANY($1) AND events_seen > events_learned
"""
_MARK_PENDING = """
UPDATE sessions SET events_learned = 0, events_backtested = 0
WHERE session_id = ANY($1) AND expired_before IS NULL
"""
# The comparison drops our result if another worker has since stored a fresher one.
_MARK_LEARNED = """
UPDATE sessions s SET events_learned = mined.events, learned_at = now()
FROM unnest($1::text[], $2::bigint[]) AS mined (session_id, events)
WHERE s.session_id = mined.session_id AND s.events_learned < mined.events
RETURNING s.session_id
"""


_backlog_began = _backlog_seen = float("-inf")


def give_way() -> None:
    """Events are queueing for this process, so sessions that look quiet may not be."""
    global _backlog_began, _backlog_seen
    if monotonic() - _backlog_seen > _BACKLOG_SECONDS:
        _backlog_began = monotonic()
    _backlog_seen = monotonic()


def _is_giving_way() -> bool:
    until = min(_backlog_seen + _BACKLOG_SECONDS, _backlog_began + PATIENCE.total_seconds())
    return monotonic() < until


async def learn_pending(pool: Pool, policy: Policy, *, wait: bool) -> int:
    """Learn from sessions with new events, and return how many this call learned.

    With `wait`, all that is pending now has been learned on return, by us or by another worker.
    Without, do a bounded amount, and leave busy sessions and other workers' projects alone.
    """
    if wait:
        projects = await pool.fetch(_PENDING)
    elif _is_giving_way():
        return 0
    else:
        projects = await pool.fetch(_DUE, QUIET, PATIENCE, BATCH, PROJECTS_PER_TURN)
    progress.let_go()
    learned = 0
    async with backlog.miners_for(sum(sum(row["news"]) for row in projects)) as miners:
        for project, ids, _ in projects:
            claim = f"learning {project or ''}"
            for start in range(0, len(ids), BATCH):
                async with transaction(pool) as conn:
                    if wait:
                        await locks.hold(conn, claim)
                    elif not await locks.try_hold(conn, claim):
                        break
                    learned += await _learn(conn, ids[start : start + BATCH], policy, miners)
    return learned


async def mine_again(pool: Pool) -> None:
    """After an upgrade, make the sessions that older miners read pending once more."""
    async with transaction(pool) as conn:
        rows = await conn.fetch("DELETE FROM sessions_to_mine_again RETURNING session_id")
        await locks.hold_sessions(conn, ids := [row[0] for row in rows])
        await conn.execute(_MARK_PENDING, ids)


async def _learn(
    conn: Connection, ids: Sequence[str], policy: Policy, miners: Executor | None
) -> int:
    await plans.by_key(conn)
    # Counted before mining: an event that arrives meanwhile leaves its session pending.
    pending = await conn.fetch(_STILL_PENDING, ids)
    seen: dict[str, int] = {row["session_id"]: row["events_seen"] for row in pending}
    mined = await _mine(conn, pending, miners)
    findings = [finding for session in mined for finding in session.findings]

    # A session can stray into projects that the claim does not cover, so writing has its own locks.
    projects = await store.projects_sighted(conn, list(seen)) | {f.project for f in findings}
    await locks.hold(conn, *(f"sightings {project}" for project in projects))
    fresh = await _mark_learned(conn, seen)
    findings = [finding for finding in findings if finding.session_id in fresh]
    news = {m.session_id for m, row in zip(mined, pending, strict=True) if _has_news(m, row)}
    await store.add_traces(conn, [f for f in findings if f.session_id not in news])
    if changed := [session_id for session_id in fresh if session_id in news]:
        await _store(conn, changed, [f for f in findings if f.session_id in news], projects, policy)
    progress.remember([session for session in mined if session.events])
    return len(fresh)


async def _mine(
    conn: Connection, pending: Sequence[Record], miners: Executor | None
) -> list[progress.Progress]:
    mined = {row[0]: progress.Progress(row[0]) for row in pending if not row["has_acted"]}
    if miners:
        whole = [row[0] for row in pending if row["has_acted"] and backlog.suits(*row[1:3])]
        mined |= await backlog.mine(conn, whole, miners)
    return [mined.get(row[0]) or await progress.mine(conn, row[0]) for row in pending]


def _has_news(mined: progress.Progress, session: Record) -> bool:
    """Whether it shows anything but what this process stored, at the turn that was last learned."""
    gist = [finding.gist for finding in mined.findings], session["agent_tokens"], session["told"]
    before, mined.stored = mined.stored, (session["events_seen"], gist)
    return before != (session["events_learned"], gist)


async def _store(
    conn: Connection,
    session_ids: Sequence[str],
    findings: Sequence[store.SessionFindings],
    projects: Collection[str],
    policy: Policy,
) -> None:
    touched = await store.replace_findings(conn, session_ids, findings)
    traces = {project: await store.recent_traces(conn, project) for project in projects}
    touched |= await sight_companions(conn, findings, traces)
    touched |= await retire(conn, touched, traces, policy)
    await rescore(conn, touched, traces, policy)
    await mark_usual(conn, traces)


async def _mark_learned(conn: Connection, seen: Mapping[str, int]) -> list[str]:
    await locks.hold_sessions(conn, seen)
    return [row[0] for row in await conn.fetch(_MARK_LEARNED, list(seen), list(seen.values()))]
