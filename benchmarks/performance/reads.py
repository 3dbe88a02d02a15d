"""The reads that sit on an agent's turn: the pattern list and recall."""

import asyncio
import random
import sys
import time
from collections import defaultdict
from contextlib import asynccontextmanager, nullcontext
from itertools import count, islice, repeat
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple
from uuid import uuid4

from benchmarks.hook import teach_a_fix
from benchmarks.performance import workload
from benchmarks.performance.figures import Cost, Figure, cpu_seconds, megabytes
from benchmarks.performance.load import load, request
from tenure.db import connected
from tests.hook.agents import ERROR
from tests.hook.agents import PROJECT as PROJECT_WITH_A_FIX
from tests.support import PROJECT, eventually

CONNECTIONS = 16
SECONDS = 1.5
# The stream is about as much as OmniIntelligence can record at all.
OUTCOMES_A_SECOND, OUTCOMES_A_REQUEST = 100, 5

_MOMENTS = {
    "start": {"project": PROJECT},
    "prompt": {"project": PROJECT, "text": "Why do the parcel rates on the invoice differ?"},
    "failure": {"project": PROJECT_WITH_A_FIX, "command": "pytest -q", "output": ERROR},
    "edit": {"project": PROJECT, "path": "src/rates.py"},
    "action": {"project": PROJECT_WITH_A_FIX, "command": "git push && gh pr create"},
}
_FOR_AN_EDIT = "UPDATE learned_patterns SET trigger_key = 'edit:src/rates.py' WHERE id = $1"


async def listing(rig, size):
    async with rig.database(size) as url, rig.service(url) as (pid, admin):
        page = await admin.http.get("/patterns", params={"project": PROJECT})
        ids = [pattern["id"] for pattern in page.json()["patterns"]]
        assert len(ids) == 50
        token = await admin.bearer("agent")
        plain = repeat(request("/patterns"))
        full = repeat(request(f"/api/v1/patterns?project={PROJECT}", token))
        cases = {
            "": (plain, nullcontext, 1 / 2),
            ", a token and a project": (full, nullcontext, 1 / 2),
            ", the same while outcomes stream in": (full, lambda: _stream(admin, ids), 1 / 3),
            ", each address new": (_addresses(token), nullcontext, 0.35 if size <= 5_000 else 0.2),
        }
        runs, bare = defaultdict(list), defaultdict(list)
        async with _constant(rig, page.content) as baseline:
            await _until_quiet(pid)
            async with _stream(admin, ids):  # to warm the connections
                await load(admin.url, _addresses(token).__next__, 1, CONNECTIONS)
            for _ in range(rig.rounds):
                for case, (asked, meanwhile, _) in cases.items():
                    bare[case].append(await _run_bare(rig, baseline, pid))
                    async with meanwhile():
                        runs[case].append(await _run(rig, pid, admin.url, asked))
        for case, (_, _, target) in cases.items():
            cost = _median_cost(runs[case])
            yield Figure(
                f"`GET /patterns`, {size:,} patterns{case}",
                *(cost.rate, *_beside(runs[case], bare[case])),
                at_least=target,
                cpu=cost.cpu,
                megabytes=megabytes(pid),
            )


def _addresses(token):
    """Full pages, and no two alike."""
    chance = random.Random(uuid4().int)
    while True:
        query = f"project={PROJECT}&offset={chance.randrange(2_000)}"
        query += f"&min_confidence={chance.uniform(0, 0.9)}" + chance.choice(
            ["", "&domain=general"]
        )
        yield request(f"/api/v1/patterns?{query}", token)


async def recall(rig, size, moments=tuple(_MOMENTS)):
    """Each request is for a new session, so that it is enrolled and recorded."""
    # The first release was not asked before an action, and that is compared with its quickest.
    old_moments = [moment for moment in moments if moment != "action"]
    runs, old_runs, bare = (defaultdict(list) for _ in range(3))
    async with (
        rig.database(size) as url,
        rig.service(url) as (pid, admin),
        rig.first_release(size) as (old_pid, old_admin, old_url),
    ):
        ours = pid, admin.url, await _prepare(admin, url, moments)
        old = old_pid, old_admin.url, await _prepare(old_admin, old_url, old_moments)
        page = await admin.http.get("/patterns", params={"project": PROJECT})
        async with _constant(rig, page.content) as baseline:
            for _ in range(rig.rounds):
                for moment in moments:
                    bare[moment].append(await _run_bare(rig, baseline, pid, old_pid))
                    await _ask(rig, runs, moment, *ours)
                    if moment in old_moments:
                        await _ask(rig, old_runs, moment, *old)
        memory = megabytes(pid)
    for moment in moments:
        what, cost = (
            f"Recall, `{moment}`, {size:,} patterns",
            _median_cost(runs[moment, CONNECTIONS]),
        )
        yield Figure(
            *(what, cost.rate, *_beside(runs[moment, CONNECTIONS], bare[moment])),
            at_least=0.12,
            cpu=cost.cpu,
            megabytes=memory,
        )
    for what, connections, percent, target in (
        ("p99", CONNECTIONS, 99, 0.1),
        ("one at a time", 1, 50, 0.33),
    ):
        before = {m: _percentile(old_runs[m, connections], percent) for m in old_moments}
        for moment in moments:
            took = _percentile(runs[moment, connections], percent)
            then = before.get(moment, min(before.values()))
            yield Figure(
                f"Recall, `{moment}`, {size:,} patterns, {what}",
                *(f"{took:.1f} ms", took / then, f"{then:.1f} ms in release 0.1.0"),
                at_most=target,
                cpu=_median_cost(runs[moment, 1]).cpu if connections == 1 else "",
            )


