"""Recorded calls are scored against a reference flow."""

import json

import pytest

from tests.evals.test_retrieval import HERE, scored

STEPS = [
    {
        "tool": "search_knowledge",
        "command": "tenure knowledge search",
        "arguments": {"query": "timeout"},
    },
    {"tool": "get_knowledge", "command": "tenure knowledge get", "arguments": {"name": "gateway"}},
]
FLOW = {"steps": STEPS, "forbidden": [{"command": "tenure forget"}]}
SEARCH = {"tool": "search_knowledge", "arguments": {"query": "Gateway timeout?"}, "ok": True}
GET = {"tool": "get_knowledge", "arguments": {"name": "gateway"}, "ok": True}


def typed(command, ok=True):
    return {"command": command, "ok": ok}


def lines(path, *records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


async def test_only_calls_that_succeeded_in_order_do_a_flow(tenure):
    both = "cd x && uv run tenure knowledge search 'the timeout' && tenure knowledge get gateway"
    recorded = {
        "": [SEARCH | {"seconds": 1, "tokens": 5}, GET | {"seconds": 2}],
        " ": [typed("ls"), typed(both)],
        "  ": [SEARCH, GET | {"ok": False}, GET, typed("tenure --help")],
        "Step 2 (get_knowledge) failed": [SEARCH, GET | {"ok": False}],
        "exit code was hidden": [SEARCH, typed("tenure knowledge get gateway || true")],
        "was not done after": [GET, SEARCH],
        "had wrong arguments": [SEARCH, GET | {"arguments": {"name": "gateways"}}],
        "was never called": [SEARCH, typed("echo tenure knowledge get gateway")],
        "never called.": [SEARCH, typed("tenure knowledge get gateway --help")],
        "forbidden": [SEARCH, GET, typed("tenure forget --project x", ok=False)],
        "no recording": [],
    }
    flows = [{"scenario": n, **FLOW} for n in range(len(recorded))]
    calls = [{"scenario": n, **c} for n, made in enumerate(recorded.values()) for c in made]
    found = await scored(tenure, "tools", flows=flows, calls=calls)
    for remark, item in zip(map(str.strip, recorded), found["items"], strict=True):
        assert remark in item["remark"] and item["scores"]["done"] == (not remark), remark

    direct, by_shell, wasteful, *_ = (item["scores"] for item in found["items"])
    best = {"done": 1, "efficiency": 1, "arguments": 1, "calls": 2, "fewest": 2}
    best |= {"failed": 0, "repeated": 0}
    assert (direct, by_shell) == (best | {"seconds": 3}, best)
    assert wasteful == best | {"efficiency": 2 / 4, "calls": 4, "failed": 1, "repeated": 1}
    assert found["items"][6]["scores"]["arguments"] == 1 / 2
    assert found["scores"]["efficiency"]["mean"] == pytest.approx(2.5 / 11)
    assert "Gateway timeout" not in await tenure.sql.fetchval("SELECT r::text FROM eval_runs r")

    for call, why in [({"scenario": 0, "tool": "t"}, "ok"), (GET | {"scenario": "x"}, "no flow")]:
        refused = await tenure.http.post("/evals/tools", json={"flows": flows, "calls": [call]})
        assert refused.status_code == 422 and why in refused.text


async def test_calls_are_read_from_lists_and_from_both_agents_transcripts(run, tmp_path):
    def claude(kind, **block):
        about = {"sessionId": "s", "timestamp": "2026-03-01T10:00:00Z", "uuid": "u", "cwd": "/x"}
        return {"type": kind, **about, "message": {"content": [block]}}

    def used(id, name, arguments, **result):
        call = claude("assistant", type="tool_use", id=id, name=name, input=arguments)
        return call, claude("user", type="tool_result", tool_use_id=id, content="", **result)

    def codex(kind="event_msg", **payload):
        return {"type": kind, "timestamp": "2026-03-01T10:00:00Z", "payload": payload}

    def ended(id, call, result):
        asked = {"server": "tenure", **call}
        return codex(type="mcp_tool_call_end", call_id=id, invocation=asked, result=result)

    item = {"type": "McpToolCall", "id": "4", "server": "tenure", **GET, "result": {"content": []}}
    recordings = {
        "claude": [
            *used("1", "mcp__tenure__search_knowledge", SEARCH["arguments"], is_error=True),
            *used("2", "mcp__other__search_knowledge", SEARCH["arguments"]),
            *used("3", "mcp__tenure__search_knowledge", SEARCH["arguments"]),
            *used("4", "Bash", {"command": "tenure knowledge get gateway"}),
        ],
        "cut": [
            *used("1", "Bash", {"command": "tenure knowledge search timeout"}),
            used("2", "mcp__tenure__get_knowledge", GET["arguments"])[0],
        ],
        "codex": [
            codex("session_meta", id="s", cwd="/x"),
            ended("1", SEARCH, {"Err": "timed out"}),
            ended("2", SEARCH, {"Ok": {"isError": True}}),
            ended("3", SEARCH, {"Ok": {"content": []}}),
            codex(type="item_completed", item=item | {"status": "completed"}),
        ],
        "listed": [SEARCH, typed("tenure knowledge get gateway") | {"exit_code": 1}],
        "quiet": used("1", "Bash", {"command": "ls"}),
    }
    flows = [{"scenario": name, **FLOW} for name in recordings]
    flows[-1]["steps"] = []
    paths = [lines(tmp_path / f"{name}.jsonl", *each) for name, each in recordings.items()]
    found = (await run("tools", lines(tmp_path / "flows", *flows), *paths, *HERE, "--json")).json
    assert {
        item["id"]: [item["scores"][name] for name in ("done", "calls", "failed")]
        for item in found["items"]
    } == {
        "claude": [1, 3, 1],
        "cut": [0, 2, 1],
        "codex": [1, 4, 2],
        "listed": [0, 2, 1],
        "quiet": [1, 0, 0],
    }
    assert "listed: Step 2 (get_knowledge) failed" in (await run("run", found["id"])).out
