"""What Tenure asks of a laptop: an import, an idle service, and the start of a command."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count

from benchmarks.performance import workload
from benchmarks.performance.figures import Cost, Figure, megabytes, megabytes_with_descendants
from tests.support import TENURE, Processes

MEGABYTE = 10**6
# A few months of one person's sessions.
SESSIONS = 200
# Every timer but the slowest has then had several turns.
IDLE_SECONDS = 8

_ONLY_PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open(encoding="utf-8", errors="replace"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""


def seconds_of(*command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


async def importing(rig):
    (many := rig.folder / "many").mkdir()
    for n in range(SESSIONS):
        workload.write_transcript(many / f"{n}.jsonl", f"session-{n}", MEGABYTE)
    yield await _imported(rig, f"{SESSIONS} transcripts of 1 MB", many, rig.rounds)


async def importing_a_gigabyte(rig):
    (one := rig.folder / "one").mkdir()
    workload.write_transcript(one / "long.jsonl", "long", 1000 * MEGABYTE)
    # Long enough to be measured once.
    yield (figure := await _imported(rig, "one transcript of 1 GB", one, 1))
    peak = figure.megabytes
    yield Figure("Memory of that import", f"{peak:.0f} MB", peak, unit="MB", at_most=300)


async def importing_yours(rig):
    for folder in rig.transcripts:
        yield await _imported(rig, f"`{folder.name}`", folder, rig.rounds, at_most=6)


async def _imported(rig, what, folder, rounds, at_most=10):
    parsings, imports = [], []
    for _ in range(rounds):
        parsings.append(seconds_of(sys.executable, "-c", _ONLY_PARSE, folder))
        async with rig.database() as url:
            imports.append(_import(rig, folder, url))
    (events, *_), costs, peaks = zip(*imports, strict=True)
    parsing, cost = statistics.median(parsings), Cost.median(costs)
    return Figure(
        f"Import of {what} ({events:,} events)",
        *(f"{cost.wall * events:.1f} s", cost.wall * events / parsing),
        baseline=f"{parsing:.1f} s only parsing",
        at_most=at_most,
        cpu=cost.cpu,
        megabytes=max(peaks),
    )


def _import(rig, folder, url):
    """No service runs, so the command and its processes read, redact, store and learn."""
    environment = os.environ | {"TENURE_DATABASE_URL": url}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [TENURE, "import", folder, "--json"], stdout=output, env=environment
        )
        meter, peak = rig.meter(process.pid), 0
        for tick in count():
            if not megabytes(process.pid):  # It has ended, and is left unreaped for the meter.
                break
            if tick % 10 == 0:  # Reading it takes some milliseconds from the import.
                peak = max(peak, megabytes_with_descendants(process.pid))
            time.sleep(0.05)
        whole = meter.cost_of(1)
        assert process.wait() == 0
        output.seek(0)
        summary = json.load(output)
    assert summary["accepted"] and not summary["rejected"], summary["rejected"]
    return summary["accepted"], Cost(*(part / summary["accepted"] for part in whole)), peak


async def idle(rig):
    """A first start, which is the largest: it also loads what migrates the database."""
    processes = Processes()
    try:
        pid = (await processes.serve()).process.pid
        await asyncio.sleep(IDLE_SECONDS)
        size = megabytes(pid, "VmRSS")
    finally:
        await processes.stop_all()
    yield Figure(
        "An idle service, besides Postgres", f"{size:.0f} MB", size, unit="MB", at_most=150
    )


async def starting(rig):
    commands = (sys.executable, "-c", "pass"), (TENURE, "--help")
    pairs = [[seconds_of(*command) for command in commands] for _ in range(7 * rig.rounds)]
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    yield Figure(
        "`tenure --help`",
        *(f"{ours * 1000:.0f} ms", ours / bare, f"{bare * 1000:.0f} ms bare interpreter"),
        at_most=10,
    )
