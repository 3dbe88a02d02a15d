"""The official client lists and calls every tool, over both transports."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tenure.server.mcp.tools import MAX_READ
from tests.knowledge.sources.library import add, publish
from tests.support import PROJECT, TENURE


@asynccontextmanager
async def over_http(tenure, headers):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{tenure.url}/mcp", http_client=http)) as client,
    ):
        yield client


def over_stdio(tenure, headers):
    env = {"TENURE_URL": tenure.url, "TENURE_TOKEN": headers["Authorization"].split()[1]}
    return Client(StdioServerParameters(command=TENURE, args=["mcp"], env=dict(os.environ) | env))


async def test_ctrl_c_ends_it_although_its_input_is_open():
    pipe = asyncio.subprocess.PIPE
    command = await asyncio.create_subprocess_exec(TENURE, "mcp", stdin=pipe, stdout=pipe)
    try:
        command.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert await command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(command.wait(), 20) == -signal.SIGINT
    finally:
        command.stdin.close()


@pytest.mark.parametrize("transport", [over_http, over_stdio])
async def test_an_agent_uses_every_tool_within_its_project(tenure, transport):
    note, held_back = await tenure.add("Money is in cents."), await tenure.propose(confidence=0.1)
    theirs = await tenure.add("Money is in pounds.", project="client/api")
    await add(tenure, "ledger #1 & co.md", "Refunds reverse a charge. " + "x" * MAX_READ)
    await publish(tenure, "refunds", "Refunds", "A refund takes some days to arrive. " * 3)
    source = {"name": "ledger #1 & co.md", "project": PROJECT}
    question = {"moment": "prompt", "text": "money", "session_id": "s"}
    complaint = {"reason": "It is in mills now."}

    async with transport(
        tenure, await tenure.bearer("agent", "read", projects=[PROJECT])
    ) as client:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        recalled = await client.call_tool("recall", {**question, "project": PROJECT})
        explained = await client.call_tool("explain_pattern", {"pattern_id": note[:8]})
        unserved = await client.call_tool("explain_pattern", {"pattern_id": held_back})
        reported = await client.call_tool(
            "report_pattern", {"pattern_id": f"[{note[:8]}]", **complaint}
        )
        unseen = await client.call_tool("explain_pattern", {"pattern_id": theirs[:8]})
        hits = await client.call_tool("search_knowledge", {"query": "refund", "project": PROJECT})
        page, start, rest = [
            (await client.call_tool("get_knowledge", source | more)).structured_content
            for more in ({"name": "refunds"}, {}, {"offset": MAX_READ})
        ]
        refused = [
            await client.call_tool("search_knowledge", {"query": "x", "project": "client/api"}),
            await client.call_tool("get_knowledge", source | {"project": "client/api"}),
            await client.call_tool("recall", {**question, "project": "client/api"}),
            await client.call_tool("explain_pattern", {"pattern_id": theirs}),
            await client.call_tool("report_pattern", {"pattern_id": theirs, **complaint}),
        ]

    assert all(hints.read_only_hint or hints.destructive_hint is False for hints in tools.values())
    assert "No pattern has an id" in unseen.content[0].text
    assert f"[{note[:8]}]" in recalled.structured_content["context"]
    assert set(tools) == {
        "recall",
        "explain_pattern",
        "report_pattern",
        "search_knowledge",
        "get_knowledge",
        "report_knowledge",
        *("read_sessions", "backtest_check", "suggest_lesson", "search_code"),
    }
    assert recalled.structured_content["pattern_ids"] == [note]
    assert "Money is in cents." in recalled.structured_content["context"]
    assert "Made provisional by operator" in explained.structured_content["why"]
    assert unserved.structured_content["advice"] is None
    assert not reported.is_error
    unreviewed = {hit["name"]: hit["unreviewed"] for hit in hits.structured_content["hits"]}
    assert unreviewed == {"refunds": False, "refunds.md": True, source["name"]: True}
    assert (page["kind"], "Approved by operator" in page["standing"]) == ("page", True)
    assert start["standing"].startswith("An unreviewed source")
    assert (start["next_offset"], rest["text"], rest["next_offset"]) == (MAX_READ, "x" * 26, None)
    assert all(r.is_error and f"limited to {PROJECT}" in r.content[0].text for r in refused)

    await tenure.sweep()
    row = await tenure.pattern(note)
    assert (row["served"], row["injection_count_rolling_20"]) == (True, 1)
    assert row["queued_for"] == "An agent reported it as wrong: It is in mills now."
    assert (await tenure.decide("approve", note))["queued_for"] is None
