"""Store the facts in a batch of events, and find the patterns whose evidence they change.

Facts are only ever added, and outcomes are worked out again from all of them. That is why the
order of arrival, and a repeat, make no difference.
"""

from collections import Counter
from uuid import UUID

from tenure.db import Connection, locks
from tenure.events import (
    Data,
    Event,
    PatternProposed,
    PatternsInjected,
    RunCompleted,
    SessionEnded,
    ViolationReported,
    of_type,
)
from tenure.evidence.outcomes import bind_outcomes

_EVIDENCE = (PatternsInjected, SessionEnded, RunCompleted, ViolationReported)


async def take_locks(conn: Connection, events: list[Event[Data]]) -> None:
    """Facts about a session meet on its row. These locks cover facts with no row to meet on yet."""
    # Evidence for a pattern can race the proposal that creates it.
    if of_type(PatternProposed, events):
        await locks.hold(conn, "proposals")
    elif any(isinstance(event.data, _EVIDENCE) for event in events):
        await locks.hold(conn, "proposals", shared=True)
    # A run can race the session that made its commit. One lock for each first character keeps
    # a short hash with its long form, and the number of locks small.
    commits = [e.data.commit for e in events if isinstance(e.data, SessionEnded | RunCompleted)]
    if names := [f"commit {ord(commit[0]) % 32}" for commit in commits if commit]:
        await locks.hold(conn, *names)


async def record(conn: Connection, events: list[Event[Data]]) -> set[UUID]:
    """Returns the patterns to recount."""
    sessions_by_commit = await _record_runs(conn, of_type(RunCompleted, events))
    await _touch_sessions(conn, events, sessions_by_commit)
    await _record_endings(conn, of_type(SessionEnded, events))
    await _record_injections(conn, of_type(PatternsInjected, events))
    violated = await _record_violations(conn, of_type(ViolationReported, events))
    sessions = {e.data.session_id for e in events if isinstance(e.data, _EVIDENCE)}
    return violated | await bind_outcomes(conn, {s for s in sessions if s} | sessions_by_commit)


async def _touch_sessions(conn: Connection, events: list[Event[Data]], others: set[str]) -> None:
    """Lock every session involved, and mark those with new events for learning."""
    counts = Counter(event.data.session_id for event in events if event.data.session_id)
    projects = {e.data.session_id: e.data.project for e in reversed(events) if e.data.project}
    sessions = sorted(counts.keys() | others)
    await conn.execute(
        """
        INSERT INTO sessions AS s (session_id, project, events_seen)
        SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])
        ON CONFLICT (session_id) DO UPDATE SET
            project = coalesce(s.project, excluded.project),
            events_seen = s.events_seen + excluded.events_seen,
            last_arrival_at = now()
        """,
        sessions,
        [projects.get(session) for session in sessions],
        [counts[session] for session in sessions],
    )


async def _record_runs(conn: Connection, runs: list[Event[RunCompleted]]) -> set[str]:
    """Returns the sessions that the runs belong to."""
    if not runs:
        return set()
    await conn.executemany(
        """
        INSERT INTO pipeline_runs
            (event_key, completed_at, run_id, result, session_id, commit_sha, project)
        VALUES ($1, $2, $3, $4, $5, $6, $7)
        """,
        [
            (e.key, e.time, run.run_id, run.result, run.session_id, run.commit, run.project)
            for e in runs
            for run in [e.data]
        ],
    )
    query = "SELECT session_id FROM session_runs WHERE event_key = ANY($1)"
    return {row["session_id"] for row in await conn.fetch(query, [run.key for run in runs])}


async def _record_endings(conn: Connection, endings: list[Event[SessionEnded]]) -> None:
    if not endings:
        return
    await conn.executemany(
        """
        WITH made AS (
            INSERT INTO session_commits SELECT $1, $4::text WHERE $4 IS NOT NULL
            ON CONFLICT DO NOTHING
        )
        INSERT INTO outcome_reports (session_id, outcome, reported_at) VALUES ($1, $2, $3)
        ON CONFLICT DO NOTHING
        """,
        [(e.data.session_id, e.data.outcome, e.time, e.data.commit) for e in endings],
    )


async def _record_injections(conn: Connection, injections: list[Event[PatternsInjected]]) -> None:
    if not injections:
        return
    await conn.executemany(
        """
        WITH logged AS (
            INSERT INTO pattern_injections
                (injection_id, session_id, pattern_ids, injected_at, cohort)
            VALUES ($1, $2, $3, $4, $5)
        )
        INSERT INTO pattern_sessions AS ps (pattern_id, session_id, injected_at)
        SELECT DISTINCT unnest($3), $2, $4 WHERE $5 = 'treatment'
        ON CONFLICT (session_id, pattern_id) DO UPDATE SET injected_at = excluded.injected_at
        WHERE excluded.injected_at < ps.injected_at
        """,
        [(e.key, e.data.session_id, e.data.pattern_ids, e.time, e.data.cohort) for e in injections],
    )


async def _record_violations(
    conn: Connection, reports: list[Event[ViolationReported]]
) -> set[UUID]:
    # A warning that the agent ignored may have been wrong. Its correction confirms it.
    confirmed = [report for report in reports if report.data.warned and report.data.corrected]
    if confirmed:
        await conn.executemany(
            """
            INSERT INTO pattern_violations (pattern_id, session_id, reported_at)
            VALUES ($1, $2, $3) ON CONFLICT DO NOTHING
            """,
            [(e.data.pattern_id, e.data.session_id, e.time) for e in confirmed],
        )
    return {report.data.pattern_id for report in confirmed}
