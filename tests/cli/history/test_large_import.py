"""A history that is large enough to be read and mined on every core."""

import asyncio
import gc
import json
import os
import random
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path

import pytest

from tenure.cli.connection import api_at
from tenure.cli.history import batching, one_file, transcript_files
from tenure.cli.history.reader_process import MIN_BYTES_TO_SPREAD
from tenure.cli.history.transcript_files import Reading, find_files, read_files
from tenure.core import cores
from tenure.core.errors import TenureError
from tenure.core.home import Address
from tenure.db import connected
from tenure.db.embedded import EmbeddedPostgres
from tenure.db.migrate import migrate
from tenure.learning import backlog, progress
from tests.cli.history.test_formats import fenced, mini
from tests.support import TENURE, descendants, event, eventually, ran
from tests.transcripts import ClaudeCode, Codex

SESSIONS = 30
STORED = {
    "events": "SELECT key, project, data FROM events ORDER BY session_id, occurred_at, arrival",
    "sessions": "SELECT session_id, project, cwd, events_seen, events_learned FROM sessions",
    "sightings": "SELECT session_id, trigger_key, response FROM sightings",
    "patterns": "SELECT pattern_signature, status, recurrence_count FROM learned_patterns",
}


def write_history(folder, commands=3, padding=0):
    """Its folders are gone, and only one transcript says which repository they held."""
    for n in range(SESSIONS):
        session = ClaudeCode(f"day-{n}", "/gone/shop")
        session.add("summary", summary="x" * padding)
        session.run("pytest", "ModuleNotFoundError: No module named 'shop'", 1)
        session.run("uv run pytest", "12 passed in 0.31s")
        for step in range(commands):
            session.run(f"ls src/{step}", "rates.py")
        session.say("Thanks")
        session.save(folder / f"{n}.jsonl")
    last = Codex("last", "/gone/shop", git={"repository_url": "git@github.com:acme/shop.git"})
    last.say("Run the tests")
    last.save(folder / "last.jsonl")
    (folder / "broken.jsonl.zst").write_bytes(b"not packed")
    for name in ("undated.json", "undated too.json"):
        (folder / name).write_text(json.dumps(mini(*fenced("make"), task=name)))
    return folder


@pytest.fixture
def large(tmp_path):
    commands, padding = backlog.MIN_EVENTS // SESSIONS, MIN_BYTES_TO_SPREAD // SESSIONS
    return write_history(tmp_path / "history", commands, padding)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


needs_linux = pytest.mark.skipif(not shutil.which("taskset"), reason="needs Linux")


@needs_linux
async def test_every_core_gives_what_one_core_gives(processes, databases, large):
    found = []
    one_core = ("-c", min(os.sched_getaffinity(0)), TENURE)
    for program, opening in ("taskset", one_core), (TENURE, ()):
        _, url = await databases.create()
        arguments = *opening, "import", large, "--json"
        summary = (await processes.run(*arguments, program=program, TENURE_DATABASE_URL=url)).json
        assert summary.pop("learned")[0]["served"] > 0
        async with connected(url) as conn:
            rows = {name: list(map(str, await conn.fetch(sql))) for name, sql in STORED.items()}
        found.append((summary, rows["events"], *map(sorted, rows.values())))
    assert found[0] == found[1]
    assert summary["projects"]["github.com/acme/shop"] > backlog.MIN_EVENTS


async def test_a_backlog_is_mined_elsewhere_and_here_if_that_fails(tenure, monkeypatch):
    monkeypatch.setattr(backlog, "MIN_EVENTS", 4)
    monkeypatch.setattr(cores, "count", lambda: 2)
    here, mine = [], progress.mine
    monkeypatch.setattr(progress, "mine", lambda conn, id: here.append(id) or mine(conn, id))

    async def learn(project):
        await tenure.send(*(ran(f"{project}{n}", "make test", project=project) for n in range(4)))
        await tenure.sweep()
        return [pattern["recurrence_count"] for pattern in await tenure.served(project)]

    assert (await learn("a"), here) == ([4], [])
    monkeypatch.setattr(backlog, "mine_whole", int)
    assert (await learn("b"), len(here)) == ([4], 4)


