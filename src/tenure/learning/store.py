"""Sightings in Postgres."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from pydantic import BaseModel

from tenure import lifecycle
from tenure.db import Connection
from tenure.learning.sightings import Sighting
from tenure.patterns import Origin

# Enough to check a pattern against its evidence by hand.
SHOWN_SOURCES = 20

# For each project that a session worked in, what it showed there.
Findings = Mapping[str, Sequence[Sighting]]


class Source(BaseModel):
    """A session that showed a pattern, and the events in which it did."""

    session_id: str
    seen_at: datetime
    event_keys: list[UUID]


class Touched(NamedTuple):
    """A pattern that gained or lost a sighting."""

    project: str
    trigger_key: str
    pattern_id: UUID


# A session that received a pattern proves nothing about it. The exception is one that had
# already helped to earn its promotion: serving a pattern back must not unsay its own sources.
_INSERT = """
INSERT INTO sightings (session_id, pattern_id, project, trigger_key, advice, form, keywords,
                       event_keys, seen_at, independent)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, NOT EXISTS (
    SELECT FROM pattern_sessions given JOIN learned_patterns p ON p.id = given.pattern_id
    WHERE given.session_id = $1 AND given.pattern_id = $2
      AND ($9 < given.injected_at
           AND p.promoted_at >= (SELECT max(received_at) FROM events WHERE key = ANY($8))
          ) IS NOT TRUE))
"""


async def sources(conn: Connection, pattern_id: UUID) -> list[Source]:
    """The latest independent sightings of a pattern, newest first."""
    rows = await conn.fetch(
        """
        SELECT session_id, seen_at, event_keys FROM sightings
        WHERE pattern_id = $1 AND independent ORDER BY seen_at DESC, session_id LIMIT $2
        """,
        pattern_id,
        SHOWN_SOURCES,
    )
    return [Source(**row) for row in rows]


async def projects_sighted(conn: Connection, session_ids: Sequence[str]) -> set[str]:
    query = "SELECT DISTINCT project FROM sightings WHERE session_id = ANY($1)"
    return {row["project"] for row in await conn.fetch(query, session_ids)}


async def replace_sightings(conn: Connection, findings: Mapping[str, Findings]) -> set[Touched]:
    """Make these the only sightings of these sessions, creating the patterns that are new."""
    removed = await conn.fetch(
        """
        DELETE FROM sightings WHERE session_id = ANY($1)
        RETURNING project, trigger_key, pattern_id
        """,
        list(findings),
    )
    touched = {Touched(*row) for row in removed}
    ids: dict[tuple[str, str], UUID] = {}
    rows = []
    for session_id, by_project in findings.items():
        for project, sightings in by_project.items():
            for s in sightings:
                if (key := (project, s.identity)) not in ids:
                    ids[key] = await lifecycle.create(conn, _candidate(project, s))
                touched.add(Touched(project, s.trigger_key, ids[key]))
                detail = (s.advice, s.form, s.keywords, s.event_keys, s.seen_at)
                rows.append((session_id, ids[key], project, s.trigger_key, *detail))
    await conn.executemany(_INSERT, rows)
    return touched


def _candidate(project: str, sighting: Sighting) -> lifecycle.NewPattern:
    return lifecycle.NewPattern(
        advice=sighting.advice,
        project=project,
        origin=Origin.LEARNED,
        confidence=0,  # until it is scored, in this same transaction
        kind=sighting.kind,
        category=sighting.category,
        domain=sighting.domain,
        keywords=sighting.keywords,
        identity=sighting.identity,
        trigger_key=sighting.trigger_key,
    )
