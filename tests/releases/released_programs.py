"""Each release's own programs, installed from its commit, work with today's service.

This needs the repository's history, so pytest runs it only when it is named, as `.ci/run` does.
"""

import json
import os
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest

from tests.hook.agents import repository
from tests.support import Client, eventually

COMMITS = {"0.1.0": "ba19708"}
CHECKOUT = Path(__file__).parents[2]
UV = os.environ.get("UV", "uv")
PROJECT = "git.example/acme/api"
ERROR = "django.db.utils.OperationalError: no such table: shop_order"
CURE = "python manage.py migrate"
HERE = ("--project", PROJECT)
FAILURE = {
    "hook_event_name": "PostToolUseFailure",
    "tool_name": "Bash",
    "tool_use_id": "call",
    "tool_input": {"command": "make test"},
    "error": f"Exit code 2\n{ERROR}",
}
ASK = f"""
from tenure.client import Client
with Client({PROJECT!r}, timeout=60) as memory:
    print(memory.recall("failure", command="make test", output={ERROR!r})["context"])
    memory.record("unit.completed", unit_type="docs", result="success")
assert memory.last_error is None, memory.last_error
"""


def install(commit, venv):
    """Returns the folder of the release's programs."""
    package = f"git+{CHECKOUT.as_uri()}@{commit}"
    adding = ["pip", "install", "--no-compile-bytecode", "--python", venv, package]
    for arguments in (["venv", venv], adding):
        subprocess.run([UV, "--quiet", *arguments], cwd=CHECKOUT, check=True)
    return venv / "bin"


@pytest.fixture(scope="module", params=COMMITS)
def released(request, tmp_path_factory):
    return install(COMMITS[request.param], tmp_path_factory.mktemp("released"))


@pytest.fixture
def old(released, processes, tmp_path, monkeypatch):
    """Runs the release's `tenure`, or another of its programs, and gives what it printed."""
    monkeypatch.setenv("TENURE_HOLDOUT_RATE", "0")
    repo = repository(tmp_path / "api")

    async def old(*arguments, program="tenure", **options):
        done = await processes.run(*arguments, program=released / program, cwd=repo, **options)
        assert done.code == 0, done.err
        return done.out

    return old


@pytest.fixture
async def learned(old, tmp_path):
    """The release fills its data folder. Gives the ids of its patterns."""
    history = (CHECKOUT / "examples/history.jsonl").read_text().replace("example/shop", PROJECT)
    (tmp_path / "history.jsonl").write_text(history)
    (tmp_path / "runbook.md").write_text("The gateway waits 30 seconds for the payment service.")
    await old("import", tmp_path / "history.jsonl")
    await old("knowledge", "add", tmp_path / "runbook.md", *HERE)
    listed = json.loads(await old("patterns", "list", "--json", *HERE))["patterns"]
    assert len(listed) == 2
    return {pattern["id"] for pattern in listed}


async def test_its_data_folder_opens_and_its_programs_work(learned, old, processes, tmp_path):
    async def stored(kind):
        return "1" in await old("sql", "-tc", f"SELECT 1 FROM events WHERE {kind}")

    scopes = ("--scope", "agent", "--scope", "pipeline")
    token = (await old("token", "create", "laptop", *scopes)).strip()
    server = await processes.serve()
    agent = Client(server.url, token)
    async with agent.http:
        assert {pattern["id"] for pattern in await agent.served(PROJECT)} == learned

    assert "30 seconds" in await old("knowledge", "search", "payments", *HERE)
    for pattern in learned:
        await old("patterns", "disable", pattern, "--reason", "testing")
        assert "testing" in await old("patterns", "show", pattern)
        await old("patterns", "enable", pattern, "--reason", "testing")
    await old("patterns", "add", "Keep fixtures small.", "--reason", "testing", *HERE)
    assert "Keep fixtures small." in await old("export", *HERE)
    for command in (["impact", *HERE], ["token", "list"], ["dead-letters", "list"]):
        await old(*command)

    there = {"TENURE_URL": server.url, "TENURE_TOKEN": token}
    assert CURE in await old("-c", ASK, program="python", **there)
    assert await stored("type = 'tenure.unit.completed'")

    async def hook_tells_the_cure():
        failure = FAILURE | {"session_id": str(uuid4()), "cwd": str(tmp_path / "api")}
        given = json.dumps(failure).encode()
        return CURE in await old("claude-code", program="tenure-hook", stdin=given, **there)

    # The hook gives up on a busy machine.
    await eventually(hook_tells_the_cure)
    await eventually(lambda: stored("type = 'tenure.command.ran' AND source = 'claude-code'"))


async def test_its_backup_is_restored(learned, old, processes, tmp_path):
    await old("backup", tmp_path / "old.zip")
    elsewhere = {"TENURE_HOME": tmp_path / "elsewhere"}
    assert (await processes.run("restore", tmp_path / "old.zip", **elsewhere)).code == 0
    listed = await processes.run("patterns", "list", "--json", *HERE, **elsewhere)
    assert {pattern["id"] for pattern in listed.json["patterns"]} == learned
    found = await processes.run("knowledge", "search", "payments", *HERE, **elsewhere)
    assert "30 seconds" in found.out
