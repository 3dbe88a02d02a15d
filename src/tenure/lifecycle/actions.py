"""The audit of decisions that change no status, and so have no row among the transitions."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.db import Connection
from tenure.lifecycle.standing import Signature


class Action(BaseModel):
    """A decision that changed no status."""

    action: str
    actor: str
    token: str | None = Field(description="The name of the token that it came with.")
    reason: str
    detail: dict[str, Any]
    acted_at: datetime


async def record_action(
    conn: Connection,
    action: str,
    pattern_id: UUID | None,
    by: Signature,
    detail: Mapping[str, object],
) -> None:
    """`detail` takes ids and numbers only: the row can never be erased."""
    await conn.execute(
        """
        INSERT INTO operator_actions (action, pattern_id, actor, token, reason, detail)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        *(action, pattern_id, by.actor, by.token, by.reason, detail),
    )


async def actions_on(conn: Connection, pattern_id: UUID) -> list[Action]:
    query = "SELECT * FROM operator_actions WHERE pattern_id = $1 ORDER BY acted_at"
    return [Action(**row) for row in await conn.fetch(query, pattern_id)]
