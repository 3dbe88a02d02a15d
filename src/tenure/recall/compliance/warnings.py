"""Warnings that sessions were given, and the corrections that confirm them as violations."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tenure.capture.transcripts.session import HELD
from tenure.core.settings import Policy
from tenure.db import Connection, Pool, Record, locks, transaction
from tenure.db.batches import skipping
from tenure.learning.places import Checkout
from tenure.patterns import evidence
from tenure.recall.choosing import Question
from tenure.recall.compliance import commands
from tenure.recall.compliance.rulebook import Rule
from tenure.recall.compliance.rules import Finding
from tenure.recall.contexts import Context
from tenure.recall.wording import fenced, line_with_id

# A session that is resumed after a weekend can still put things right.
KEPT_FOR = timedelta(days=7)
# Warnings examined in one transaction.
BATCH = 100
# A change of ways this many commands and edits after a warning owes little to it.
MAX_DEEDS = 200

_HEADING = "This step differs from earlier work. This is evidence to weigh, not an instruction."

_HELD = (
    f"{HELD}, as a person here asked. Keep the rule, or repeat the call if it is right as it is."
)

# As an entry of `trials.STORING`, for what `rows_for` makes. A warning's place is marked among the
# session's own events, so that no two clocks are ever compared.
STORING = (
    "warnings",
    """INSERT INTO warnings (session_id, agent_id, project, pattern_id, rule, subject, held,
           forewarned, after_time, after_arrival)
       SELECT session_id, agent_id, project, pattern_id, rule, subject, held,
              (SELECT true FROM pattern_sessions
               WHERE session_id = w.session_id AND pattern_id = w.pattern_id) IS NOT NULL, place.*
       FROM {rows} w, LATERAL (
           SELECT coalesce(max(occurred_at), 'epoch'), coalesce(max(arrival), 0) FROM events
           WHERE session_id = w.session_id AND type IN (
               'tenure.command.ran', 'tenure.file.touched', 'tenure.prompt.submitted')) place
       ON CONFLICT (session_id, pattern_id, agent_id) DO UPDATE SET held = excluded.held""",
)
# What follows a check's warning is its trial's outcome, and no mark against it.
_DUE = """
SELECT w.*, s.events_seen FROM warnings w JOIN sessions s USING (session_id)
WHERE w.corrected_at IS NULL AND w.rule <> 'check' AND s.events_seen > w.events_examined LIMIT $1
"""
_SINCE = """
SELECT occurred_at, data FROM events
WHERE session_id = $1 AND project = $2 AND occurred_at >= $3 AND arrival > $4
  AND (type = 'tenure.command.ran' OR data->>'action' = 'edit')
  AND data->'rejected' IS DISTINCT FROM 'true'
ORDER BY occurred_at, arrival LIMIT $5
"""
_ADVISED = "SELECT trigger_key, response FROM sightings WHERE pattern_id = $1 LIMIT 1"
_EXAMINED = """
WITH examined AS (
    UPDATE warnings SET events_examined = $3, corrected_at = $4
    WHERE session_id = $1 AND pattern_id = $2 RETURNING *
)
INSERT INTO pattern_violations (pattern_id, session_id, reported_at)
SELECT pattern_id, session_id, corrected_at FROM examined WHERE corrected_at IS NOT NULL
ON CONFLICT DO NOTHING
"""


def not_given(
    context: Context, findings: Sequence[Finding], *, may_hold: bool = False
) -> list[Finding]:
    """A rule warns an agent once, and holds it once: more would only be nagging."""
    held = context.warned
    return [
        finding
        for finding in findings
        if finding.pattern.id not in held
        or (may_hold and finding.pattern.hold and not held[finding.pattern.id])
    ]


def rows_for(to: Question, findings: Sequence[Finding], held: bool) -> list[dict[str, object]]:
    whom = {"session_id": to.session_id, "agent_id": to.agent_id or "", "project": to.project}
    return [
        whom | {"pattern_id": f.pattern.id, "rule": f.rule, "subject": f.subject, "held": held}
        for f in findings
        if f.rule != Rule.MODEL
    ]


def context(findings: Sequence[Finding], *, held: bool = False) -> str:
    lines = [f"{finding.message} {line_with_id(finding.pattern)}" for finding in findings]
    return fenced(_HELD if held else _HEADING, lines)


async def work_pending(pool: Pool, policy: Policy) -> None:
    """Confirm the warnings that were heeded. One that was ignored may have been wrong."""
    await pool.execute("DELETE FROM warnings WHERE warned_at < now() - $1::interval", KEPT_FOR)
    while await pool.fetch(_DUE, 1):
        async with transaction(pool) as conn:
            await locks.hold(conn, "warnings")
            confirmed = set()
            for warning in await conn.fetch(_DUE, BATCH):
                corrected_at = None
                with skipping("examine a warning", session_id=warning["session_id"]):
                    corrected_at = await _correction(conn, warning)
                if corrected_at:
                    confirmed.add(warning["pattern_id"])
                which = warning["session_id"], warning["pattern_id"]
                await conn.execute(_EXAMINED, *which, warning["events_seen"], corrected_at)
            await evidence.weigh(conn, confirmed, policy)


async def _correction(conn: Connection, warning: Record) -> datetime | None:
    session_id, project = warning["session_id"], warning["project"]
    after = warning["after_time"], warning["after_arrival"]
    checkout = await commands.checkout_of(conn, project, session_id)
    advised = await conn.fetchrow(_ADVISED, warning["pattern_id"])
    for at, deed in await conn.fetch(_SINCE, session_id, project, *after, MAX_DEEDS):
        checkout.follow(deed)
        if warning["rule"] == Rule.MISSING_COMPANION:
            heeded = checkout.file(deed.get("cwd"), deed.get("path", ".")) == warning["subject"]
        else:
            heeded = advised is not None and _runs(deed, warning["subject"], advised, checkout)
        if heeded:
            corrected_at: datetime = at
            return corrected_at
    return None


def _runs(deed: dict[str, str], job: str, advised: Record, checkout: Checkout) -> bool:
    """Whether it does the job as advised, or with that tool if the advice is about another job."""
    habits = commands.habits(deed.get("command", ""), deed.get("cwd"), checkout)
    words = None if advised["trigger_key"] == job else 1
    return any(
        habit.trigger_key == job
        and habit.response.split()[:words] == advised["response"].split()[:words]
        for habit in habits
    )
