"""The Postgres, the Kafka broker and the services that the parts measure, all on loopback."""

import os
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property
from uuid import uuid4

from benchmarks.hook import store_patterns
from benchmarks.performance.figures import Meter
from tenure.db import connected
from tenure.db.embedded import EmbeddedPostgres
from tenure.db.migrate import migrate
from tests.releases.released_programs import COMMITS, install
from tests.server.kafka import brokers
from tests.support import PROJECT, TENURE, Client, Processes

_ADMIN_TOKEN = uuid4().hex


@asynccontextmanager
async def rigged(folder, rounds, transcripts=()):
    for name in [name for name in os.environ if name.startswith("TENURE_")]:
        del os.environ[name]
    # An installed program runs from bytecode, and so do the baselines.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(
        TENURE_HOME=str(folder / "home"),
        TENURE_PORT="0",
        TENURE_ADMIN_TOKEN=_ADMIN_TOKEN,
        # Still checked on each request, but out of reach of the one token that sends them all.
        TENURE_RATE_LIMIT=str(10**9),
    )
    with ExitStack() as stack:
        yield Rig(folder, rounds, transcripts, stack)


class Rig:
    def __init__(self, folder, rounds, transcripts, stack):
        self.folder, self.rounds, self.transcripts = folder, rounds, transcripts
        self._stack = stack
        self._postgres = stack.enter_context(EmbeddedPostgres(folder / "postgres"))
        self._postgres_pid = (folder / "postgres/data/postmaster.pid").read_text().split()[0]

    @cached_property
    def kafka_servers(self):
        if brokers.docker_runs():
            return self._stack.enter_context(brokers.in_docker())
        folder = self.folder / f"kafka-{uuid4().hex}"
        folder.mkdir()
        return self._stack.enter_context(brokers.JavaCluster(folder)).servers

    @cached_property
    def _first_release(self):
        return install(COMMITS["0.1.0"], self.folder / "release") / "tenure"

    @asynccontextmanager
    async def first_release(self, patterns):
        """As `service`, and then the URL of its database, which is like one from `database`."""
        name = f"release_{uuid4().hex}"
        async with connected(self._postgres.url()) as conn:
            await conn.execute(f"CREATE DATABASE {name}")
        url, home = self._postgres.url(name), self.folder / name
        async with self.service(url, self._first_release, TENURE_HOME=home) as (pid, admin):
            await store_patterns(url, patterns, (PROJECT, None), index=False)
            yield pid, admin, url

    def meter(self, pid):
        return Meter(pid, self._postgres_pid)

    @asynccontextmanager
    async def database(self, patterns=0):
        """The URL of a new one. Half of its patterns are PROJECT's, and half are global."""
        template, name = f"with_{patterns}", f"copy_{uuid4().hex}"
        async with connected(self._postgres.url()) as conn:
            if not await conn.fetchval("SELECT true FROM pg_database WHERE datname = $1", template):
                await conn.execute(f"CREATE DATABASE {template}")
                await migrate(self._postgres.url(template))
                if patterns:
                    await store_patterns(self._postgres.url(template), patterns, (PROJECT, None))
            await conn.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
            try:
                yield self._postgres.url(name)
            finally:
                await conn.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @asynccontextmanager
    async def service(self, database_url, program=TENURE, **environment):
        """One `tenure serve`, with its timers running: its process id, and an admin's client."""
        processes = Processes()
        try:
            server = await processes.serve(
                program=program, TENURE_DATABASE_URL=database_url, **environment
            )
            admin = Client(server.url, _ADMIN_TOKEN)
            async with admin.http:
                yield server.process.pid, admin
        finally:
            await processes.stop_all()
