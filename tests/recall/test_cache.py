"""The list is cached, and yet a change in what is served holds on any process's next read."""

import asyncio
import json
import random
import sys

import pytest

from benchmarks.hook import store_patterns
from tenure.db import POOL_SIZE, transaction
from tenure.recall import list_order, listing
from tenure.recall.list_order import Filter
from tenure.web.access import MAX_BATCHES_AT_ONCE
from tests.support import PROJECT, SIGNED, eventually, pipeline, sessions_with

DISABLE = """INSERT INTO pattern_disable_events (pattern_id, pattern_class, actor, reason)
             VALUES ($1, $2, 'dba', 'incident')"""


@pytest.fixture
def no_expiry(monkeypatch):
    """So that only the version can make a page fresh, however slow the machine."""
    monkeypatch.setattr(listing, "SCORES_LAG_SECONDS", 3600)


async def listed(tenure, field="id", **query):
    return [pattern[field] for pattern in await tenure.served(**query)]


async def test_each_change_holds_on_the_next_read_in_a_second_process(start, no_expiry):
    first, second = await start(), await start()
    assert await listed(second) == []
    ids = [await first.propose(confidence=0.99 - n / 100) for n in range(5)]
    by_api, by_sql, failing, edited, promoted = ids
    ids.append(of_a_class := await first.propose(confidence=0.8, domain="testing"))
    assert await listed(second) == ids

    for gone, change in {
        by_api: lambda: first.decide("disable", by_api),
        by_sql: lambda: first.sql.execute(DISABLE, by_sql, None),
        of_a_class: lambda: first.sql.execute(DISABLE, None, "testing"),
        failing: lambda: first.send(*sessions_with(failing, "-----")),
    }.items():
        await change()
        ids.remove(gone)
        assert await listed(second) == ids

    new = await first.post(f"/patterns/{edited}/edit", {"text": "New words.", **SIGNED})
    assert await listed(second) == [new["id"], promoted]
    events = sessions_with(promoted, "+++++")
    await first.send(*events, pipeline(session_id=events[0]["data"]["session_id"]))
    assert await listed(second, "status") == ["validated", "provisional"]
    await first.decide("pin", promoted)
    assert await listed(second, "pinned") == [True, False]
    await first.sql.execute("UPDATE learned_patterns SET confidence = 0.5 WHERE id = $1", promoted)
    assert await listed(second) == [new["id"]]
    await first.post("/forget", {"project": PROJECT, **SIGNED})
    assert await listed(second) == []


async def test_a_cached_page_goes_only_to_those_who_may_read_it(start, no_expiry):
    first, second = await start(), await start()
    await first.propose()
    ours, theirs = [await first.bearer("agent", projects=[name]) for name in (PROJECT, "other")]

    async def statuses(headers):
        paths = f"/api/v1/patterns?project={PROJECT}", f"/projects/{PROJECT}/api/v1/patterns"
        return {(await second.http.get(second.url + p, headers=headers)).status_code for p in paths}

    assert await statuses(ours) == await statuses(ours) == {200}
    assert await statuses(theirs) == await statuses(await first.bearer("pipeline")) == {403}
    for token in (await first.get("/tokens"))["tokens"]:
        await first.post(f"/tokens/{token['name']}/revoke", SIGNED)
    assert await statuses(ours) == {401}


async def test_what_is_withheld_from_a_session_leaves_its_next_read(start, no_expiry):
    first, second = await start(holdout_rate=0.9), await start()
    pattern = await first.add("Invoices are rounded once.")
    withheld = 0
    for session in "abcdefghijkl":
        assert await listed(second, session_id=session) == [pattern]
        told = (await first.recall("prompt", session, text="round the invoices"))["patterns"]
        assert await listed(second, session_id=session) == [p["id"] for p in told]
        withheld += not told
    assert withheld and await listed(second) == [pattern]


async def test_writers_wait_for_nobody_and_may_commit_in_any_order(tenure, no_expiry):
    ids = [await tenure.propose(confidence=0.9 - n / 100) for n in range(4)]
    async with tenure.sql.acquire() as early, tenure.sql.acquire() as strict:
        await strict.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM learned_patterns")
        await early.execute("BEGIN; SAVEPOINT second_thoughts")
        await early.execute(DISABLE, ids[3], None)
        await early.execute("ROLLBACK TO second_thoughts")
        await early.execute(DISABLE, ids[0], None)
        assert await listed(tenure) == ids

        await asyncio.wait_for(tenure.decide("disable", ids[1]), 20)
        assert await listed(tenure) == [ids[0], *ids[2:]]
        await early.execute("COMMIT")
        assert await listed(tenure) == ids[2:]
        await strict.execute(DISABLE, ids[2], None)
        await strict.execute("COMMIT")
        assert await listed(tenure) == ids[3:]

    for _ in range(10):
        await tenure.propose()
    assert await tenure.sql.fetchval("SELECT count(*) FROM serving_changes") == 3


async def test_a_crowd_of_readers_never_hides_a_change_from_one_who_comes_after(tenure, no_expiry):
    ids = {await tenure.propose() for _ in range(10)}

    async def keep_reading():
        while ids:
            await listed(tenure)

    async with asyncio.TaskGroup() as crowd:
        for _ in range(8):
            crowd.create_task(keep_reading())
        while ids:
            await tenure.sql.execute(DISABLE, ids.pop(), None)
            assert set(await listed(tenure)) == ids


