"""Adding, reading and erasing sources. A changed text is a new source that replaces the old."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.db import Connection, locks
from tenure.knowledge import index
from tenure.knowledge.labels import Labels

Kind = Literal["text", "file", "web", "feed", "session"]
Admission = Literal["admitted", "queued", "rejected"]


class Entry(BaseModel):
    """A source without its text."""

    id: UUID
    project: str | None
    name: str
    title: str | None
    kind: Kind
    origin: str | None = Field(description="The address or file that it was read from.")
    author: str | None
    published_at: datetime | None
    session_id: str | None
    added_with: str = Field(description="The name of the token that it came with.")
    added_at: datetime
    replaces: UUID | None
    replaced_by: UUID | None
    admission: Admission
    admission_reason: str | None
    admission_by: str | None = Field(description="A person or a model. Null if nobody judged it.")
    labels: Labels


class Source(Entry):
    text: str


_ERASE = """
UPDATE sources SET name = '[forgotten]', text = '', title = NULL, origin = NULL, author = NULL,
    forgotten_at = now()
WHERE (project = $1 OR session_id = $2) AND forgotten_at IS NULL RETURNING id
"""
# A category was named after its sources. One that has none left tells only of them.
_ERASE_CATEGORIES = """
UPDATE categories c SET name = '[forgotten]', scope_note = ''
WHERE NOT EXISTS (SELECT FROM source_labels WHERE category_id = c.id)
  AND (project = $1 OR id = ANY($2))
"""


async def read(conn: Connection, ids: Collection[UUID]) -> list[Source]:
    """Oldest first. An unknown or erased source is left out."""
    query = "SELECT * FROM source_overview WHERE id = ANY($1) ORDER BY added_at"
    return [Source(**row) for row in await conn.fetch(query, list(ids))]


async def named(conn: Connection, project: str | None, name: str) -> Source | None:
    """The newest source of this name in the project, or else among those of every project."""
    row = await conn.fetchrow(
        """
        SELECT * FROM source_overview WHERE coalesce(project, '') IN ($1, '') AND name = $2
        ORDER BY project NULLS LAST, added_at DESC LIMIT 1
        """,
        *(project or "", name),
    )
    return Source(**row) if row else None


async def forget(
    conn: Connection, *, project: str | None = None, session_id: str | None = None
) -> list[UUID]:
    """Erase a project's sources or a session's digests, and return their ids."""
    await locks.hold(conn, "erasing sources")
    ids = [row[0] for row in await conn.fetch(_ERASE, project, session_id)]
    await index.remove(conn, ids)
    await conn.execute("DELETE FROM source_tasks WHERE source_id = ANY($1)", ids)
    await conn.execute("DELETE FROM source_admissions WHERE source_id = ANY($1)", ids)
    query = "DELETE FROM source_labels WHERE source_id = ANY($1) RETURNING category_id"
    await conn.execute(_ERASE_CATEGORIES, project, [row[0] for row in await conn.fetch(query, ids)])
    return ids