@needs_linux
async def test_a_killed_import_leaves_no_process_behind(large):
    """It is sent to a service that never answers, so its readers are still waiting."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        command = await asyncio.create_subprocess_exec(
            TENURE, "import", large, env=os.environ | {"TENURE_URL": url}
        )

        async def readers():
            found = descendants(command.pid)
            return found if len(found) > cores.count() * (cores.count() > 1) else []

        try:
            started = await eventually(readers, 60)
        finally:
            command.kill()
            await command.wait()

    async def have_ended():
        return not any(map(is_alive, started))

    await eventually(have_ended)


@needs_linux
@pytest.mark.parametrize(
    ("number", "table"),
    [(signal.SIGINT, "sightings"), (signal.SIGTERM, "events"), (signal.SIGHUP, "sightings")],
)
async def test_an_import_that_is_stopped_while_it_waits_ends_quietly_with_its_postgres(
    tmp_path, number, table
):
    home, history = tmp_path / "own", write_history(tmp_path / "history")
    environment = {k: v for k, v in os.environ.items() if k != "TENURE_DATABASE_URL"}
    with EmbeddedPostgres(home / "postgres") as postgres:
        await migrate(postgres.url())
        async with connected(postgres.url()) as conn:
            await conn.execute(
                f"""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
                       AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
                   CREATE TRIGGER slow BEFORE INSERT ON {table} EXECUTE FUNCTION stall()"""
            )
    command = await asyncio.create_subprocess_exec(
        *("env", "--default-signal", TENURE, "import", history),
        env=environment | {"TENURE_HOME": str(home)},
        stderr=asyncio.subprocess.PIPE,
    )

    async def is_waiting():
        with suppress(TenureError, OSError):
            async with connected(postgres.url()) as conn:
                return await conn.fetch("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    try:
        await eventually(is_waiting, 60)
    finally:
        command.send_signal(number)
    _, said = await asyncio.wait_for(command.communicate(), 30)
    assert (command.returncode, said) == (128 + number, b"")
    assert not (home / "postgres/data/postmaster.pid").exists()


async def test_a_running_service_starts_processes_that_share_nothing_with_it(monkeypatch):
    """A fork would pass the signal that ends it on to the service."""
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    assert cores.starter().get_start_method() == "spawn"


@pytest.mark.parametrize("project", [None, "acme/given"])
@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize(("kept", "held"), [(0, 10**6), (5_000, 10**6), (10**6, 1_000)])
def test_what_cannot_be_kept_is_read_again_alike(
    tmp_path, monkeypatch, project, threads, kept, held
):
    folder = write_history(tmp_path)

    def read(pool=None):
        reading = Reading()
        files = find_files([folder], reading)
        events = list(read_files(files, project, reading, lambda _: None, pool=pool))
        return events, reading.survey.places, {**vars(reading), "survey": None}

    expected = read()
    assert {place.project for place in expected[1].values()} == {"github.com/acme/shop"}
    monkeypatch.setattr(transcript_files, "MAX_KEPT_BYTES", kept)
    monkeypatch.setattr(one_file, "MAX_HELD_BYTES", held)
    with ThreadPoolExecutor(2) if threads else nullcontext() as pool:
        assert read(pool) == expected


def test_parcels_hold_every_event_in_order_and_name_what_they_share(monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_EVENTS", 10)
    chance = random.Random(0)
    sessions = [f"s{n}" for n in range(40) for _ in range(chance.choice([1, 4, 25]))]
    events = [ran(session, "ls \ud83d") for session in sessions]
    events.append({**events[0], "data": {**events[0]["data"], "session_id": "resumed"}})
    parcels = list(batching.parcels(events))
    batches = [json.loads(parcel.body) for parcel in parcels]
    assert [event for batch in batches for event in batch] == events
    assert all(5 <= len(batch) <= 10 for batch in batches[:-1])
    assert parcels[0].subjects & parcels[-1].subjects
    for n, (before, after) in enumerate(pairwise(batches)):
        goes_on = before[-1]["data"]["session_id"] == after[0]["data"]["session_id"]
        assert bool(parcels[n].subjects & parcels[n + 1].subjects) == goes_on
        assert len(before) == 10 or not goes_on


async def test_a_batch_that_was_sent_is_freed_without_a_search_for_cycles(tenure):
    token = (await tenure.bearer("agent"))["Authorization"].removeprefix("Bearer ")
    [(body, _)] = batching.parcels([ran("s", "ls")])
    before = sys.getrefcount(body)

    def send():
        with api_at(Address(tenure.url, token)) as api:
            return api.post("/events", body)["accepted"]

    gc.disable()
    try:
        assert await asyncio.to_thread(send) == 1
        assert sys.getrefcount(body) == before
    finally:
        gc.enable()


@pytest.mark.parametrize("together", [False, True])
async def test_a_sessions_folder_does_not_depend_on_how_its_events_were_batched(tenure, together):
    events = ran("s", "ls", cwd="/work/api"), event("prompt.submitted", session_id="s", text="Hi")
    for batch in [events] if together else zip(events):
        await tenure.send(*batch)
    assert await tenure.sql.fetchval("SELECT cwd FROM sessions") == "/work/api"
