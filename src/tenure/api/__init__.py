"""The HTTP door. Routes own transactions and check access; they hold no rules."""

from importlib.metadata import version

from fastapi import FastAPI

from tenure.api import events, failures, health, patterns, tokens, upkeep
from tenure.api.context import Context
from tenure.api.guard import Guard
from tenure.settings import is_loopback

__all__ = ["Context", "create_app"]


def create_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="Tenure",
        summary="Memory that coding agents have to earn.",
        version=version("tenure"),
        redoc_url=None,
    )
    app.state.context = context
    app.add_middleware(Guard, loopback=is_loopback(context.settings.host))
    failures.install(app)
    app.include_router(health.router)
    if context.settings.role != "worker":
        for router in (patterns.router, events.router, upkeep.router, tokens.router):
            app.include_router(router, prefix="/api/v1")
        app.include_router(patterns.aliases)
    return app
