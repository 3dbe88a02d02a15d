"""Ranking 50 units against 10,000 memories, beside a call of /ready.

    uv run python -m benchmarks.rank [ROUNDS]

Each round calls /ready and ranks 50 units that were never ranked before, once for each layout of
the memories. The exit code is 1 if a layout misses the target.
"""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import httpx

from tenure.db.embedded import EmbeddedPostgres
from tests.support import Client, Processes, event

MEMORIES, UNITS = 10_000, 50
# A ranking's median may be this many times that of /ready.
TARGET = 5
# The project's name, its number of types, and whether the ranked units are of new types.
LAYOUTS = {
    "20 types": ("bench/few", 20, False),
    "1,000 types": ("bench/many", 1_000, False),
    "one type": ("bench/one", 1, False),
    "new types": ("bench/few", 20, True),
}

chance = random.Random(0)
WORDS = ["".join(chance.choices("bcdfghklmnprtvw", k=6)) for _ in range(3_000)]


def unit_of(types, *, new=False):
    kind = WORDS[chance.randrange(types)] + ("-again" if new else "")
    return {"unit_type": f"fix-{kind}", "description": " ".join(chance.sample(WORDS, 6))}


def completed(project, types):
    result = chance.choice(["success"] * 3 + ["failure"])
    return event("unit.completed", project=project, result=result, **unit_of(types))


def backlog(project, types, new):
    units = [
        {"id": uuid4().hex[:12], "score": chance.random(), **unit_of(types, new=new)}
        for _ in range(UNITS)
    ]
    return json.dumps({"project": project, "units": units})


def timed(http, path, body=None):
    began = time.perf_counter()
    response = http.request("POST" if body else "GET", path, content=body)
    took = (time.perf_counter() - began) * 1000
    return took, response.raise_for_status().json()


def measure(http, rounds):
    times, moved = {}, {}
    for _ in range(rounds):
        for name, layout in LAYOUTS.items():
            body = backlog(*layout)
            times.setdefault("/ready", []).append(timed(http, "/ready")[0])
            took, reply = timed(http, "/api/v1/rank", body)
            times.setdefault(name, []).append(took)
            moved.setdefault(name, []).extend(bool(unit["memories"]) for unit in reply["units"])
    return times, moved


def after_news(http, rounds):
    """The first ranking after a unit was recorded, which has to read that memory."""
    project, types, _ = layout = LAYOUTS["20 types"]
    for _ in range(rounds):
        timed(http, "/api/v1/events", json.dumps(completed(project, types)))
        yield timed(http, "/api/v1/rank", backlog(*layout))[0]


def report(http, rounds):
    cold, _ = timed(http, "/api/v1/rank", backlog(*LAYOUTS["20 types"]))
    measure(http, 20)
    times, moved = measure(http, rounds)
    times["after an event"] = list(after_news(http, rounds // 3))
    medians = {name: statistics.median(each) for name, each in times.items()}
    print(f"{'':15} {'median ms':>10} {'p95 ms':>8} {'ratio':>6} {'fastest':>8} {'moved':>6}")
    for name, each in times.items():
        p95, ratio = statistics.quantiles(each, n=20)[-1], medians[name] / medians["/ready"]
        share = f"{statistics.mean(moved[name]):.0%}" if name in moved else ""
        print(
            f"{name:15} {medians[name]:10.2f} {p95:8.2f} {ratio:6.2f} {min(each):8.2f} {share:>6}"
        )
    print(f"A process's first ranking: {cold:.0f} ms")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return all(medians[name] <= TARGET * medians["/ready"] for name in LAYOUTS)


async def main(folder, rounds):
    for name in [name for name in os.environ if name.startswith("TENURE_")]:
        del os.environ[name]
    os.environ.update(TENURE_HOME=str(folder / "home"), TENURE_PORT="0")
    processes, secret = Processes(), uuid4().hex
    with EmbeddedPostgres(folder / "postgres") as postgres:
        try:
            settings = {"TENURE_DATABASE_URL": postgres.url(), "TENURE_ADMIN_TOKEN": secret}
            admin = Client((await processes.serve(**settings)).url, secret)
            async with admin.http:
                for project, types in {layout[:2] for layout in LAYOUTS.values()}:
                    for _ in range(MEMORIES // 1000):
                        await admin.send(*(completed(project, types) for _ in range(1000)))
                # A dispatcher's own token, which costs a look-up that the admin's does not.
                headers = await admin.bearer("pipeline") | {"Content-Type": "application/json"}
            with httpx.Client(
                base_url=admin.url, headers=headers, timeout=120, trust_env=False
            ) as http:
                return report(http, rounds)
        finally:
            await processes.stop_all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = asyncio.run(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 300))
    sys.exit(0 if met else f"A ranking costs more than {TARGET} times a call of /ready.")
