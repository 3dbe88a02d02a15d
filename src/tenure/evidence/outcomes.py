"""A session's one outcome, chosen from everything that was said about it."""

from collections.abc import Collection
from uuid import UUID

from tenure.db import Connection

# For the session s.id, as seen from s.project: what another project says of it does not count.
BEST_OUTCOME = """
SELECT outcome FROM (
    -- A partial run says neither that the work was good nor that it was bad.
    SELECT 2 AS authority, completed_at AS said_at,
           CASE result WHEN 'success' THEN 'success'
                       WHEN 'failure' THEN 'failed' ELSE 'unknown' END AS outcome
    FROM session_runs WHERE session_id = s.id AND (project = s.project) IS NOT FALSE
    UNION ALL
    SELECT 1, reported_at, outcome FROM outcome_reports
    WHERE session_id = s.id AND (project = s.project) IS NOT FALSE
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
WITH received AS (
    UPDATE pattern_sessions ps SET (outcome, run_succeeded) = (
        SELECT ({BEST_OUTCOME}), EXISTS (
            SELECT FROM session_runs WHERE session_id = s.id AND result = 'success'
                AND (project = s.project) IS NOT FALSE)
        FROM (SELECT ps.session_id AS id, ps.project) s)
    WHERE session_id = ANY($1) RETURNING pattern_id
), assigned AS (
    UPDATE trial_assignments a SET session_outcome = (
        SELECT ({BEST_OUTCOME}) FROM (SELECT a.session_id AS id, a.project) s)
    WHERE session_id = ANY($1) RETURNING pattern_id
)
SELECT pattern_id FROM received UNION SELECT pattern_id FROM assigned
"""


async def bind_outcomes(conn: Connection, sessions: Collection[str]) -> set[UUID]:
    """Give these locked sessions' outcomes to the patterns served or withheld, and return those."""
    if not sessions:
        return set()
    return {row["pattern_id"] for row in await conn.fetch(_BIND, list(sessions))}
