"""Bring patterns up to date with their sightings, and put them through the gates."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from uuid import UUID

from tenure import lifecycle
from tenure.db import Connection
from tenure.learning.scoring import Member, score, shared_keywords, typical
from tenure.learning.store import SHOWN_SOURCES, Touched
from tenure.patterns import Tier
from tenure.settings import Policy

# Only the latest sightings of a trigger, and of a pattern, are read. That bounds the work however
# long the history, and a share of this many is already within a few points of the truth.
WINDOW = 500

_RECENT = """
SELECT pattern_id, session_id FROM sightings
WHERE project = $1 AND trigger_key = $2 ORDER BY seen_at DESC, session_id LIMIT $3
"""
_RECEIVED = """
SELECT pattern_id, session_id FROM pattern_sessions
WHERE session_id = ANY($1) AND pattern_id = ANY($2)
"""
_CLUSTER = """
SELECT session_id, advice, form, keywords, seen_at FROM sightings
WHERE pattern_id = $1 AND independent ORDER BY seen_at DESC, session_id LIMIT $2
"""
# Outcomes were earned by the words that were served, so only a candidate is reworded.
_UPDATE = """
UPDATE learned_patterns SET
    pattern_signature = coalesce(CASE status WHEN 'candidate' THEN $2 END, pattern_signature),
    keywords = coalesce($3, keywords),
    label_agreement = $4, cluster_cohesion = $5, frequency_factor = $6, confidence = $7,
    recurrence_count = $8, distinct_days_seen = $9, source_session_ids = $10,
    first_seen_at = coalesce(
        (SELECT min(seen_at) FROM sightings WHERE pattern_id = $1 AND independent), first_seen_at),
    last_seen_at = coalesce($11, last_seen_at)
WHERE id = $1
"""


async def rescore(conn: Connection, touched: Collection[Touched], policy: Policy) -> None:
    """Rescore the touched patterns and their rivals, whose share of the trigger moves too."""
    by_trigger: dict[tuple[str, str], set[UUID]] = defaultdict(set)
    for project, trigger_key, pattern_id in touched:
        by_trigger[project, trigger_key].add(pattern_id)
    voters: dict[UUID, set[str]] = {}
    for (project, trigger_key), ids in by_trigger.items():
        voters |= await _voters(conn, project, trigger_key, ids)

    updates, sighted = [], []
    for pattern_id, recent in voters.items():
        cluster = [Member(*row) for row in await conn.fetch(_CLUSTER, pattern_id, WINDOW)]
        updates.append((pattern_id, *await asyncio.to_thread(_columns, cluster, recent)))
        if cluster:
            sighted.append(pattern_id)

    await lifecycle.lock(conn, voters)
    await conn.executemany(_UPDATE, updates)
    await lifecycle.raise_tier(conn, sighted, Tier.OBSERVED)
    await lifecycle.settle(conn, list(voters), policy)


async def _voters(
    conn: Connection, project: str, trigger_key: str, touched: set[UUID]
) -> dict[UUID, set[str]]:
    """For each of a trigger's patterns, the recent sessions that met it without being told."""
    recent = await conn.fetch(_RECENT, project, trigger_key, WINDOW)
    sessions = {row["session_id"] for row in recent}
    voters = {id_: set(sessions) for id_ in touched | {row["pattern_id"] for row in recent}}
    for pattern_id, session_id in await conn.fetch(_RECEIVED, sessions, list(voters)):
        voters[pattern_id].discard(session_id)
    return voters


def _columns(cluster: Sequence[Member], recent: set[str]) -> tuple[object, ...]:
    """Parameters 2 to 11 of the update."""
    result = score(cluster, recent)
    return (
        typical(cluster).advice if cluster else None,
        shared_keywords(cluster) or None,
        *(result.agreement, result.cohesion, result.frequency, result.confidence),
        len(cluster),
        len({member.seen_at.date() for member in cluster}),
        [member.session_id for member in cluster[:SHOWN_SOURCES]],
        cluster[0].seen_at if cluster else None,
    )
