"""The hook's time beside that of a bare interpreter, with 100,000 patterns stored.

    uv run python -m benchmarks.hook [ROUNDS]

Each round runs the baseline and every step once, so that a busy machine slows them alike.
The exit code is 1 if the hook misses its target.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import asyncpg

from tenure.db import open_pool
from tenure.db.embedded import EmbeddedPostgres
from tenure.recall.relevance import index_pending
from tests.hook.agents import ERROR, HOOK, PASSED, PROJECT, repository
from tests.support import Client, Processes, ran

PATTERNS = 100_000
# The agent's project holds a hundredth of them, which is far more than a real one has.
PROJECTS = (PROJECT, *(f"git.example/acme/other-{n}" for n in range(1, 100)))
# Each step's p95 may be this many times the baseline's.
TARGET = 2
BASELINE = [sys.executable, "-c", "import json, socket"]

_WORDS = ["rates", "invoice", "parcel", "cache", "queue", "schema", "deploy", "retry", "export"]
_STORE = """
WITH born AS (
    INSERT INTO learned_patterns (project_scope, pattern_signature, kind, trigger_key, confidence)
    SELECT project, advice, kind, CASE kind WHEN 'fix' THEN md5(advice) END, 0.9
    FROM unnest($1::text[], $2::text[], $3::text[]) given (project, advice, kind) RETURNING id
)
INSERT INTO pattern_lifecycle_transitions (pattern_id, from_status, to_status, transition_trigger)
SELECT id, 'candidate', 'provisional', 'benchmark' FROM born
"""


async def store_patterns(database_url, count=PATTERNS, projects=PROJECTS, index=True):
    """Served patterns, half of them fixes and half notes that share words with the prompt."""
    chance = random.Random(0)
    rows = [
        (
            projects[n % len(projects)],
            f"Mind the {' and '.join(chance.sample(_WORDS, 2))} when you change module_{n}.",
            chance.choice(["fix", "note"]),
        )
        for n in range(count)
    ]
    conn = await asyncpg.connect(database_url)
    async with conn.transaction():
        await conn.execute(_STORE, *zip(*rows, strict=True))
        await conn.execute(
            "UPDATE learned_patterns SET status = 'provisional' WHERE origin = 'suggested'"
        )
    if index:  # In the first release, a trigger has done it.
        async with open_pool(database_url) as pool:
            await index_pending(pool)
    await conn.execute("VACUUM ANALYZE")
    await conn.close()


async def teach_a_fix(admin):
    for session in ("first", "second"):
        await admin.send(
            ran(session, "pytest -q", 2, ERROR, project=PROJECT),
            ran(session, "uv run pytest -q", 0, PASSED, project=PROJECT),
        )
    await admin.sweep()
    check = {"on": {"command": "gh pr create"}, "unless": "--draft"}
    await admin.add("Open pull requests as drafts.", PROJECT, check=check, hold=True)


def steps(repo):
    """One new session's payloads, each with whether advice must come back."""
    session = {"session_id": str(uuid4()), "cwd": str(repo)}

    def call(command):
        return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid4().hex}

    prompt = {"prompt": "Why do the parcel rates on the invoice differ from those in the export?"}
    failure = call("pytest -q") | {"error": f"Exit code 2\n{ERROR}"}
    success = call("uv run pytest -q") | {"tool_response": {"stdout": PASSED}}
    before = {"hook_event_name": "PreToolUse"}
    return {
        "failure": (session | failure | {"hook_event_name": "PostToolUseFailure"}, True),
        "start": (session | {"hook_event_name": "SessionStart"}, True),
        "prompt": (session | prompt | {"hook_event_name": "UserPromptSubmit"}, True),
        "before": (session | call("uv run pytest -q") | before, False),
        "held": (session | call("git push && gh pr create") | before, True),
        "success": (session | success | {"hook_event_name": "PostToolUse"}, False),
    }


def timed(command, env, payload=None):
    began = time.perf_counter()
    done = subprocess.run(
        command, input=json.dumps(payload).encode(), env=env, capture_output=True, check=True
    )
    return (time.perf_counter() - began) * 1000, done.stdout


def measure(repo, env, rounds):
    times = {}
    for _ in range(rounds):
        for name, (payload, advised) in steps(repo).items():
            times.setdefault("baseline", []).append(timed(BASELINE, env)[0])
            took, reply = timed([HOOK, "claude-code"], env, payload)
            assert bool(reply) == advised, f"the {name} step was answered with {reply!r}"
            times.setdefault(name, []).append(took)
    return times


def report(times):
    times["all steps"] = [t for name, each in times.items() if name != "baseline" for t in each]
    p95 = {name: statistics.quantiles(each, n=20)[-1] for name, each in times.items()}
    print(f"{'':10} {'median ms':>10} {'p95 ms':>8} {'p95 ratio':>10}")
    for name, each in times.items():
        ratio = p95[name] / p95["baseline"]
        print(f"{name:10} {statistics.median(each):10.1f} {p95[name]:8.1f} {ratio:10.2f}")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return max(p95.values()) <= TARGET * p95["baseline"]


async def main(folder, rounds):
    for name in [name for name in os.environ if name.startswith("TENURE_")]:
        del os.environ[name]
    # An installed program runs from bytecode, and so does the baseline.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(TENURE_HOME=str(folder / "home"), TENURE_PORT="0", TENURE_HOLDOUT_RATE="0")
    processes, secret = Processes(), uuid4().hex
    with EmbeddedPostgres(folder / "postgres") as postgres:
        try:
            settings = {"TENURE_DATABASE_URL": postgres.url(), "TENURE_ADMIN_TOKEN": secret}
            admin = Client((await processes.serve(**settings)).url, secret)
            async with admin.http:
                await teach_a_fix(admin)
                token = (await admin.bearer("agent"))["Authorization"].removeprefix("Bearer ")
            await store_patterns(postgres.url())
            env = os.environ | {"TENURE_URL": admin.url, "TENURE_TOKEN": token}
            repo = repository(folder / "api")
            measure(repo, env, rounds=10)  # to warm the caches
            return report(measure(repo, env, rounds))
        finally:
            await processes.stop_all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = asyncio.run(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100))
    sys.exit(0 if met else f"The hook's p95 is more than {TARGET} times the baseline's.")
