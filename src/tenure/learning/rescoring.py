"""Bring patterns up to date with their sightings, and put them through the gates."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from uuid import UUID

from tenure import lifecycle
from tenure.db import Connection
from tenure.learning.miners.companions import edit_key
from tenure.learning.scoring import Member, score, shared_keywords, typical
from tenure.learning.store import SHOWN_SOURCES, WINDOW, Touched
from tenure.learning.traces import StoredTrace
from tenure.patterns import Tier
from tenure.settings import Policy

# One session that goes back to the old way may be on an old branch.
RETURNING_SESSIONS = 2

# What a project did before it moved on is no vote against what it does now.
_RECENT = """
SELECT pattern_id, session_id, independent,
       (seen_at <= p.retired_as_of AND p.status = 'deprecated') AS bygone
FROM sightings s JOIN learned_patterns p ON p.id = s.pattern_id
WHERE s.project = $1 AND s.trigger_key = $2 ORDER BY seen_at DESC, session_id LIMIT $3
"""
# By recall, or from a file while its trial was paused.
_RECEIVED = """
SELECT pattern_id, session_id FROM pattern_sessions
WHERE session_id = ANY($1) AND pattern_id = ANY($2)
UNION ALL
SELECT p.id, t.session_id FROM learned_patterns p JOIN session_traces t
  ON t.project = p.project_scope AND t.seen_at <@ tstzrange(p.first_paused_at, p.resumed_at)
WHERE t.session_id = ANY($1) AND p.id = ANY($2) AND p.first_paused_at IS NOT NULL
"""
_CLUSTER = """
SELECT session_id, advice, form, keywords, seen_at FROM sightings
WHERE pattern_id = $1 AND independent ORDER BY seen_at DESC, session_id LIMIT $2
"""
# Outcomes were earned by the words that were served, so only a candidate is reworded.
_UPDATE = """
UPDATE learned_patterns p SET
    pattern_signature = coalesce(CASE status WHEN 'candidate' THEN advice END, pattern_signature),
    keywords = coalesce(new.keywords, p.keywords),
    label_agreement = agreement, cluster_cohesion = cohesion, frequency_factor = frequency,
    confidence = new.confidence,
    recurrence_count = sessions, distinct_days_seen = days, source_session_ids = sources,
    first_seen_at = coalesce(
        (SELECT min(seen_at) FROM sightings WHERE pattern_id = p.id AND independent),
        first_seen_at),
    last_seen_at = coalesce(last_seen, last_seen_at)
FROM jsonb_to_recordset($1) AS new (
    id uuid, advice text, keywords text[], agreement float8, cohesion float8, frequency float8,
    confidence float8, sessions integer, days integer, sources text[], last_seen timestamptz)
WHERE p.id = new.id
"""
# A correction is the user's own word, so one is worth a look. A person's disable is left alone.
_FOR_A_PERSON = """
SELECT id, CASE status WHEN 'candidate' THEN 'The user corrected the agent. Should this be a rule?'
                       ELSE 'It was retired, and newer sessions have used it again.' END
FROM learned_patterns p
WHERE id = ANY($1) AND queued_for IS NULL AND CASE status
    WHEN 'candidate' THEN kind = 'correction' AND recurrence_count > 0
    WHEN 'deprecated' THEN
        (SELECT count(*) FROM sightings
         WHERE pattern_id = p.id AND independent AND seen_at > p.retired_as_of) >= $2
        AND (SELECT transition_trigger IN ('stale', 'superseded') FROM pattern_lifecycle_transitions
             WHERE pattern_id = p.id ORDER BY transition_at DESC LIMIT 1)
        AND NOT EXISTS (SELECT FROM disabled_patterns_current WHERE target = p.id::text)
    END
"""


async def rescore(
    conn: Connection,
    touched: Collection[Touched],
    traces: Mapping[str, Sequence[StoredTrace]],
    policy: Policy,
) -> None:
    """Rescore the touched patterns and their rivals, whose share of the trigger moves too."""
    if not touched:
        return
    by_trigger: dict[tuple[str, str], set[UUID]] = defaultdict(set)
    for project, trigger_key, pattern_id in touched:
        by_trigger[project, trigger_key].add(pattern_id)
    # A file can be edited without any companion, so its voters are not all among the sightings.
    editors: dict[tuple[str, str], set[str]] = defaultdict(set)
    for project, recent_traces in traces.items():
        for trace in recent_traces:
            for path in trace.edited:
                editors[project, edit_key(path)].add(trace.session_id)
    voters: dict[UUID, set[str]] = {}
    for (project, trigger_key), ids in by_trigger.items():
        voters |= await _voters(conn, project, trigger_key, ids, editors[project, trigger_key])

    updates, sighted = [], []
    for pattern_id, recent in voters.items():
        cluster = [Member(*row) for row in await conn.fetch(_CLUSTER, pattern_id, WINDOW)]
        updates.append({"id": pattern_id} | _columns(cluster, recent))
        if cluster:
            sighted.append(pattern_id)

    await lifecycle.lock(conn, voters)
    await conn.execute(_UPDATE, updates)
    await lifecycle.raise_tier(conn, sighted, Tier.OBSERVED)
    await lifecycle.settle(conn, list(voters), policy)
    for pattern_id, reason in await conn.fetch(_FOR_A_PERSON, list(voters), RETURNING_SESSIONS):
        await lifecycle.enqueue(conn, pattern_id, reason)


async def _voters(
    conn: Connection, project: str, trigger_key: str, touched: set[UUID], others: set[str]
) -> dict[UUID, set[str]]:
    """For each of a trigger's patterns, the recent sessions that met it without being told."""
    recent = await conn.fetch(_RECENT, project, trigger_key, WINDOW)
    sessions = others | {row["session_id"] for row in recent if not row["bygone"]}
    voters = {id_: set(sessions) for id_ in touched | {row["pattern_id"] for row in recent}}
    told = [(row["pattern_id"], row["session_id"]) for row in recent if not row["independent"]]
    told += [(row[0], row[1]) for row in await conn.fetch(_RECEIVED, sessions, list(voters))]
    for pattern_id, session_id in told:
        voters[pattern_id].discard(session_id)
    return voters


def _columns(cluster: Sequence[Member], recent: set[str]) -> dict[str, object]:
    result = score(cluster, recent)
    return asdict(result) | {
        "advice": typical(cluster).advice if cluster else None,
        "keywords": shared_keywords(cluster) or None,
        "confidence": result.confidence,
        "sessions": len(cluster),
        "days": len({member.seen_at.date() for member in cluster}),
        "sources": [member.session_id for member in cluster[:SHOWN_SOURCES]],
        "last_seen": cluster[0].seen_at if cluster else None,
    }
