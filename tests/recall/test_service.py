"""Recall waits for nothing that sessions share, and counts only what can still arrive."""

import asyncio
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tenure.core.text import token_count
from tenure.db import POOL_SIZE, locks, transaction
from tenure.recall import recording, service
from tests.support import PROJECT, SIGNED, ended, eventually, injected, pipeline, ran, sessions_with

START = {"project": PROJECT, "moment": "start", "session_id": "s"}
VERDICT = {"project": PROJECT, "session_id": "s", "gate_id": "cents", "passed": False}
WAITING = """SELECT count(*) FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock'"""


async def test_a_held_pattern_delays_no_recall_and_its_window_is_counted_afterwards(start):
    tenure = await start(holdout_rate=0.000001)
    note = await tenure.add("Money is in cents.")
    async with tenure.sql.acquire() as conn, conn.transaction():
        await conn.execute("SELECT FROM learned_patterns FOR UPDATE")
        answer = await tenure.recall("prompt", "s", text="count the cents")
    assert [pattern["id"] for pattern in answer["patterns"]] == [note]
    assert await tenure.sql.fetchval("SELECT count(*) FROM trial_assignments") == 1
    await tenure.sweep()
    assert (await tenure.pattern(note))["injection_count_rolling_20"] == 1


@pytest.mark.parametrize(("route", "body"), [("/recall", START), ("/diagnose", VERDICT)])
async def test_advice_whose_caller_gave_up_is_not_counted_and_is_told_again(tenure, route, body):
    note = await tenure.add("Money is in cents.", pinned=True)
    async with tenure.sql.acquire() as conn, conn.transaction():
        await conn.execute("LOCK TABLE events IN EXCLUSIVE MODE")
        asking = asyncio.create_task(tenure.http.post(route, json=body))
        await eventually(lambda: tenure.sql.fetchval(WAITING))
        asking.cancel()
        await asyncio.wait([asking])
        await tenure.served()  # The service has now seen the connection close.

    again = await tenure.post("/recall", START)
    assert [pattern["id"] for pattern in again["patterns"]] == [note]
    assert await tenure.sql.fetchval("SELECT count(*) FROM pattern_injections") == 1


async def test_a_slow_write_is_not_counted_for_a_caller_that_gave_up(tenure):
    await tenure.add("Money is in cents.", pinned=True)
    await tenure.sql.execute(
        """CREATE SEQUENCE tries;
           CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
               AS $$BEGIN PERFORM pg_sleep(1) WHERE nextval('tries') = 1;
                          PERFORM pg_advisory_xact_lock(1) WHERE currval('tries') > 1;
                          RETURN NEW; END$$;
           CREATE TRIGGER slow BEFORE INSERT ON pattern_injections
               FOR EACH ROW EXECUTE FUNCTION dawdle()"""
    )
    async with transaction(tenure.sql) as rival:
        await rival.execute("SELECT pg_advisory_xact_lock(1)")  # No second try ends too soon.
        asking = asyncio.create_task(tenure.http.post("/recall", json=START))
        await eventually(lambda: tenure.sql.fetchval("SELECT is_called FROM tries"))
        asking.cancel()
        await asyncio.wait([asking])
        await tenure.served()  # The service has now seen the connection close.
    assert (await tenure.post("/recall", START))["patterns"]
    assert await tenure.sql.fetchval("SELECT count(*) FROM pattern_injections") == 1


async def test_recalls_that_wait_leave_the_pool_to_others_and_end_at_a_deadline(tenure):
    await tenure.add("Money is in cents.", pinned=True)
    async with tenure.sql.acquire() as conn, conn.transaction():
        await conn.execute("LOCK TABLE events IN EXCLUSIVE MODE")
        bodies = [START | {"session_id": f"s{n}"} for n in range(2 * POOL_SIZE)]
        crowd = asyncio.gather(*(tenure.http.post("/recall", json=body) for body in bodies))
        await eventually(lambda: tenure.sql.fetchval(WAITING))
        assert len(await tenure.served()) == 1
        assert (await tenure.http.get(f"{tenure.url}/ready")).status_code == httpx.codes.OK
        assert await tenure.sql.fetchval(WAITING) <= service.MAX_AT_ONCE
        assert {answer.status_code for answer in await crowd} == {503}
    assert await tenure.sql.fetchval("SELECT count(*) FROM pattern_sessions") == 0


