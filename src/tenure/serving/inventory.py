"""Patterns of any status, for the people who look after them. Agents are never given these."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.db import Connection, Pool
from tenure.errors import NotFound
from tenure.patterns import PATTERN_COLUMNS, Kind, Pattern
from tenure.serving.listing import IS_SERVED, Paging
from tenure.text import Name, Project
from tenure.tokens import Caller


class QueueQuery(Paging):
    project: Project | None = Field(None, description="Without it, every project that you may see.")


class InventoryQuery(QueueQuery):
    status: (
        Literal["candidate", "provisional", "validated", "deprecated", "served", "queued"] | None
    ) = None
    kind: Kind | None = None
    id_prefix: Name | None = None


class Inventory(BaseModel):
    patterns: list[Pattern]
    total: int = Field(description="How many match, on all pages.")


_MATCHES = f"""
FROM learned_patterns p
WHERE ($1::text[] IS NULL OR p.project_scope IS NULL OR p.project_scope = ANY($1))
  AND CASE $2::text WHEN 'served' THEN {IS_SERVED}
                    WHEN 'queued' THEN p.queued_for IS NOT NULL
                    ELSE $2 IS NULL OR p.status = $2 END
  AND ($3::text IS NULL OR p.kind = $3)
  AND ($4::text IS NULL OR starts_with(p.id::text, lower($4)))
"""


async def inventory(pool: Pool, query: InventoryQuery, caller: Caller) -> Inventory:
    filters = (caller.narrow_to(query.project), query.status, query.kind, query.id_prefix)
    rows = await pool.fetch(
        f"""
        SELECT {PATTERN_COLUMNS} {_MATCHES}
        ORDER BY array_position('{{validated,provisional,candidate}}', p.status::text),
                 p.confidence DESC, p.recurrence_count DESC, p.id
        LIMIT $5 OFFSET $6
        """,
        *(*filters, query.limit, query.offset),
    )
    total = await pool.fetchval(f"SELECT count(*) {_MATCHES}", *filters)
    return Inventory(patterns=[Pattern(**row) for row in rows], total=total)


async def fetch(conn: Connection, pattern_id: UUID, caller: Caller) -> Pattern:
    query = f"SELECT {PATTERN_COLUMNS} FROM learned_patterns p WHERE id = $1"
    row = await conn.fetchrow(query, pattern_id)
    if row is None:
        raise NotFound(f"There is no pattern {pattern_id}.")
    caller.require_sight_of(row["project_scope"])
    return Pattern(**row)
