"""Searching pages and sources."""

from typing import Annotated

from fastapi import APIRouter, Query

from tenure.api.context import AgentOrReader, Service
from tenure.knowledge.index import Kind
from tenure.knowledge.search import Found, Mode, find
from tenure.text import Body, Project

router = APIRouter()


@router.get("/search")
async def search(
    service: Service,
    caller: AgentOrReader,
    q: Annotated[Body, Query(min_length=1)],
    project: Annotated[Project | None, Query(description="Without it, global ones only.")] = None,
    limit: Annotated[int, Query(ge=1, le=50)] = 8,
    kind: Kind | None = None,
    mode: Annotated[Mode, Query(description="auto adds meaning, if that is turned on.")] = "auto",
) -> Found:
    """Published pages and current sources. Any word of the query may match."""
    caller.require_sight_of(project)
    return await find(service.pool, q, project, limit=limit, kind=kind, mode=mode)
