"""A pattern's last twenty sessions, and the counts and tier that follow from its evidence."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from tenure import lifecycle
from tenure.db import Connection
from tenure.events import Outcome
from tenure.settings import Policy

# For the pattern p. Sessions that are still running take only the places that finished ones
# leave free: otherwise twenty busy agents would keep a pattern's window empty for ever.
_WINDOW = """
SELECT session_id, injected_at, outcome,
       row_number() OVER (ORDER BY injected_at DESC, recorded_at DESC) AS age
FROM (
    SELECT * FROM pattern_sessions
    WHERE pattern_id = p.id AND recorded_at >= coalesce(p.window_started_at, '-infinity')
    ORDER BY outcome IS NULL, injected_at DESC, recorded_at DESC
    LIMIT 20
) last_twenty
"""

_VIOLATIONS = "(SELECT count(*) FROM pattern_violations WHERE pattern_id = p.id)"

_RECOUNT = f"""
WITH counted AS (
    SELECT p.id, w.*, {_VIOLATIONS} AS violations,
           CASE WHEN EXISTS (SELECT FROM pattern_sessions WHERE pattern_id = p.id AND run_succeeded)
                THEN 'measured'
                WHEN EXISTS (SELECT FROM pattern_sessions
                             WHERE pattern_id = p.id AND outcome IN ('success', 'failed'))
                THEN 'observed' ELSE 'unmeasured' END AS tier
    FROM learned_patterns p, LATERAL (
        SELECT count(*) AS injections,
               count(*) FILTER (WHERE outcome = 'success') AS successes,
               count(*) FILTER (WHERE outcome = 'failed') AS failures,
               count(*) FILTER (WHERE outcome = 'failed' AND age < coalesce(last_success, 21))
                   AS streak,
               count(*) FILTER (WHERE outcome IN ('success', 'failed') AND (
                   SELECT true FROM trial_assignments a
                   WHERE a.session_id = sessions.session_id AND a.pattern_id = p.id)) AS assigned
        FROM (SELECT *, min(age) FILTER (WHERE outcome = 'success') OVER () AS last_success
              FROM ({_WINDOW}) sessions) sessions
    ) w
    WHERE p.id = ANY($1)
)
UPDATE learned_patterns p
SET injection_count_rolling_20 = injections,
    success_count_rolling_20 = successes,
    failure_count_rolling_20 = failures,
    failure_streak = streak,
    on_trial = assigned > 0,
    -- The success rate, or an even 0.5 before any outcome, less 0.01 for each violation.
    quality_score = greatest(0,
        coalesce(successes::numeric / nullif(successes + failures, 0), 0.5) - 0.01 * violations),
    evidence_tier = CASE WHEN tier_rank(tier) > tier_rank(evidence_tier) THEN tier
                         ELSE evidence_tier END
FROM counted WHERE p.id = counted.id
"""


class WindowSession(BaseModel):
    session_id: str
    injected_at: datetime
    outcome: Outcome | None = Field(description="Null while nothing has been reported.")


class Attribution(BaseModel):
    session_id: str
    run_id: str | None
    run_result: str | None
    evidence_tier: str


class Evidence(BaseModel):
    window: list[WindowSession] = Field(description="Newest first.")
    attributions: list[Attribution] = Field(description="For the sessions in the window.")
    violations: int


async def weigh(conn: Connection, ids: Collection[UUID], policy: Policy) -> None:
    """Count again from the facts and run the gates, in the transaction that brought the news."""
    if ids:
        # Locked before counting starts, so that the count includes whatever a rival committed.
        await lifecycle.lock(conn, ids)
        await conn.execute(_RECOUNT, list(ids))
        await lifecycle.settle(conn, ids, policy)


async def evidence_for(conn: Connection, pattern_id: UUID, projects: list[str] | None) -> Evidence:
    """A global pattern's sessions come from every project. Only those of `projects` are named."""
    window = await conn.fetch(
        f"""
        SELECT w.* FROM learned_patterns p, LATERAL ({_WINDOW}) w JOIN sessions s USING (session_id)
        WHERE p.id = $1 AND ($2::text[] IS NULL OR s.project = ANY($2)) ORDER BY age
        """,
        pattern_id,
        projects,
    )
    attributions = await conn.fetch(
        """
        SELECT * FROM pattern_measured_attributions
        WHERE pattern_id = $1 AND session_id = ANY($2) ORDER BY created_at DESC
        """,
        pattern_id,
        [row["session_id"] for row in window],
    )
    violations = f"SELECT {_VIOLATIONS} FROM learned_patterns p WHERE id = $1"
    return Evidence(
        window=[WindowSession(**row) for row in window],
        attributions=[Attribution(**row) for row in attributions],
        violations=await conn.fetchval(violations, pattern_id),
    )
