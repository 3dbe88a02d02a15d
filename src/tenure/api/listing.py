"""The list of served patterns, which some clients read on every turn of their agent."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute

from tenure.api.context import BEARER, LIST_ACCESS, Context, ListReader, Service
from tenure.serving.listing import PatternPage, PatternQuery
from tenure.text import Project
from tenure.tokens import Caller

# A few for each project, and with the limit on their length a few megabytes at most.
MAX_KNOWN_URLS = 2_000
MAX_KNOWN_URL_BYTES = 500


class _KnowingUrls(APIRoute):
    """Validating a query costs more than the rest of a cached read, so a URL is validated once.

    Access is still checked on every request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        validate_and_answer = super().get_route_handler()
        queries: dict[bytes, PatternQuery] = {}

        async def handle(request: Request) -> Response:
            url = b"%s?%s" % (request.scope["raw_path"], request.scope["query_string"])
            if query := queries.get(url):
                service = request.app.state.context
                caller = await LIST_ACCESS(service, await BEARER(request))
                return await _answer(query, service, caller)
            response = await validate_and_answer(request)
            if len(queries) >= MAX_KNOWN_URLS:
                queries.clear()
            if len(url) <= MAX_KNOWN_URL_BYTES:
                queries[url] = request.state.query
            return response

        return handle


router = APIRouter(tags=["patterns"], route_class=_KnowingUrls)
_Query = Annotated[PatternQuery, Query()]


@router.get("/patterns", include_in_schema=False)
@router.get("/api/v1/patterns", response_model=PatternPage)
async def list_patterns(
    query: _Query, request: Request, service: Service, caller: ListReader
) -> Response:
    """The served patterns: validated first, then by confidence."""
    request.state.query = query
    return await _answer(query, service, caller)


@router.get("/projects/{base:path}/api/v1/patterns", include_in_schema=False)
async def list_project_patterns(
    base: Project, query: _Query, request: Request, service: Service, caller: ListReader
) -> Response:
    """For clients that can set only a base URL."""
    return await list_patterns(query.model_copy(update={"project": base}), request, service, caller)


async def _answer(query: PatternQuery, service: Context, caller: Caller) -> Response:
    caller.require_sight_of(query.project)
    return Response(await service.pages.get(service.pool, query), media_type="application/json")
