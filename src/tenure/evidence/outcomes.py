"""A session's one outcome, chosen from everything that was said about it."""

from collections.abc import Collection
from uuid import UUID

from tenure.db import Connection

_BIND = """
UPDATE pattern_sessions ps
SET outcome = best.outcome,
    run_succeeded = EXISTS (
        SELECT FROM session_runs r WHERE r.session_id = s.id AND r.result = 'success')
FROM unnest($1::text[]) s(id)
LEFT JOIN LATERAL (
    SELECT outcome FROM (
        -- A partial run says neither that the work was good nor that it was bad.
        SELECT 2 AS authority, completed_at AS said_at,
               CASE result WHEN 'success' THEN 'success'
                           WHEN 'failure' THEN 'failed' ELSE 'unknown' END AS outcome
        FROM session_runs WHERE session_id = s.id
        UNION ALL
        SELECT 1, reported_at, outcome FROM outcome_reports WHERE session_id = s.id
        UNION ALL
        SELECT 0, NULL, derived_outcome FROM sessions
        WHERE session_id = s.id AND derived_outcome IS NOT NULL
    ) said
    -- Known beats unknown, a pipeline beats a report, which beats the last test run; later beats
    -- earlier; and on a tie 'failed' sorts before 'success'.
    ORDER BY outcome IN ('success', 'failed') DESC, authority DESC, said_at DESC, outcome
    LIMIT 1
) best ON true
WHERE ps.session_id = s.id
RETURNING ps.pattern_id
"""


async def bind_outcomes(conn: Connection, sessions: Collection[str]) -> set[UUID]:
    """Give each pattern that these locked sessions received their outcome, and return them."""
    if not sessions:
        return set()
    return {row["pattern_id"] for row in await conn.fetch(_BIND, list(sessions))}