async def test_no_wait_for_a_lock_is_endless(tenure):
    assert await tenure.sql.fetchval("SELECT current_setting('lock_timeout')") != "0"


async def test_a_crowd_shares_commits_and_each_is_told_once_what_is_for_it(start):
    tenure = await start(holdout_rate=0.5)
    note = await tenure.add("Invoices are rounded once.")
    await tenure.send(ran("foreign", "ls", project="acme/other"))
    tokens = [await tenure.bearer("agent", projects=[PROJECT]) for _ in range(2)]
    sessions = [*(f"s{n}" for n in range(20)), "foreign"] * 2

    async def ask(n, session):
        body = START | {"moment": "prompt", "text": "round the invoices", "session_id": session}
        return await tenure.http.post("/recall", json=body, headers=tokens[n % 2])

    answers = await asyncio.gather(*(ask(n, session) for n, session in enumerate(sessions)))
    by_session = list(zip(sessions, answers, strict=True))
    assert [s for s, answer in by_session if answer.status_code != 200] == ["foreign"] * 2
    told = [s for s, answer in by_session if answer.json().get("patterns")]
    arms = dict(await tenure.sql.fetch("SELECT session_id, withheld FROM trial_assignments"))
    assert len(arms) == 20 and sorted(told) == sorted(s for s in arms if not arms[s])
    given = await tenure.sql.fetch("SELECT session_id, pattern_id::text FROM pattern_sessions")
    assert sorted(map(tuple, given)) == [(session, note) for session in sorted(told)]

    await asyncio.gather(*(ask(n, f"t{n}") for n in range(20)))
    commits = "SELECT count(DISTINCT xmin::text), count(*) FROM events WHERE session_id LIKE 't%'"
    transactions, events = await tenure.sql.fetchrow(commits)
    assert transactions < events == 20


async def test_a_session_that_is_held_up_holds_up_no_other(tenure):
    await tenure.add("Money is in cents.", pinned=True)
    await tenure.send(ran("s", "ls"))
    async with tenure.sql.acquire() as conn, conn.transaction():
        await conn.execute("SELECT FROM sessions FOR UPDATE")
        held, *others = [asyncio.create_task(tenure.recall("start", name)) for name in "sabcde"]
        assert all(answer["patterns"] for answer in await asyncio.gather(*others))
        assert not held.done()
    assert (await held)["patterns"]
    assert await tenure.sql.fetchval("SELECT count(*) FROM pattern_injections") == 6


@pytest.fixture
def before_the_write(monkeypatch):
    """Has something happen, once, between a recall's read and its write."""
    waiting, record_most = [], recording.record_most

    async def overtaken(conn, told):
        while waiting:
            await waiting.pop()()
        return await record_most(conn, told)

    monkeypatch.setattr(recording, "record_most", overtaken)
    return waiting.append


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("rate", [0.000001, 0.9])
async def test_a_recall_that_another_process_overtakes_repeats_nothing(
    start, before_the_write, known, rate
):
    first, second = await start(holdout_rate=rate), await start(holdout_rate=rate)
    await first.add("Money is in cents.", pinned=True, trial=True)
    if known:
        await first.send(ran("s", "ls"))
    before_the_write(lambda: second.recall("start", "s"))
    assert (await first.recall("start", "s"))["patterns"] == []
    recorded = "SELECT count(*) FROM events WHERE source = 'tenure/recall'"
    assert await first.sql.fetchval(recorded) == 1
    assert await first.sql.fetchval("SELECT count(*) FROM trial_assignments") == 1


async def test_a_recall_leaves_a_session_to_the_transaction_that_has_it(tenure):
    await tenure.add("Money is in cents.", pinned=True)
    async with transaction(tenure.sql) as rival:
        await locks.hold(rival, f"{recording.LOCK}s")
        asking = asyncio.create_task(tenure.recall("start", "s"))
        await eventually(lambda: tenure.sql.fetchval(WAITING))
        assert await tenure.sql.fetchval("SELECT count(*) FROM sessions") == 0
    assert (await asking)["patterns"]


