"""How tests reach Tenure: over HTTP, as a process, and with SQL as an operator would."""

import asyncio
import json
import os
import re
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from uuid import uuid4

import httpx

from tenure.core.settings import ROLES, ModelSettings, Settings
from tenure.db import open_pool
from tenure.server import lifespan, tasks

PROJECT = "acme/api"
SIGNED = {"actor": "operator", "reason": "testing"}
TENURE = str(Path(sys.executable).with_name("tenure"))

VARIABLES = [
    f"TENURE_{name}{part}".upper()
    for name in Settings.model_fields
    for part in (map("_{}".format, ModelSettings.model_fields) if name in ("llm", *ROLES) else [""])
]

_ticks = count()


def event(kind, *, time=None, id=None, **data):
    """A CloudEvent about PROJECT. Each is a second later than the one made before it."""
    time = time or datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=next(_ticks))
    return {
        "specversion": "1.0",
        "source": "tests",
        "id": id or str(uuid4()),
        "type": f"tenure.{kind}",
        "time": time.isoformat(),
        "data": {"project": PROJECT, **data},
    }


def ran(session, command, exit_code=0, output="", **data):
    return event(
        "command.ran",
        session_id=session,
        command=command,
        exit_code=exit_code,
        output=output,
        **data,
    )


def injected(session, *pattern_ids, **data):
    return event("patterns.injected", session_id=session, pattern_ids=list(pattern_ids), **data)


def ended(session, outcome, **data):
    return event("session.ended", session_id=session, outcome=outcome, **data)


def pipeline(result="success", **data):
    return event("run.completed", run_id=str(uuid4()), result=result, **data)


def sessions_with(pattern_id, outcomes, time=None):
    """One session for each character: + succeeded, - failed, ? was abandoned."""
    events = []
    for mark in outcomes:
        session = str(uuid4())
        outcome = {"+": "success", "-": "failed", "?": "abandoned"}[mark]
        events += [injected(session, pattern_id, time=time), ended(session, outcome, time=time)]
    return events


async def eventually(check, seconds=20):
    """Wait until the async `check` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := await check()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        await asyncio.sleep(0.05)
    return result


def hurry_timer(monkeypatch, name):
    """For services that are started after this."""
    table = [task._replace(seconds=0.05) if task.name == name else task for task in tasks.TASKS]
    monkeypatch.setattr(tasks, "TASKS", table)


class Client:
    """An admin's view of a service. `http` is rooted at /api/v1; `sql` is a database pool."""

    def __init__(self, url, token, sql=None):
        self.url, self.token, self.sql = url, token, sql
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.AsyncClient(
            base_url=f"{url}/api/v1", headers=headers, timeout=60, verify=False, trust_env=False
        )

    async def get(self, path, **params):
        return _json_of(await self.http.get(path, params=params))

    async def post(self, path, body=None):
        headers = {"Content-Type": "application/json"}
        return _json_of(await self.http.post(path, content=json.dumps(body or {}), headers=headers))

    async def send(self, *events):
        receipt = await self.post("/events", list(events))
        assert receipt["rejected"] == []
        return receipt

    async def sweep(self):
        return await self.post("/sweep")

    async def served(self, project=PROJECT, **params):
        return (await self.get("/patterns", project=project, **params))["patterns"]

    async def inventory(self, **params):
        return (await self.get("/inventory", **params))["patterns"]

    async def recall(self, moment, session=None, project=PROJECT, **question):
        body = {"project": project, "moment": moment, "session_id": session, **question}
        return await self.post("/recall", body)

    async def add(self, text, project=PROJECT, **fields):
        """A person's note. Returns its id."""
        return (
            await self.post("/patterns", {"text": text, "project": project, **SIGNED, **fields})
        )["id"]

    async def pattern(self, pattern_id):
        return await self.get(f"/patterns/{pattern_id}")

    async def propose(self, text=None, confidence=0.9, **data):
        """A pipeline's proposal, which bootstraps at the default confidence. Returns its id."""
        pattern_id = str(uuid4())
        proposal = {"text": text or f"Advice {pattern_id}", "confidence": confidence, **data}
        await self.send(event("pattern.proposed", pattern_id=pattern_id, actor="ci", **proposal))
        return pattern_id

    async def decide(self, verb, pattern_id):
        return await self.post(f"/patterns/{pattern_id}/{verb}", SIGNED)

    async def bearer(self, *scopes, projects=None):
        """The headers of a new token."""
        body = {"name": str(uuid4()), "scopes": scopes, "projects": projects}
        return {"Authorization": f"Bearer {(await self.post('/tokens', body))['token']}"}


def _json_of(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json()


@asynccontextmanager
async def started(database_url, **settings):
    defaults = {"database_url": database_url, "role": "api", "demotion_cooldown_hours": 0}
    defaults |= {"holdout_rate": 0}
    async with (
        lifespan.running(Settings(**defaults | settings)) as address,
        open_pool(database_url) as sql,
    ):
        client = Client(address.url, address.token, sql)
        async with client.http:
            yield client


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@dataclass
class Server:
    process: asyncio.subprocess.Process
    url: str
    banner: str
    log: Path

    async def stop(self):
        self.process.terminate()
        return await self.process.wait()


def descendants(pid):
    """On Linux."""
    children = []
    with suppress(FileNotFoundError, ProcessLookupError):  # It, or a thread of it, has just ended.
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, file.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


class Processes:
    """Keyword arguments are environment variables, on top of the test's private TENURE_HOME."""

    def __init__(self, preloaded=None):
        self._preloaded = preloaded
        self._started = []

    async def run(self, *args, program=TENURE, stdin=b"", cwd=None, **env):
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        # A file, since writing to a pipe would race with a program that has already gone.
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            process = await self._spawn(program, args, env, cwd=cwd, stdin=given, **pipes)
        out, err = await asyncio.wait_for(process.communicate(), 180)
        return Finished(process.returncode, out.decode(), err.decode())

    async def serve(self, *args, program=TENURE, **env):
        """Start `tenure serve` and wait until it says that it is ready."""
        log = Path(os.environ["TENURE_HOME"]).with_name(f"serve-{uuid4().hex}.log")
        with log.open("w") as file:
            pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": file}
            process = await self._spawn(program, ("serve", *args), env, cwd=log.parent, **pipes)
        banner = ""
        while not (ready := re.search(r"ready at (\S+)", banner)):
            line = await asyncio.wait_for(process.stdout.readline(), 120)
            assert line, f"the service stopped:\n{banner}\n{log.read_text()}"
            banner += line.decode()
        return Server(process, ready[1], banner, log)

    async def stop_all(self):
        for process in self._started:
            if process.returncode is None:
                process.terminate()
                await process.wait()

    async def _spawn(self, program, args, env, **options):
        environment = os.environ | {name: str(value) for name, value in env.items()}
        forks = program == TENURE and self._preloaded and self._preloaded.suits(environment)
        start = self._preloaded.start if forks else asyncio.create_subprocess_exec
        process = await start(program, *map(str, args), env=environment, **options)
        self._started.append(process)
        return process
