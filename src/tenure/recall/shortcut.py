"""FastAPI's routing and binding cost more than the rest of a read, so a valid one skips them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import request_response
from starlette.types import ASGIApp, ExceptionHandler, Receive, Scope, Send

from tenure.recall.list_routes import list_patterns, router
from tenure.recall.listing import PatternQuery
from tenure.web.access import BEARER, LIST_ACCESS

_PATHS = "/patterns", "/api/v1/patterns"
_OF_PROJECT = re.compile(r"/projects/(.+)/api/v1/patterns")
_VALID_QUERY = "tenure.pattern_query"


class Shortcut:
    """Access is checked by the same rule, and a refusal goes to the same handlers."""

    def __init__(self, app: ASGIApp, handlers: Mapping[Any, ExceptionHandler]) -> None:
        self.app = app
        self._shortcut = ExceptionMiddleware(request_response(_answer_valid), handlers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "GET" and (found := _valid_query(scope)):
            scope.update(found)
            return await self._shortcut(scope, receive, send)
        await self.app(scope, receive, send)


def _valid_query(scope: Scope) -> dict[str, object] | None:
    of_project = _OF_PROJECT.fullmatch(scope["path"])
    if of_project or scope["path"] in _PATHS:
        given = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        if of_project:
            given["project"] = of_project[1]
        with suppress(ValidationError):
            query = PatternQuery.model_validate(given)
            return {_VALID_QUERY: query, "route": router.routes[-1 if of_project else 0]}
    return None


async def _answer_valid(request: Request) -> Response:
    runtime = request.app.state.runtime
    caller = await LIST_ACCESS(runtime, await BEARER(request))
    return await list_patterns(request[_VALID_QUERY], request, runtime, caller)
