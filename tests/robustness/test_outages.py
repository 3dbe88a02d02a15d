"""Postgres stopped, frozen or cut off: quick refusals, silent hooks, and nothing to repair."""

import asyncio
import os
import signal
import time
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import asyncpg
import pytest

from tenure import db
from tenure.db import heartbeat
from tenure.db.embedded import EmbeddedPostgres
from tenure.hook import spool
from tests.hook.agents import ClaudeCode, repository
from tests.support import PROJECT, eventually, ran, started

# Far short of a hang, with room for a busy machine. A quiet one takes 5 s to notice a silence.
NOTICED_SECONDS = 20


def postmaster_of(postgres):
    return int((postgres.folder / "data/postmaster.pid").read_text().split()[0])


@asynccontextmanager
async def stopped(postgres, processes):
    os.kill(postmaster_of(postgres), signal.SIGINT)
    await eventually(lambda: asyncio.to_thread(lambda: not postgres._is_alive()))
    yield
    await asyncio.to_thread(postgres.ensure_running)


@asynccontextmanager
async def frozen(postgres, processes):
    pids = [postmaster_of(postgres)]
    try:
        os.kill(pids[0], signal.SIGSTOP)
        pids += map(int, (await processes.run("-P", pids[0], program="pgrep")).out.split())
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


class Network:
    """A link to Postgres that can drop everything. What it has dropped from stays dead."""

    def __init__(self, database_url):
        self._database = urlsplit(database_url)
        self._is_up = True
        self._outages = 0
        self._ends = []

    @asynccontextmanager
    async def open(self):
        server = await asyncio.start_server(self._link, "127.0.0.1", 0)
        port = server.sockets[0].getsockname()[1]
        try:
            yield f"postgresql://tenure@127.0.0.1:{port}{self._database.path}"
        finally:
            server.close()
            for end in self._ends:
                end.close()

    def cut(self):
        self._is_up = False
        self._outages += 1

    def mend(self):
        self._is_up = True

    async def _link(self, from_client, to_client):
        self._ends.append(to_client)
        if self._is_up:
            outages, [folder] = self._outages, parse_qs(self._database.query)["host"]
            from_server, to_server = await asyncio.open_unix_connection(f"{folder}/.s.PGSQL.5432")
            self._ends.append(to_server)
            await asyncio.gather(
                self._carry(from_client, to_server, outages),
                self._carry(from_server, to_client, outages),
            )

    async def _carry(self, reader, writer, outages):
        with suppress(OSError, RuntimeError):
            while (data := await reader.read(65_536)) and outages == self._outages:
                writer.write(data)
        if outages == self._outages:
            writer.close()


async def rides_out(outage, tenure, tmp_path):
    note = await tenure.add("Deploy with make.")
    token = await tenure.bearer("agent", "read")
    agent = ClaudeCode(
        repository(tmp_path / "api"),
        TENURE_URL=tenure.url,
        TENURE_TOKEN=token["Authorization"].removeprefix("Bearer "),
    )

    async def replies():
        """More requests than the pool has connections, so that some wait for one."""
        http, question = tenure.http, {"project": PROJECT, "moment": "start"}
        requests = [
            *(http.get("/patterns", params={"project": PROJECT}) for _ in range(db.POOL_SIZE)),
            *(http.get(path, headers=token) for path in ("/patterns", f"/patterns/{note}")),
            *(http.get(tenure.url + path) for path in ("/health", "/ready")),
            *(http.get(path) for path in ("/export", "/vault")),
            http.post("/recall", json=question),
            http.post("/events", json=ran("s", "make", id="repeated")),
        ]
        return await asyncio.wait_for(asyncio.gather(*requests), NOTICED_SECONDS)

    async def statuses():
        return {reply.status_code for reply in await replies()}

    assert await statuses() == {200}
    async with outage:
        assert await statuses() == {503}
        began = time.monotonic()
        for reply in await replies():
            assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        # Once it is known, nobody waits even for one attempt to connect.
        assert time.monotonic() - began < db.CONNECT_SECONDS
        assert await agent.run("make lint", "error: no rule", 2) == ""
        assert len(spool.waiting(os.environ["TENURE_HOME"])) == 1

    async def recovered():
        return await statuses() == {200}

    async def delivered():
        await agent.stop()
        return not spool.waiting(os.environ["TENURE_HOME"])

    await eventually(recovered)
    await eventually(delivered)
    await tenure.send(*(ran(session, "make test", 0, "3 passed") for session in "ab"))

    async def learned_by_the_timer():
        return any("make test" in each["pattern_signature"] for each in await tenure.served())

    await eventually(learned_by_the_timer)


async def commands_in(url):
    async with db.connected(url) as conn:
        rows = await conn.fetch("SELECT data->>'command' FROM events WHERE data ? 'command'")
    return sorted(command for (command,) in rows)


ONCE_EACH = ["make", "make lint", "make test", "make test"]


@pytest.mark.parametrize("fault", [stopped, frozen])
async def test_without_postgres_requests_get_503_hooks_spool_and_all_recovers(
    fault, tmp_path, processes
):
    with EmbeddedPostgres(tmp_path / "postgres") as postgres:
        async with started(postgres.url(), role="all") as tenure:
            await rides_out(fault(postgres, processes), tenure, tmp_path)
        assert await commands_in(postgres.url()) == ONCE_EACH


async def test_a_network_that_drops_everything_is_an_outage_like_any_other(
    database_url, tmp_path, monkeypatch
):
    # Postgres never hears that we hung up, so only this frees the locks of a cut transaction.
    monkeypatch.setattr(db, "SILENCE_SECONDS", 5)
    network = Network(database_url)

    @asynccontextmanager
    async def outage():
        network.cut()
        yield
        network.mend()

    async with network.open() as url, started(url, role="all") as tenure:
        await rides_out(outage(), tenure, tmp_path)
    assert await commands_in(database_url) == ONCE_EACH


async def test_a_dropped_connection_that_recalls_share_is_replaced(database_url, monkeypatch):
    """As when a firewall forgets the idle ones, and the heartbeat's lives on."""
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 3600)
    monkeypatch.setattr(db, "EXPRESS_SECONDS", 1)
    network = Network(database_url)
    async with network.open() as url, db.open_pool(url) as pool:

        async def backend():
            async with db.express(pool) as conn:
                return await conn.fetchval("SELECT pg_backend_pid()")

        first = await backend()
        network.cut()
        network.mend()
        with pytest.raises(db.OUTAGES):
            await asyncio.wait_for(backend(), NOTICED_SECONDS)
        assert await backend() != first
        pool.terminate()  # To close its other connections in good order would take for ever.


async def test_a_slow_query_or_a_stall_of_our_own_is_no_outage(database_url, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "PATIENCE_SECONDS", 2)
    async with db.open_pool(database_url) as pool:
        asyncio.get_running_loop().call_later(0.3, time.sleep, 2.2)
        assert await pool.fetchval("SELECT 1 FROM pg_sleep(3)") == 1


async def test_a_process_that_goes_silent_loses_its_locks(tenure, database_url, monkeypatch):
    monkeypatch.setattr(db, "SILENCE_SECONDS", 1)
    async with db.open_pool(database_url) as pool:
        with pytest.raises(asyncpg.InterfaceError):
            async with db.transaction(pool) as silent:
                await silent.execute("LOCK events")
                assert (await tenure.send(ran("s", "make")))["accepted"] == 1
