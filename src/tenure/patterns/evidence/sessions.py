"""The row that each session has. Its lock is where facts about the session meet."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from tenure.db import Connection, locks, plans
from tenure.events.models import Activity, Data, Event, Outcome, SessionData
from tenure.patterns.evidence.outcomes import bind_outcomes

_TOUCH = """
INSERT INTO sessions AS s (session_id, project, events_seen, source, cwd, active_at, agent_tokens)
SELECT *, array_remove(ARRAY[$7::text], NULL) FROM unnest(
    $1::text[], $2::text[], $3::bigint[], $4::text[], $5::text[], $6::timestamptz[])
ON CONFLICT (session_id) DO UPDATE SET
    project = coalesce(s.project, excluded.project),
    events_seen = s.events_seen + excluded.events_seen,
    last_arrival_at = now(),
    agent_tokens = array_remove(s.agent_tokens, $7) || excluded.agent_tokens,
    source = coalesce(s.source, excluded.source),
    cwd = CASE WHEN excluded.active_at < s.active_at THEN coalesce(s.cwd, excluded.cwd)
               ELSE coalesce(excluded.cwd, s.cwd) END,
    active_at = greatest(s.active_at, excluded.active_at)
"""
_NAME = """
UPDATE sessions s SET person = name FROM unnest($1::text[], $2::text[]) named (session_id, name)
WHERE s.session_id = named.session_id AND s.person IS NULL AND s.forgotten_at IS NULL
"""


class Measured(NamedTuple):
    """A session's outcome in one pattern's trial."""

    pattern_id: UUID
    outcome: Outcome | None
    # The session's own outcome, once it is known, is to be used instead.
    follows_session: bool
    calls_until_cure: int | None = None
    tokens_until_cure: int | None = None


class Closing(NamedTuple):
    session_id: str
    events_read: int
    outcome: Outcome | None = None
    commands_run: int | None = None
    passed_by_editing_tests: bool = False
    measured: Sequence[Measured] = ()


async def touch(
    conn: Connection, events: list[Event[Data]], others: set[str], agent_token: str | None
) -> None:
    """Lock the events' sessions and these others, and mark those with news for learning."""
    counts = Counter(event.data.session_id for event in events if event.data.session_id)
    projects = {e.data.session_id: e.data.project for e in reversed(events) if e.data.project}
    in_order = sorted(events, key=lambda event: event.time)
    acts = [(e, e.data) for e in in_order if isinstance(e.data, Activity)]
    # A prompt or a reply may name no folder, and then the one before still holds.
    folders = {act.session_id: act.cwd for _, act in acts if act.cwd}
    last_acts: dict[str | None, tuple[object, ...]] = {
        act.session_id: (e.source, folders.get(act.session_id), e.time) for e, act in acts
    }
    rows = [
        (id_, projects.get(id_), counts[id_], *last_acts.get(id_, (None, None, None)))
        for id_ in sorted(counts.keys() | others)
    ]
    if rows:
        await conn.execute(_TOUCH, *zip(*rows, strict=True), agent_token)
    told = (event.data for event in reversed(events))
    if people := {d.session_id: d.user for d in told if isinstance(d, SessionData) and d.user}:
        await conn.execute(_NAME, list(people), list(people.values()))


async def close(conn: Connection, closings: Sequence[Closing]) -> set[UUID]:
    """Store what was derived from these sessions' events. Returns the patterns to weigh."""
    # A batch of proposals locks its patterns before its sessions, the reverse of what we do.
    await locks.hold(conn, "proposals", shared=True)
    await plans.by_key(conn)
    await conn.executemany(
        """
        UPDATE sessions
        -- What was read from events that have since expired cannot be read again, so it stands.
        SET events_closed = $2,
            derived_outcome = CASE WHEN expired_before IS NOT NULL AND $3::text = 'unknown'
                                   THEN coalesce(derived_outcome, $3) ELSE $3 END,
            commands_run = greatest($4, CASE WHEN expired_before IS NOT NULL THEN commands_run END),
            passed_by_editing_tests = $5 OR (expired_before IS NOT NULL AND passed_by_editing_tests)
        WHERE session_id = $1
        """,
        sorted(closing[:-1] for closing in closings),
    )
    await conn.executemany(
        """
        UPDATE trial_assignments
        SET own_outcome = $3, follows_session = $4, calls_until_cure = $5, tokens_until_cure = $6
        WHERE session_id = $1 AND pattern_id = $2
        """,
        [(closing.session_id, *each) for closing in closings for each in closing.measured],
    )
    # A trial's measure, or a test run as one more kind of evidence, can move a pattern by itself.
    known = (Outcome.SUCCESS, Outcome.FAILED)
    with_news = [each.session_id for each in closings if each.measured or each.outcome in known]
    return await bind_outcomes(conn, [each.session_id for each in closings], with_news)
