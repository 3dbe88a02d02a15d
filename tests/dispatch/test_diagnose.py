"""A verdict comes back as it was, with what is known about its failure."""

import asyncio
import json
import random

from tenure.dispatch import failures
from tests.dispatch.work import boosts, done, failed, memory_of, unit
from tests.learning.mined import ran
from tests.learning.stories import daily, learn
from tests.support import PROJECT, SIGNED

TOO_LONG = "src/{}.py:{}: E501 line too long ({} > 100)".format
NO_MODULE = "ERROR tests/test_a.py\nE   ModuleNotFoundError: No module named 'parcel'\n1 error"
JSON = {"Content-Type": "application/json"}


async def test_it_says_how_often_and_when_that_gate_failed_in_a_like_way(tenure):
    events = [failed("lint", TOO_LONG(f"m{day}", day, 101 + day), day) for day in (4, 0, 2)]
    await tenure.send(
        *(*events, events[0]),
        failed("lint", "W505 doc line too long in src/a.py:1"),
        failed("lint", "the configuration cannot be read"),
        failed("style", TOO_LONG("a", 1, 101)),
        failed("lint", TOO_LONG("a", 1, 101), project="client/api"),
    )
    same, alike = await memory_of(tenure, "lint", TOO_LONG("new", 9, 140))
    assert (same["count"], same["similarity"], same["message"]) == (3, 1, TOO_LONG("m4", 4, 105))
    assert (same["first_at"][:10], same["last_at"][:10]) == ("2026-01-01", "2026-01-05")
    assert alike["count"] == 1 and 0.5 <= alike["similarity"] < 1
    assert await memory_of(tenure, "lint", "out of disk space") == []
    assert await memory_of(tenure, "lint", TOO_LONG("a", 1, 101), passed=True) == []


async def test_no_field_of_a_verdict_ever_changes(tenure):
    await tenure.send(failed("lint", "too long"))
    chance = random.Random(0)
    odd = [None, True, 0.1, 10**30, "", " \0\ud800é", "password=hunter2hunter2", [[]], {"a": {}}]
    names = ["memory", "tenure_memory", "verdict", "model_config", "_x", "", "}", "kind"]
    for _ in range(60):
        verdict = {
            "project": chance.choice([PROJECT, " git@GitHub.com:acme/api.git"]),
            "gate_id": chance.choice(["lint", " lint "]),
            "passed": chance.random() < 0.3,
            "message": chance.choice(["too long", None, "\x1b[31m\0\udc00", "x " * 9000]),
            **{name: chance.choice(odd) for name in chance.sample(names, 3)},
        }
        reply = await tenure.post("/diagnose", verdict)
        [added] = reply.keys() - verdict.keys()
        assert isinstance(reply.pop(added), list) and added.endswith("memory")
        assert json.dumps(reply) == json.dumps(verdict)

    text = '{"project": "p", "gate_id": "g", "passed": false, "cost": 1.10, "n": 1e400 }\r\n'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        response = await tenure.http.post("/diagnose", content=text.encode(encoding), headers=JSON)
        assert response.text.startswith(text[:-4]) and response.json()["memory"] == []


async def test_it_adds_the_served_patterns_that_apply_and_no_others(tenure):
    await learn(tenure, daily(2, ran("pytest", 2, NO_MODULE), ran("uv run pytest", 0, "6 passed")))
    await tenure.add("Unit tests need the fake clock.")
    await tenure.add("Each module has one owner.")
    await tenure.propose("Unit tests are slow.", confidence=0.1)
    fix, note = await memory_of(tenure, "unit-tests", NO_MODULE)
    assert (fix["kind"], fix["pattern"]["kind"]) == ("pattern", "fix") and "uv run" in fix["text"]
    assert note["text"].startswith("Unit tests need the fake clock.")


async def test_a_recurring_failure_waits_for_a_person_as_a_gotcha(tenure):
    def again(n):
        return failed("lint", f"Checking 12 files\n{TOO_LONG(n, n, 101 + n)}\n1 error", n)

    await tenure.send(again(1), again(2))
    assert await tenure.inventory() == []
    await asyncio.gather(*(tenure.send(again(n)) for n in range(3, 8)))
    await tenure.sweep()
    [gotcha] = (await tenure.get("/queue"))["patterns"]
    assert (gotcha["kind"], gotcha["status"]) == ("gotcha", "candidate")
    assert gotcha["recurrence_count"] == 7 and "7 times" in gotcha["queued_for"]
    assert '"<file>: E501 line too long (# > #)"' in gotcha["pattern_signature"]

    async def kinds():
        return [each["kind"] for each in await memory_of(tenure, "lint", TOO_LONG("a", 1, 120))]

    assert await kinds() == ["failure"]
    await tenure.decide("approve", gotcha["id"])
    assert await kinds() == ["failure", "pattern"]
    await tenure.decide("disable", gotcha["id"])
    await tenure.send(again(8))
    [tombstone] = await tenure.inventory()
    assert (tombstone["status"], tombstone["recurrence_count"]) == ("deprecated", 8)
    assert await kinds() == ["failure"] and tombstone["queued_for"] is None


async def test_the_kinds_of_failure_are_bounded(tenure, monkeypatch):
    monkeypatch.setattr(failures, "MAX_KINDS", 2)
    await tenure.send(*(failed("g", text, day) for day, text in enumerate(["ab", "cd", "ef"])))
    kept = await tenure.sql.fetchval("SELECT array_agg(gist ORDER BY gist) FROM gate_failures")
    assert kept == ["cd", "ef"]


async def test_a_session_keeps_its_arm(start):
    tenure = await start(holdout_rate=0.5)
    pattern = await tenure.propose("The lint gate wants sorted imports.")
    reader = await tenure.bearer("read")
    verdict = {"project": PROJECT, "gate_id": "lint", "passed": False, "session_id": "s"}
    assert (await tenure.http.post("/diagnose", json=verdict, headers=reader)).status_code == 403

    tenure.http.headers.update(await tenure.bearer("pipeline", "read"))
    told = {
        f"s{n}": bool(await memory_of(tenure, "lint", "", session_id=f"s{n}")) for n in range(24)
    }
    arms = await tenure.sql.fetch("SELECT session_id, NOT withheld FROM trial_assignments")
    assert dict(arms) == told and set(told.values()) == {True, False}
    for session, was_told in told.items():
        assert bool(await memory_of(tenure, "lint", "", session_id=session)) == was_told
    window = (await tenure.pattern(pattern))["evidence"]["window"]
    assert window and all(told[each["session_id"]] for each in window)


async def test_forgetting_a_session_takes_the_memories_that_show_its_text(tenure):
    for session, day, number in [("other", 0, 1), ("s", 2, 4242), ("other", 1, 3)]:
        unit_done = done("bill", "+", f"Customer {number}", day, session_id=session)
        await tenure.send(*unit_done, failed("g", f"Customer {number}", day, session_id=session))
    await tenure.send(*done("kept", day=2, session_id="other"))
    assert all(await boosts(tenure, unit("bill"), unit("kept")))
    assert (await tenure.post("/forget", SIGNED | {"session_id": "s"}))["memories"] == 2
    assert await boosts(tenure, unit("bill"), unit("kept")) == [0, 0.135]
    assert await memory_of(tenure, "g", "Customer 1") == []
