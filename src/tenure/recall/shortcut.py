"""FastAPI's routing and binding cost more than a list or a recall, so a valid one skips them.

It calls the route's own function under the route's own access rule, and a refusal goes to the same
handlers. Whatever is not plainly valid is left to FastAPI, which says what is wrong with it.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, ExceptionHandler, Message, Receive, Scope, Send

from tenure.recall import list_routes, routes
from tenure.recall.choosing import Question
from tenure.recall.listing import PatternQuery
from tenure.web.access import BEARER, LIST_ACCESS

_RECALL = "/api/v1/recall"
_LISTS = "/patterns", "/api/v1/patterns"
_PROJECTS_LIST = re.compile(r"/projects/(.+)/api/v1/patterns")
_JSON = b"content-type", b"application/json"
# Metrics label a request by its route.
_ROUTES = {
    route.name: route
    for route in (*routes.router.routes, *list_routes.router.routes)
    if isinstance(route, APIRoute)
}


class Shortcut:
    def __init__(self, app: ASGIApp, handlers: Mapping[Any, ExceptionHandler]) -> None:
        self.app = app
        self._recall = ExceptionMiddleware(self._answer_recall, handlers)
        self._list = ExceptionMiddleware(self._answer_list, handlers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        if method == "POST" and path == _RECALL and _JSON in scope["headers"]:
            await self._recall(scope, receive, send)
        elif method == "GET" and (path in _LISTS or _PROJECTS_LIST.fullmatch(path)):
            await self._list(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _answer_recall(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = _ROUTES["post_recall"]
        request, body = Request(scope, receive), b""
        with suppress(ClientDisconnect):
            body = await request.body()
        try:
            question = Question.model_validate_json(body)
        except ValidationError:
            return await self.app(scope, _giving_again(body, receive), send)
        state = scope["app"].state
        caller = await routes.RECALL_ACCESS(state.runtime, await BEARER(request))
        answer = await routes.post_recall(question, request, state.recall, caller)
        response = Response(answer.model_dump_json(), media_type="application/json")
        await response(scope, receive, send)

    async def _answer_list(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        if of_project := _PROJECTS_LIST.fullmatch(scope["path"]):
            given["project"] = of_project[1]
        try:
            query = PatternQuery.model_validate(given)
        except ValidationError:
            return await self.app(scope, receive, send)
        scope["route"] = _ROUTES["list_project_patterns" if of_project else "list_patterns"]
        request, runtime = Request(scope), scope["app"].state.runtime
        caller = await LIST_ACCESS(runtime, await BEARER(request))
        response = await list_routes.list_patterns(query, request, runtime, caller)
        await response(scope, receive, send)


def _giving_again(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
