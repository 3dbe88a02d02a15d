"""The reads that sit on an agent's turn: the pattern list and recall."""

import asyncio
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from itertools import count, cycle, islice
from pathlib import Path
from uuid import uuid4

from benchmarks.hook import teach_a_fix
from benchmarks.performance import workload
from benchmarks.performance.figures import Cost, Figure, cpu_seconds, megabytes
from benchmarks.performance.load import load, request
from tenure.db import POOL_SIZE
from tests.hook.agents import ERROR
from tests.hook.agents import PROJECT as PROJECT_WITH_A_FIX
from tests.support import PROJECT, eventually

CONNECTIONS = 16
SECONDS = 2
# The stream is about as much as OmniIntelligence can record at all.
OUTCOMES_A_SECOND, OUTCOMES_A_REQUEST = 100, 5

_MOMENTS = {
    "start": {"project": PROJECT},
    "prompt": {"project": PROJECT, "text": "Why do the parcel rates on the invoice differ?"},
    "failure": {"project": PROJECT_WITH_A_FIX, "command": "pytest -q", "output": ERROR},
}


async def listing(rig):
    for size in (5_000, 100_000):
        async with rig.database(size) as url, rig.service(url) as (pid, admin):
            page = await admin.http.get("/patterns", params={"project": PROJECT})
            ids = [pattern["id"] for pattern in page.json()["patterns"]]
            assert len(ids) == 50
            plain = request("/patterns")
            full = request(f"/api/v1/patterns?project={PROJECT}", await admin.bearer("agent"))
            cases = {
                "": (plain, nullcontext, 1 / 2),
                ", a token and a project": (full, nullcontext, 1 / 2),
                ", the same while outcomes stream in": (full, lambda: _stream(admin, ids), 1 / 3),  # noqa: B023
            }
            costs = defaultdict(list)
            async with _constant(rig, page.content) as baseline:
                await _until_quiet(pid)
                async with _stream(admin, ids):  # to warm the connections
                    await load(admin.url, cycle([plain, full]).__next__, 1, CONNECTIONS)
                for _ in range(rig.rounds):
                    costs["baseline"].append(await _cost(rig, *baseline, [plain]))
                    for case, (asked, meanwhile, _) in cases.items():
                        async with meanwhile():
                            costs[case].append(await _cost(rig, pid, admin.url, [asked]))
            bare = Cost.median(costs["baseline"])
            for case, (_, _, target) in cases.items():
                cost = Cost.median(costs[case])
                yield Figure(
                    f"`GET /patterns`, {size:,} patterns{case}",
                    *(cost.rate, bare.wall / cost.wall, f"{bare.rate} constant bytes"),
                    at_least=target,
                    cpu=cost.cpu,
                    megabytes=megabytes(pid),
                )


async def recall(rig):
    """One request at a time, each for a new session, so that it is enrolled and recorded."""
    services, costs = {}, defaultdict(list)
    async with AsyncExitStack() as stack:
        for size in (10_000, 100_000):
            url = await stack.enter_async_context(rig.database(size))
            pid, admin = await stack.enter_async_context(rig.service(url))
            await teach_a_fix(admin)
            await admin.add("Run the tests before a commit.", pinned=True)
            for moment, question in _MOMENTS.items():
                assert (await admin.recall(moment, **question))["patterns"], moment
            services[size] = pid, admin.url, await admin.bearer("agent")
            await _until_quiet(pid)
            # Each connection has its statements to plan.
            await load(admin.url, _questions("prompt", services[size][2]).__next__, 1, POOL_SIZE)
        for moment in list(_MOMENTS) * rig.rounds:
            for size, (pid, url, token) in services.items():
                questions = _questions(moment, token)
                costs[moment, size].append(await _cost(rig, pid, url, questions, 1, SECONDS / 2))
        for moment in _MOMENTS:
            small, large = (Cost.median(costs[moment, size]) for size in services)
            yield Figure(
                f"Recall at a {moment}, 100,000 patterns",
                *(f"{large.wall * 1000:.1f} ms", large.wall / small.wall),
                baseline=f"{small.wall * 1000:.1f} ms with 10,000",
                at_most=2,
                cpu=large.cpu,
                megabytes=megabytes(services[100_000][0]),
            )


def _questions(moment, token):
    while True:
        body = {"moment": moment, "session_id": uuid4().hex, **_MOMENTS[moment]}
        yield request("/api/v1/recall", token, body)


async def _cost(rig, pid, url, requests, connections=CONNECTIONS, seconds=SECONDS):
    meter = rig.meter(pid)
    return meter.cost_of(await load(url, cycle(requests).__next__, seconds, connections))


async def _until_quiet(pid):
    """A service begins by running every pattern's gates."""

    async def is_quiet():
        before = cpu_seconds(pid)
        await asyncio.sleep(0.5)
        return cpu_seconds(pid) - before < 0.03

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
