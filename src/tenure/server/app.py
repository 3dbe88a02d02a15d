"""The HTTP door: every feature's routes, and what stands before them."""

from functools import cache
from importlib.metadata import version
from types import ModuleType

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from tenure.checkup import routes as checkup
from tenure.core import aliases
from tenure.core.settings import is_loopback
from tenure.dispatch import routes as dispatch
from tenure.evals import routes as evals
from tenure.knowledge import routes as knowledge
from tenure.learning import routes as learning
from tenure.onex import routes as onex
from tenure.patterns import routes as patterns
from tenure.recall import list_routes
from tenure.recall import routes as recall
from tenure.recall.listing import PageCache
from tenure.recall.service import RecallService
from tenure.recall.shortcut import Shortcut
from tenure.server import routes as spanning
from tenure.server import sweep
from tenure.server.ingest import routes as events
from tenure.server.ingest.webhooks import routes as webhooks
from tenure.server.mcp import routes as mcp
from tenure.server.monitoring import probes, requests
from tenure.server.projects import routes as projects
from tenure.web import errors, schema_names
from tenure.web import routes as tokens
from tenure.web.access import Resources
from tenure.web.limits import Guard

# Routes are tried in order, so what agents call comes first.
_DOORS = (
    recall,
    events,
    webhooks,
    patterns,
    learning,
    spanning,
    sweep,
    checkup,
    dispatch,
    knowledge,
    evals,
    onex,
    tokens,
    projects,
)


def create_app(runtime: Resources) -> FastAPI:
    # The offline variant serves /docs from its own files, where FastAPI would use a CDN.
    app: FastAPI = FastAPIOffline(
        title="Tenure",
        summary="Memory that coding agents have to earn.",
        version=version("tenure"),
        redoc_url=None,
    )
    app.state.runtime = runtime
    app.state.list_cache = PageCache()
    app.state.recall = RecallService(runtime.pool, runtime.settings)
    if runtime.settings.role != "worker":
        app.add_middleware(Shortcut, handlers=app.exception_handlers)
    app.add_middleware(Guard, loopback=is_loopback(runtime.settings.host))
    app.add_middleware(requests.Monitor)
    app.add_middleware(_with_aliases, aliases.CURRENT.get())
    errors.install(app)
    schema_names.install(app)
    if runtime.settings.role != "worker":
        mount(app, list_routes)
    mount(app, probes)
    mount(app, requests)
    if runtime.settings.role != "worker":
        for door in _DOORS:
            mount(app, door, "/api/v1")
        mount(app, mcp)
    return app


def mount(app: FastAPI, door: ModuleType, prefix: str = "") -> None:
    app.router.routes += _routes_of(door, prefix)


@cache
def _routes_of(door: ModuleType, prefix: str) -> list[BaseRoute]:
    """FastAPI takes a quarter of a second to prepare them all, so a process does that once."""
    router = APIRouter()
    router.include_router(door.router, prefix=prefix)
    return router.routes


def _with_aliases(app: ASGIApp, known: aliases.Aliases) -> ASGIApp:
    """A request's task does not inherit the context in which the service was started."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        aliases.CURRENT.set(known)
        await app(scope, receive, send)

    return handle
