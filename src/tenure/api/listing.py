"""The list of served patterns, which some clients read on every turn of their agent."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from tenure.api.context import ListReader, Service
from tenure.serving.listing import PatternPage, PatternQuery
from tenure.text import Project

router = APIRouter(tags=["patterns"])


@router.get("/patterns", include_in_schema=False)
@router.get("/api/v1/patterns", response_model=PatternPage)
async def list_patterns(
    query: Annotated[PatternQuery, Query()], service: Service, caller: ListReader
) -> Response:
    """The served patterns: validated first, then by confidence."""
    caller.require_sight_of(query.project)
    return Response(await service.pages.get(service.pool, query), media_type="application/json")


@router.get("/projects/{base:path}/api/v1/patterns", include_in_schema=False)
async def list_project_patterns(
    base: Project, query: Annotated[PatternQuery, Query()], service: Service, caller: ListReader
) -> Response:
    """For clients that can set only a base URL."""
    return await list_patterns(query.model_copy(update={"project": base}), service, caller)
