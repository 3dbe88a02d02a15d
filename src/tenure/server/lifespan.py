"""The only wiring: what starts, and in which order it stops."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import structlog
import uvloop

from tenure.core import aliases, home, signals
from tenure.core.errors import TenureError
from tenure.core.home import Address
from tenure.core.settings import Settings
from tenure.db import open_pool
from tenure.db.embedded import EmbeddedPostgres
from tenure.db.migrate import migrate
from tenure.server import http, process, tasks
from tenure.server.app import create_app, mount
from tenure.server.kafka import startup
from tenure.server.projects import merging
from tenure.server.timers import every
from tenure.web.access import Resources

log = structlog.get_logger()

# How soon an embedded Postgres that died is started again.
WATCH_SECONDS = 1


@asynccontextmanager
async def running(
    settings: Settings, *, upgrade: bool = True, brief: bool = False
) -> AsyncIterator[Address]:
    """Start everything that the role asks for. It stops in reverse: HTTP first, Postgres last.

    A `brief` service has no console, and loads only the routes that it is asked for.
    """
    settings.require_model_urls()
    async with AsyncExitStack() as stack:
        # The port comes first, so that a second start fails before it has touched anything.
        listener = stack.enter_context(http.listen(settings.host, settings.port))
        token = _admin_token(settings)
        database_url = settings.database_url or await _embed_postgres(stack, settings)
        await migrate(database_url, backups=settings.backups, upgrade=upgrade)
        pool = await stack.enter_async_context(open_pool(database_url))
        aliases.CURRENT.set(aliases.Aliases())
        await merging.respell(pool, settings)
        await merging.refresh(pool)

        kafka_jobs = await startup.start(stack, pool, settings)
        for task in tasks.TASKS:
            if task.runs_in(settings):
                job = partial(task.run, pool, settings)
                await stack.enter_async_context(every(task.seconds, task.name, job))
        app = create_app(Resources(pool, settings, token), on_demand=brief)
        app.state.kafka_jobs = kafka_jobs
        if not brief and settings.role != "worker":
            # Loading its pages is a fifth of a start.
            from tenure.server import views

            mount(app, views)
        proxies = settings.trusted_proxies
        await stack.enter_async_context(http.serving(app, listener, proxies, brief=brief))
        yield Address(http.url_of(listener), token)


def serve(settings: Settings, on_ready: Callable[[Address], Awaitable[None]]) -> None:
    """Run until a signal says to stop."""

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with running(settings) as address, AsyncExitStack() as stack:
            if settings.role != "worker":
                try:
                    stack.enter_context(home.announced(settings.home, address))
                except OSError as error:
                    log.warning("commands here will need TENURE_URL", cause=error.strerror)
            gc.collect()  # Otherwise the start's garbage would be kept for good.
            process.tune()
            await on_ready(address)
            await stop.wait()

    process.configure_logs()
    uvloop.run(main())


@contextmanager
def borrowed(settings: Settings) -> Iterator[Address]:
    """A service for the length of one command, so that the CLI has one way to do everything."""
    # The command itself says when it is refused.
    process.configure_logs(logging.WARNING)
    # As an API without Kafka it neither joins the group nor touches the outbox's switch.
    private = settings.model_copy(
        update={"role": "api", "host": "127.0.0.1", "port": 0, "kafka_bootstrap_servers": None}
    )
    started: Future[Address] = Future()
    stop = asyncio.Event()

    async def main() -> None:
        # Others may share an external database, and its upgrade would shut older programs out.
        async with running(private, upgrade=not settings.database_url, brief=True) as address:
            process.tune()
            started.set_result(address)
            await stop.wait()

    def end() -> None:
        stop.set()
        if not started.done():
            task.cancel()

    # Signals reach the main thread alone. Raised inside the loop, Ctrl-C would abandon a start
    # half-way and leave Postgres running.
    loop = uvloop.new_event_loop()
    task = loop.create_task(main())
    with signals.unwinding(), ThreadPoolExecutor(max_workers=1) as thread:
        ended: Future[Any] = thread.submit(loop.run_until_complete, task)
        try:
            wait((started, ended), return_when=FIRST_COMPLETED)
            if ended.done():
                ended.result()  # raises why it could not start
            yield started.result()
        except (KeyboardInterrupt, SystemExit):
            process.configure_logs(logging.CRITICAL)  # That its requests are cut off is no news.
            raise
        finally:
            loop.call_soon_threadsafe(end)
            # If a signal breaks this wait, leaving the block waits once more.
            thread.submit(loop.close).result()
    ended.result()


def _admin_token(settings: Settings) -> str:
    """With a database elsewhere, nothing has to be written in the home."""
    try:
        home.prepare(settings.home)
        return settings.admin_token or home.admin_token(settings.home)
    except (OSError, TenureError):
        if not settings.database_url:
            _blame_the_home(settings)
            raise
    if not settings.admin_token:
        log.warning("TENURE_HOME cannot keep an admin token. Set TENURE_ADMIN_TOKEN to have one.")
    return settings.admin_token or home.new_secret()


def _blame_the_home(settings: Settings) -> None:
    if trouble := home.trouble_with(settings.home):
        raise TenureError(
            f"TENURE_HOME ({settings.home}) {trouble}, and the embedded database lives there. "
            "Mend that, choose another folder, or set TENURE_DATABASE_URL."
        ) from None


async def _embed_postgres(stack: AsyncExitStack, settings: Settings) -> str:
    try:
        postgres = stack.enter_context(EmbeddedPostgres(settings.home / "postgres"))
    except (OSError, TenureError):
        _blame_the_home(settings)
        raise
    await stack.enter_async_context(
        every(WATCH_SECONDS, "postgres", lambda: asyncio.to_thread(postgres.ensure_running))
    )
    return postgres.url()
