"""The list of served patterns, which some clients read on every turn of their agent."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tenure.core.text import Project
from tenure.recall.listing import PatternPage, PatternQuery
from tenure.web.access import ListReader, Runtime

router = APIRouter(tags=["patterns"])
_Query = Annotated[PatternQuery, Query()]


@router.get("/patterns", include_in_schema=False)
@router.get("/api/v1/patterns", response_model=PatternPage)
async def list_patterns(
    query: _Query, request: Request, runtime: Runtime, caller: ListReader
) -> Response:
    """The served patterns of a project and the global ones: validated first, then by confidence."""
    caller.require_sight_of(query.project)
    page = await request.app.state.list_cache.get(runtime.pool, query, caller.agent_token)
    return Response(page, media_type="application/json")


@router.get("/projects/{base:path}/api/v1/patterns", include_in_schema=False)
async def list_project_patterns(
    base: Project, query: _Query, request: Request, runtime: Runtime, caller: ListReader
) -> Response:
    """For clients that can set only a base URL."""
    return await list_patterns(query.model_copy(update={"project": base}), request, runtime, caller)
