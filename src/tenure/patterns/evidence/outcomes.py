"""A session's one outcome, chosen from everything that was said about it."""

from collections.abc import Collection
from uuid import UUID

from tenure.db import Connection

# For the session s.id, as seen from s.project: what another project says of it does not count.
_BEST_OUTCOME = """
SELECT outcome FROM (
    -- A partial run says neither that the work was good nor that it was bad.
    SELECT 2 AS authority, completed_at AS said_at,
           CASE result WHEN 'success' THEN 'success'
                       WHEN 'failure' THEN 'failed' ELSE 'unknown' END AS outcome
    FROM session_runs
    WHERE session_id = s.id AND (project = s.project) IS NOT FALSE AND completed_at >= {since}
    UNION ALL
    SELECT CASE WHEN assumed THEN -1 ELSE 1 END, reported_at, outcome FROM outcome_reports
    WHERE session_id = s.id AND (project = s.project) IS NOT FALSE
      -- A default waits until the commands have been read, or it could promote in the meantime.
      AND NOT (assumed AND EXISTS (
          SELECT FROM sessions JOIN events USING (session_id)
          WHERE session_id = s.id AND events_closed < events_seen AND type = 'tenure.command.ran'))
    UNION ALL
    SELECT 0, NULL, derived_outcome FROM sessions
    WHERE session_id = s.id AND derived_outcome IS NOT NULL
) said
-- Known beats unknown, a pipeline beats a report, which beats the last test run, which beats a
-- default; later beats earlier; and on a tie 'failed' sorts before 'success'.
ORDER BY outcome IN ('success', 'failed') DESC, authority DESC, said_at DESC, outcome
LIMIT 1
"""
BEST_OUTCOME = _BEST_OUTCOME.format(since="'-infinity'")
# Of the row s of `sessions`. If this is false, advice that is given now has no outcome yet. A run
# that is known can still be dated after it, by a clock that is ahead.
MAY_HAVE_OUTCOME = """(s.derived_outcome IS NOT NULL
    OR EXISTS (SELECT FROM session_runs WHERE session_id = s.session_id)
    OR EXISTS (SELECT FROM outcome_reports WHERE session_id = s.session_id))"""

# A run that was over before the advice came has judged work that owes nothing to it.
_BIND = f"""
WITH concerned AS (
    SELECT session_id, project, pattern_id, injected_at AS since FROM pattern_sessions
    WHERE session_id = ANY($1)
    UNION ALL
    SELECT session_id, project, pattern_id, assigned_at FROM trial_assignments
    WHERE session_id = ANY($1)
), chosen AS MATERIALIZED (
    SELECT s.*, ({_BEST_OUTCOME.format(since="s.since")}) AS outcome, EXISTS (
        SELECT FROM session_runs WHERE session_id = s.id AND result = 'success'
            AND (project = s.project) IS NOT FALSE AND completed_at >= s.since) AS run_succeeded
    FROM (SELECT DISTINCT session_id AS id, project, since FROM concerned) s
), received AS (
    UPDATE pattern_sessions ps SET outcome = c.outcome, run_succeeded = c.run_succeeded
    FROM chosen c WHERE ps.session_id = c.id AND ps.project IS NOT DISTINCT FROM c.project
      AND ps.injected_at = c.since
      AND (ps.outcome, ps.run_succeeded) IS DISTINCT FROM (c.outcome, c.run_succeeded)
    RETURNING pattern_id
), assigned AS (
    UPDATE trial_assignments a SET session_outcome = c.outcome
    FROM chosen c WHERE a.session_id = c.id AND a.project = c.project AND a.assigned_at = c.since
      AND a.session_outcome IS DISTINCT FROM c.outcome
    RETURNING pattern_id
)
SELECT pattern_id FROM received UNION SELECT pattern_id FROM assigned
UNION SELECT pattern_id FROM concerned WHERE session_id = ANY($2)
"""


async def bind_outcomes(
    conn: Connection, sessions: Collection[str], with_news: Collection[str]
) -> set[UUID]:
    """Give these locked sessions' outcomes to the patterns that were served or withheld.

    Returns the patterns for which that changed anything, and all those of the sessions `with_news`.
    """
    if not sessions:
        return set()
    return {row[0] for row in await conn.fetch(_BIND, list(sessions), list(with_news))}