async def _prepare(admin, database_url, moments):
    """Gives each moment an answer. Returns an agent's token."""
    await teach_a_fix(admin)
    await admin.add("Run the tests before a commit.", pinned=True)
    async with connected(database_url) as conn:
        await conn.execute(_FOR_AN_EDIT, await admin.add("Change the docs with the rates."))
    for moment in moments:
        assert (await admin.recall(moment, **_MOMENTS[moment]))["patterns"], moment
    token = await admin.bearer("agent")
    # Each connection has its statements to plan.
    await load(admin.url, _questions("prompt", token).__next__, 1, CONNECTIONS)
    return token


async def _ask(rig, runs, moment, pid, url, token):
    for connections, seconds in (1, SECONDS / 3), (CONNECTIONS, SECONDS):
        asking = rig, pid, url, _questions(moment, token)
        runs[moment, connections].append(await _run(*asking, connections, seconds))


async def _run_bare(rig, baseline, *services):
    """Just before each run, since a shared machine's speed changes within seconds."""
    await _until_quiet(*services)
    return await _run(rig, *baseline, repeat(request("/patterns")))


def _beside(runs, bare):
    """The ratio, and the baseline in words."""
    ratio = median(b.cost.wall / run.cost.wall for run, b in zip(runs, bare, strict=True))
    return ratio, f"{_median_cost(bare).rate} constant bytes"


def _median_cost(runs):
    return Cost.median(run.cost for run in runs)


def _percentile(runs, percent):
    """In milliseconds."""
    return 1000 * quantiles([wait for run in runs for wait in run.waits], n=100)[percent - 1]


def _questions(moment, token):
    while True:
        body = {"moment": moment, "session_id": uuid4().hex, **_MOMENTS[moment]}
        yield request("/api/v1/recall", token, body)


class _Run(NamedTuple):
    cost: Cost
    waits: list[float]


async def _run(rig, pid, url, requests, connections=CONNECTIONS, seconds=SECONDS):
    meter = rig.meter(pid)
    waits = await load(url, requests.__next__, seconds, connections)
    return _Run(meter.cost_of(len(waits)), waits)


async def _until_quiet(*pids):
    """A service begins by running every pattern's gates."""

    async def is_quiet():
        before = list(map(cpu_seconds, pids))
        await asyncio.sleep(0.5)
        return all(cpu_seconds(pid) - then < 0.03 for pid, then in zip(pids, before, strict=True))

    await eventually(is_quiet, 120)


@asynccontextmanager
async def _constant(rig, page):
    """The process id and the URL of a server that has only this page."""
    file = rig.folder / "page.json"
    file.write_bytes(page)
    process = await asyncio.create_subprocess_exec(
        sys.executable, Path(__file__).with_name("constant.py"), file, stdout=-1
    )
    try:
        url = (await process.stdout.readline()).decode().split()[-1]
        await load(url, lambda: request("/patterns"), 0.1, 1)
        yield process.pid, url
    finally:
        process.terminate()
        await process.wait()


@asynccontextmanager
async def _stream(admin, pattern_ids):
    """Outcomes for the very patterns that are being read, on time however slow the answers."""
    sessions = workload.outcomes(uuid4().hex, pattern_ids)
    began = time.monotonic()

    async def send_on_time():
        for n in count():
            await asyncio.sleep(
                began + n * OUTCOMES_A_REQUEST / OUTCOMES_A_SECOND - time.monotonic()
            )
            events = [event for pair in islice(sessions, OUTCOMES_A_REQUEST) for event in pair]
            group.create_task(admin.send(*events))

    async with asyncio.TaskGroup() as group:
        sender = group.create_task(send_on_time())
        yield
        sender.cancel()