async def test_an_outcome_that_overtakes_a_recall_counts(tenure, before_the_write):
    note = await tenure.add("Money is in cents.", pinned=True)
    await tenure.send(ran("s", "ls"))
    before_the_write(lambda: tenure.send(ended("s", "failed")))
    assert (await tenure.recall("start", "s"))["patterns"]
    await tenure.sweep()
    assert (await tenure.pattern(note))["failure_count_rolling_20"] == 1


async def test_a_run_that_a_fast_clock_dates_after_the_recall_counts(tenure):
    note = await tenure.add("Money is in cents.", pinned=True)
    ahead = datetime.now(UTC) + timedelta(seconds=60)
    await tenure.send(ran("s", "ls"), pipeline("failure", session_id="s", time=ahead))
    assert (await tenure.recall("start", "s"))["patterns"]
    assert await tenure.sql.fetchval("SELECT outcome FROM pattern_sessions") == "failed"
    await tenure.sweep()
    assert (await tenure.pattern(note))["failure_count_rolling_20"] == 1


async def test_nothing_is_kept_of_a_session_forgotten_during_its_recall(start, before_the_write):
    tenure = await start(holdout_rate=0.5)
    await tenure.add("Money is in cents.", pinned=True, trial=True)
    await tenure.send(ran("s", "ls"))
    before_the_write(lambda: tenure.post("/forget", {"session_id": "s", **SIGNED}))
    await tenure.recall("start", "s", user="ada", cwd="/home/ada")
    for table in ("events", "pattern_sessions", "trial_assignments", "sessions WHERE person > ''"):
        assert await tenure.sql.fetchval(f"SELECT count(*) FROM {table}") == 0


async def test_what_is_remembered_gives_way_to_every_change_by_any_process(start):
    first, second = await start(), await start()
    note = await first.add("Money is in cents.", pinned=True)

    async def told():
        return (await second.recall("start"))["context"]

    assert "cents" in await told()
    await first.send(*sessions_with(note, "+"))
    assert "1 of the last 1" in await told()
    await first.send(*sessions_with(note, "+"))
    assert "2 of the last 2" in await told()

    await first.sql.execute("UPDATE learned_patterns SET person = 'ada'")
    await first.send(ran("hers", "ls", user="ada"))
    assert await told()
    await first.send(ran("his", "ls", user="bob"))
    assert not await told()


async def test_a_recall_leaves_what_the_same_injection_leaves_as_an_event(tenure):
    note = await tenure.add("Money is in cents.", pinned=True)
    whose = {"user": "ada", "agent_id": "helper", "cwd": "/work/api"}
    await tenure.send(ended("old told", "failed"), ended("old sent", "failed"))
    for age in ("new", "old"):
        answer = await tenure.recall("start", f"{age} told", **whose)
        tokens = token_count(answer["context"])
        await tenure.send(injected(f"{age} sent", note, token_count=tokens, **whose))
    await tenure.sweep()

    for table, columns in {
        "events": "type, project, token, data - 'session_id'",
        "sessions": "project, person, events_seen, events_learned, cwd, active_at, agent_tokens",
        "pattern_injections": "pattern_ids, cohort, compiled_token_count, agent_id",
        "pattern_sessions": "pattern_id, project, outcome",
    }.items():
        query = f"SELECT {columns} FROM {table} WHERE session_id LIKE $1 ORDER BY session_id, 1"
        assert (
            await tenure.sql.fetch(query, "%told") == await tenure.sql.fetch(query, "%sent") != []
        )
    assert (await tenure.pattern(note))["failure_count_rolling_20"] == 2


async def test_a_person_whom_only_a_recall_names_ends_the_guess_at_whose_rule_it_is(tenure):
    await tenure.add("Money is in cents.", pinned=True)
    await tenure.add("Be brief.", pinned=True)
    await tenure.sql.execute(
        "UPDATE learned_patterns SET person = 'ada' WHERE pattern_signature ~ 'cents'"
    )
    assert "cents" in (await tenure.recall("start"))["context"]
    await tenure.recall("start", "his", user="bob")
    assert "cents" not in (await tenure.recall("start"))["context"]
