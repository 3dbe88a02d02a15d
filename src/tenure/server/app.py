"""The HTTP door: every feature's routes, and what stands before them."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from importlib.metadata import version
from types import ModuleType

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from tenure.core import aliases
from tenure.core.settings import is_loopback
from tenure.recall import list_routes
from tenure.recall.listing import PageCache
from tenure.recall.service import RecallService
from tenure.recall.shortcut import Shortcut
from tenure.server.mcp import routes as mcp
from tenure.server.monitoring import probes, requests
from tenure.web import errors, schema_names
from tenure.web.access import Resources
from tenure.web.limits import Guard

API = "/api/v1"
# Each module of routes, and the words that its paths start with.
# Routes are tried in order, so what agents call comes first.
DOORS = {
    "tenure.recall.routes": "recall check",
    "tenure.server.ingest.routes": "events",
    "tenure.server.ingest.webhooks.routes": "webhooks",
    "tenure.patterns.routes": "inventory pattern-ids patterns decisions switches impact alerts "
    "trials sessions recent activity",
    "tenure.learning.routes": "backtest digests suggestions",
    "tenure.server.routes": "forget export patterns queue dead-letters skipped-messages",
    "tenure.server.sweep": "sweep",
    "tenure.checkup.routes": "checkup instructions code",
    "tenure.dispatch.routes": "rank rankings diagnose",
    "tenure.knowledge.routes": "search documents context code sources readings categories "
    "collectors pages vault compile jobs usage problems upkeep",
    "tenure.evals.routes": "evals",
    "tenure.onex.routes": "imports",
    "tenure.web.routes": "tokens",
    "tenure.server.projects.routes": "projects",
}


def create_app(runtime: Resources, *, on_demand: bool = False) -> FastAPI:
    """`on_demand` loads a feature's routes at the first request for one, which has to wait."""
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
        if on_demand:
            app.add_middleware(_opening_doors, app.router, len(app.routes))
        else:
            app.router.routes += _routes_behind(DOORS)
        mount(app, mcp)
    return app


def mount(app: FastAPI, door: ModuleType) -> None:
    app.router.routes += _routes_of(door, "")


def _routes_behind(doors: Collection[str]) -> list[BaseRoute]:
    return [r for door in DOORS if door in doors for r in _routes_of(import_module(door), API)]


def doors_for(path: str) -> set[str]:
    """All of them for a path that is new to the table, which therefore only saves time."""
    word = path.removeprefix(f"{API}/").partition("/")[0]
    return {door for door, words in DOORS.items() if word in words.split()} or set(DOORS)


def _opening_doors(app: ASGIApp, router: APIRouter, place: int) -> ASGIApp:
    """The routes go in at that place, in the order that they would have had from the start."""
    before, after = router.routes[:place], router.routes[place:]
    opened: set[str] = set()

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not (needed := doors_for(scope["path"])) <= opened:
            router.routes = [*before, *_routes_behind(opened | needed), *after]
            opened.update(needed)
        await app(scope, receive, send)

    return handle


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
