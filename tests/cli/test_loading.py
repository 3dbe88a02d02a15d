"""Loading is most of a short command's time, so each loads only what it uses."""

import json
import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from tenure.core.settings import Settings
from tenure.server import app
from tenure.web.access import Resources
from tests.support import ran

NEVER = {"aiokafka", "alembic", "bs4", "feedparser", "jinja2", "mcp", "numpy", "sqlalchemy"}
SERVICE = {"asyncpg", "fastapi", "structlog", "uvicorn", "tenure.server", "tenure.learning"}


async def loaded_by(processes, *args, **env):
    done = await processes.run(*args, PYTHONVERBOSE=1, **env)
    assert done.code == 0, done.err[-2000:]
    return set(re.findall(r"^import '([\w.]+)'", done.err, re.MULTILINE))


@pytest.fixture
def history(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_text(json.dumps(ran("one", "make test")))
    return path


async def test_the_list_of_commands_loads_none_of_them(processes):
    loaded = await loaded_by(processes, "--help")
    assert {name for name in loaded if name.startswith("tenure.cli.")} == {
        "tenure.cli.commands",
        "tenure.cli.overview",
    }


async def test_beside_a_service_a_command_loads_neither_it_nor_other_commands(processes, tenure):
    token = tenure.http.headers["Authorization"].removeprefix("Bearer ")
    env = {"TENURE_URL": tenure.url, "TENURE_TOKEN": token}
    loaded = await loaded_by(processes, "token", "list", "--json", **env)
    assert "tenure.cli.admin.tokens" in loaded
    assert not loaded & {*NEVER, *SERVICE, "rich", "tenure.cli.history", "tenure.cli.patterns"}


async def test_an_import_loads_only_the_features_that_it_asks_for(processes, database_url, history):
    loaded = await loaded_by(processes, "import", history, TENURE_DATABASE_URL=database_url)
    assert "tenure.server.sweep" in loaded
    others = {"tenure.evals", "tenure.knowledge.routes", "tenure.knowledge.upkeep.lint"}
    assert not loaded & {*NEVER, *others, "tenure.server.views", "tenure.server.queue"}


def test_each_path_leads_to_the_doors_that_have_such_paths():
    having = {}
    for door in app.DOORS:
        for route in iter_route_contexts(app._routes_behind([door])):
            having.setdefault(route.path.split("/")[3], set()).add(door)
    assert {word: app.doors_for(f"{app.API}/{word}/any") for word in having} == having


async def test_routes_that_are_loaded_on_demand_answer_alike_and_end_up_in_the_same_order():
    runtime = Resources(None, Settings(), "token")
    whole, lazy = (app.create_app(runtime, on_demand=on_demand) for on_demand in (False, True))

    async def answer(service, method, path):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(service)) as client:
            reply = await client.request(method, f"http://localhost{app.API}/{path}")
        return reply.status_code, reply.headers.get("Allow"), reply.text

    for path in ("tokens", "tokens/", "code/tree", "code", "patterns/1", "sweep/x", "unheard-of"):
        for method in ("GET", "POST", "DELETE"):
            assert await answer(lazy, method, path) == await answer(whole, method, path)
    assert [route.path for route in iter_route_contexts(lazy.routes)] == [
        route.path for route in iter_route_contexts(whole.routes)
    ]
