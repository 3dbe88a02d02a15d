"""The first page: what is served, what it has done, and whether the service keeps up."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tenure.api.context import Service
from tenure.api.impact import show_impact
from tenure.console import figures
from tenure.console.pages import Filters, Page, render
from tenure.console.visitors import Reader
from tenure.patterns import Tier
from tenure.serving.sessions import activity
from tenure.text import Project

router = APIRouter(route_class=Page)


class OneProject(Filters):
    project: Project | None = None


@router.get("/")
async def overview(
    query: Annotated[OneProject, Query()], request: Request, service: Service, caller: Reader
) -> Response:
    pool, projects = service.pool, caller.narrow_to(query.project)
    return render(
        request,
        "overview",
        query=query,
        tiers=Tier,
        projects=await figures.projects(pool, caller),
        ladder=await figures.ladder(pool, projects),
        impact=await show_impact(service, caller, query.project),
        flow=await figures.event_flow(pool, projects),
        sources=(await activity(pool, query.project, caller)).sources,
        learning=await figures.learning_backlog(pool, projects),
        # The outbox spans projects.
        outbox=await figures.outbox_backlog(pool) if caller.reaches(None) else None,
        kafka_jobs=request.app.state.kafka_jobs,
    )
