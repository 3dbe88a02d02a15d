"""A person's changes to the pattern itself: new words, and a pin."""

from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.db import Connection, Record
from tenure.errors import Conflict, NotFound
from tenure.lifecycle.decisions import approve
from tenure.lifecycle.gates import Move, Trigger
from tenure.lifecycle.standing import Signature
from tenure.lifecycle.store import NewPattern, create
from tenure.lifecycle.transitions import settle
from tenure.patterns import Origin, Status
from tenure.settings import Policy


class Action(BaseModel):
    """A decision that changed no status, and so has no row among the transitions."""

    action: str
    actor: str
    token: str | None = Field(description="The name of the token that it came with.")
    reason: str
    detail: dict[str, Any]
    acted_at: datetime


async def edit(
    conn: Connection, pattern_id: UUID, advice: str, by: Signature, policy: Policy, *, token: str
) -> UUID:
    """Serve these words instead. Outcomes were earned by the old ones, so this is a new row.

    The old row keeps its identity. It is the tombstone on which later sightings are counted.
    """
    old = await _locked_row(conn, pattern_id)
    if old["superseded_by"]:
        raise Conflict(f"Pattern {old['superseded_by']} has replaced this one. Edit that instead.")
    if advice == old["pattern_signature"]:
        raise Conflict("The advice is unchanged, so there is no new version to make.")
    new_id = await _next_version(conn, old, advice)
    await settle(
        conn, [pattern_id], policy, Move(Status.DEPRECATED, Trigger.SUPERSEDED, by.reason, by.actor)
    )
    # Without retired_as_of, newer sightings do not put the old words back in the queue.
    await conn.execute(
        """
        UPDATE learned_patterns SET superseded_by = $2, queued_for = NULL, retired_as_of = NULL
        WHERE id = $1
        """,
        *(pattern_id, new_id),
    )
    await approve(conn, new_id, by, policy)
    await _record(conn, "edit", pattern_id, by, token, {"superseded_by": new_id})
    return new_id


async def pin(
    conn: Connection, pattern_id: UUID, by: Signature, *, token: str, pinned: bool
) -> None:
    row = await _locked_row(conn, pattern_id)
    if pinned and row["status"] not in (Status.PROVISIONAL, Status.VALIDATED):
        raise Conflict(f"Pattern {pattern_id} is not being served, so it cannot be pinned.")
    if row["pinned"] != pinned:
        query = "UPDATE learned_patterns SET pinned = $2 WHERE id = $1"
        await conn.execute(query, pattern_id, pinned)
        await _record(conn, "pin" if pinned else "unpin", pattern_id, by, token, {})


async def actions(conn: Connection, pattern_id: UUID) -> list[Action]:
    query = "SELECT * FROM operator_actions WHERE pattern_id = $1 ORDER BY acted_at"
    return [Action(**row) for row in await conn.fetch(query, pattern_id)]


async def _locked_row(conn: Connection, pattern_id: UUID) -> Record:
    query = "SELECT * FROM learned_patterns WHERE id = $1 FOR NO KEY UPDATE"
    row = await conn.fetchrow(query, pattern_id)
    if row is None:
        raise NotFound(f"There is no pattern {pattern_id}.")
    return row


async def _next_version(conn: Connection, old: Record, advice: str) -> UUID:
    new = NewPattern(
        advice=advice,
        project=old["project_scope"],
        origin=Origin.PERSON,
        confidence=1,
        kind=old["kind"],
        category=old["category"],
        domain=old["domain_id"],
        keywords=old["keywords"],
        trigger_key=old["trigger_key"],
    )
    # The words may be taken: by an earlier version, or by this one in another letter case.
    if await create(conn, new) != new.id:
        await create(conn, replace(new, identity=str(new.id)))
    # The pin and the count of sessions decide its place at a session's start, which it keeps.
    await conn.execute(
        """
        UPDATE learned_patterns
        SET version = $2, supersedes = $3, pinned = $4, recurrence_count = $5 WHERE id = $1
        """,
        *(new.id, old["version"] + 1, old["id"], old["pinned"], old["recurrence_count"]),
    )
    return new.id


async def _record(
    conn: Connection,
    action: str,
    pattern_id: UUID,
    by: Signature,
    token: str,
    detail: dict[str, UUID],
) -> None:
    await conn.execute(
        """
        INSERT INTO operator_actions (action, pattern_id, actor, token, reason, detail)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        *(action, pattern_id, by.actor, token, by.reason, detail),
    )