async def test_scores_catch_up_by_themselves_and_at_once_after_a_sweep(tenure, monkeypatch):
    pattern = await tenure.propose()
    await tenure.send(*sessions_with(pattern, "+"))

    async def successes():
        return (await listed(tenure, "success_count_rolling_20"))[0]

    assert await successes() == 1
    await tenure.send(*sessions_with(pattern, "+"))

    async def caught_up():
        return await successes() == 2

    monkeypatch.setattr(listing, "SCORES_LAG_SECONDS", 3600)
    await eventually(caught_up)
    await tenure.send(*sessions_with(pattern, "+"))
    assert await successes() == 2
    await tenure.sweep()
    assert await successes() == 3


async def test_the_cache_is_bounded_and_a_page_that_left_it_is_read_again(tenure, monkeypatch):
    monkeypatch.setattr(listing, "MAX_CACHED_BYTES", 50_000)
    pattern, cache = await tenure.propose(), listing.PageCache()
    for limit in [*range(1, 30)] * 2:
        page = await cache.get(tenure.sql, listing.PatternQuery(project=PROJECT, limit=limit))
        assert json.loads(page) == await tenure.get("/patterns", project=PROJECT, limit=limit)
        assert pattern.encode() in page and 0 < cache.held.size <= 50_000


async def test_an_order_that_is_read_again_is_not_kept_alive_by_its_merges(tenure):
    await tenure.propose()
    cache, query = listing.PageCache(), listing.PatternQuery(project=PROJECT)
    await cache.get(tenure.sql, query)
    [[place]] = filter(None, cache.held.values[Filter(PROJECT, None)].runs)
    await tenure.add("Money is in cents.")
    await cache.get(tenure.sql, query)
    alone = object()
    assert sys.getrefcount(place) == sys.getrefcount(alone)


async def test_writers_that_wait_for_a_pattern_leave_connections_for_reads(tenure):
    pattern = await tenure.propose()
    waiting = f"""SELECT count(*) >= {MAX_BATCHES_AT_ONCE} FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    async with asyncio.TaskGroup() as writers, transaction(tenure.sql) as rival:
        await rival.execute("SELECT FROM learned_patterns FOR UPDATE")
        for _ in range(2 * POOL_SIZE):
            writers.create_task(tenure.send(*sessions_with(pattern, "+")))
        await eventually(lambda: tenure.sql.fetchval(waiting))
        for _ in range(10):
            assert await asyncio.wait_for(listed(tenure), 20) == [pattern]
    assert (await tenure.pattern(pattern))["success_count_rolling_20"] == 20


async def test_a_filter_that_is_new_is_answered_from_memory(tenure, no_expiry):
    await tenure.propose(domain="testing")
    go = await tenure.propose(keywords=["go"])
    assert len(await listed(tenure)) == 2
    async with transaction(tenure.sql) as rival:
        await rival.execute("LOCK TABLE learned_patterns")
        for only, expected in ({"language": "go"}, [go]), ({"domain": "devops"}, []):
            assert await asyncio.wait_for(listed(tenure, **only), 20) == expected
        assert await asyncio.wait_for(listed(tenure, domain="general", offset=1), 20) == []


@pytest.mark.parametrize("most_in_memory", [16, 4096])
async def test_any_slice_and_filter_is_that_part_of_the_whole_list(
    tenure, database_url, monkeypatch, most_in_memory
):
    for module in listing, list_order:
        monkeypatch.setattr(module, "MAX_FILTERED_IN_MEMORY", most_in_memory)
    monkeypatch.setattr(listing, "ROWS_READ_TOGETHER", 8)
    await store_patterns(database_url, 150, (PROJECT, None, "acme/other"))
    await tenure.sql.execute("""
        SELECT setseed(0);
        UPDATE learned_patterns SET confidence = 0.5 + floor(random() * 6) / 10,
            approved_by = CASE WHEN random() < 0.2 THEN 'ada' END,
            domain_id = CASE WHEN random() < 0.3 THEN 'testing' ELSE 'general' END,
            keywords = CASE WHEN random() < 0.5 THEN ARRAY['go'] ELSE '{}' END""")
    for confidence in (0.6, 0.8, 0.95):
        events = sessions_with(pattern := await tenure.propose(confidence=0.9), "+++++")
        await tenure.send(*events, pipeline(session_id=events[0]["data"]["session_id"]))
        query = "UPDATE learned_patterns SET confidence = $2 WHERE id = $1 AND status = 'validated'"
        assert await tenure.sql.execute(query, pattern, confidence) == "UPDATE 1"
    whole = await tenure.served(limit=200, min_confidence=0)
    assert len(whole) == 103
    whole.sort(key=lambda p: (p["status"] != "validated", -p["confidence"], p["id"]))
    await tenure.sweep()

    chance = random.Random(0)
    for n in range(80):
        limit, offset = chance.randint(1, 9), chance.randint(0, n)
        least = chance.choice([0, 0.6, 0.7, 0.85, 1])
        only = chance.choice([{}, {"domain": "testing"}, {"language": "go"}])
        passing = [
            p["id"]
            for p in whole
            if p["confidence"] >= least
            and only.get("domain", p["domain_id"]) == p["domain_id"]
            and ("language" not in only or p["keywords"] == ["go"])
        ]
        found = await listed(tenure, limit=limit, offset=offset, min_confidence=least, **only)
        assert found == passing[offset : offset + limit]
