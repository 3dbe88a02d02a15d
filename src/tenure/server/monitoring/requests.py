"""`/metrics`, and the count, log line and correlation id that each request gets."""

import re
import time
from functools import cache
from random import getrandbits

import structlog
from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenure.core import metrics, scopes
from tenure.server.monitoring import gauges
from tenure.web.access import Access, Runtime

log = structlog.get_logger()
router = APIRouter(tags=["health"])

HEADER = b"x-correlation-id"
# A caller's id goes into logs and back out in a header, so only a plain one is taken.
_PLAIN_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


@router.get(
    "/metrics",
    response_class=Response,
    dependencies=[Depends(Access(scopes.Scope.READ, everywhere=True))],
)
async def show_metrics(runtime: Runtime) -> Response:
    """For Prometheus. The figures span projects, so the token must not be limited to any."""
    shared = await gauges.read(runtime.pool)
    text = generate_latest(metrics.REGISTRY) + generate_latest(shared)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Monitor:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = dict(scope["headers"]).get(HEADER, b"").decode("latin-1")
        correlation_id = given if _PLAIN_ID.fullmatch(given) else f"{getrandbits(128):032x}"
        status, began = 500, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (HEADER, correlation_id.encode()),
                ]
            await send(message)

        # Each request is a task of its own, so this ends with it.
        structlog.contextvars.bind_contextvars(correlation_id=correlation_id)
        try:
            await self.app(scope, receive, send_with_id)
        finally:
            _note(scope, status, time.perf_counter() - began)


_responses = cache(metrics.RESPONSES.labels)


def _note(scope: Scope, status: int, seconds: float) -> None:
    """By the route's name. A path, like a query, can hold anything that a stranger types."""
    route = getattr(scope.get("route"), "name", "none")
    _responses(route, status).inc()
    if route == "post_recall" and status == 200:
        metrics.RECALL_SECONDS.observe(seconds)
    if status >= 400:
        say = log.info if status < 500 else log.error
        say("request", route=route, status=status, ms=round(seconds * 1000, 1))
