"""A session's one outcome, chosen from everything that was said about it."""

from collections.abc import Collection
from uuid import UUID

from tenure.db import Connection

# For the session whose id is s.id.
BEST_OUTCOME = """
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
"""

_BIND = f"""
WITH decided AS (
    SELECT s.id, best.outcome FROM unnest($1::text[]) s(id)
    LEFT JOIN LATERAL ({BEST_OUTCOME}) best ON true
), received AS (
    UPDATE pattern_sessions ps
    SET outcome = s.outcome,
        run_succeeded = EXISTS (
            SELECT FROM session_runs r WHERE r.session_id = s.id AND r.result = 'success')
    FROM decided s WHERE ps.session_id = s.id RETURNING ps.pattern_id
), assigned AS (
    UPDATE trial_assignments a SET session_outcome = s.outcome
    FROM decided s WHERE a.session_id = s.id RETURNING a.pattern_id
)
SELECT pattern_id FROM received UNION SELECT pattern_id FROM assigned
"""


async def bind_outcomes(conn: Connection, sessions: Collection[str]) -> set[UUID]:
    """Give these locked sessions' outcomes to the patterns served or withheld, and return those."""
    if not sessions:
        return set()
    return {row["pattern_id"] for row in await conn.fetch(_BIND, list(sessions))}
