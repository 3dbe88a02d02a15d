"""The hot paths read a few rows by index, however many there are.

The plans are those that Postgres really ran for requests over HTTP, as auto_explain logged them.
"""

import json
import re

from benchmarks.hook import store_patterns, teach_a_fix
from tenure.db import connected
from tenure.server import retention
from tests.hook.agents import ERROR
from tests.hook.agents import PROJECT as PROJECT_WITH_A_FIX
from tests.support import PROJECT, SIGNED, ended, injected, ran

ROWS = 3_000
# The most that one scan needs: a word's hundred postings, or a page with its hidden patterns.
FEW = 200
# After five runs of a statement, Postgres may settle on one plan for all parameters.
REPEATS = 7

HISTORY = f"""
INSERT INTO sessions (session_id) SELECT n FROM generate_series(1, {ROWS}) n;
INSERT INTO events (key, source, event_id, type, session_id, occurred_at, data)
SELECT gen_random_uuid(), 'old', session_id, 'old', session_id, now(), '{{}}' FROM sessions;
INSERT INTO outcome_reports SELECT session_id, 'success', now() FROM sessions;
INSERT INTO pattern_injections (injection_id, session_id, pattern_ids, injected_at)
SELECT gen_random_uuid(), session_id, '{{}}', now() FROM sessions;
INSERT INTO pattern_sessions (pattern_id, session_id, injected_at, outcome)
SELECT '{{popular}}', session_id, now(), 'success' FROM sessions;
INSERT INTO trial_assignments
    (session_id, pattern_id, trial_number, project, withheld, probability, measure, follows_session)
SELECT row_number() OVER (), id, 1, 'old', true, 0.2, 'session', true FROM learned_patterns;
INSERT INTO pattern_disable_events (pattern_id, actor, reason)
SELECT id, 'dba', 'old' FROM learned_patterns WHERE origin = 'suggested' LIMIT {ROWS // 10};
ANALYZE
"""
EXPLAIN_EVERYTHING = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": 0,
    "auto_explain.log_analyze": "on",
    "auto_explain.log_timing": "off",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
}


def scans(node):
    """Each table that a plan reads, with the rows that one pass over it looked at."""
    if "Relation Name" in node and node["Node Type"] != "ModifyTable":
        yield node["Relation Name"], node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
    for child in node.get("Plans", []):
        yield from scans(child)


async def explain_everything(conn, databases):
    """For connections made from now on. Returns a function that lists their scans."""
    database = await conn.fetchval("SELECT current_database()")
    for name, value in EXPLAIN_EVERYTHING.items():
        await conn.execute(f"ALTER DATABASE {database} SET {name} = '{value}'")
    log = databases.postgres.folder / "postgres.log"
    logged_before = len(log.read_text())
    return lambda: [
        (table, rows, plan["Query Text"])
        for text in re.findall(r"plan:\n((?:\t.*\n)+)", log.read_text()[logged_before:])
        for plan in [json.loads(text)]
        for table, rows in scans(plan["Plan"])
        if not table.startswith("pg_")
    ]


async def test_expiry_and_forgetting_read_only_the_events_that_go(start, tenure, databases):
    await tenure.send(ran("old", "ls", project="acme/old"), ran("gone", "ls"))
    await tenure.sql.execute(f"""
        UPDATE events SET received_at = now() - interval '1 year' WHERE session_id = 'old';
        INSERT INTO events (key, source, event_id, type, session_id, project, occurred_at, data)
        SELECT gen_random_uuid(), 'old', n, 'old', n / 9, n / 99, now(), '{{}}'
        FROM generate_series(1, {ROWS}) n; ANALYZE events""")
    await tenure.sql.execute("UPDATE sessions SET events_learned = 1, events_closed = 1")
    since = await explain_everything(tenure.sql, databases)

    watched = await start()
    assert await retention.expire(watched.sql, 90) == 1
    assert (await watched.post("/forget", {"project": PROJECT, **SIGNED}))["events"] == 1
    assert max(rows for table, rows, _ in since() if table == "events") == 1


async def test_a_recall_is_one_read_and_at_most_one_write(start, tenure, databases):
    await tenure.add("Open drafts.", pinned=True, trial=True, check={"on": {"command": "gh pr"}})
    database = await tenure.sql.fetchval("SELECT current_database()")
    await tenure.sql.execute(f"ALTER DATABASE {database} SET log_statement = 'all'")
    watched, log = await start(holdout_rate=0.000001), databases.postgres.folder / "postgres.log"

    async def statements(session, moment="start", **question):
        before = len(log.read_text())
        await watched.recall(moment, session, **question)
        sent = re.findall(r"LOG: +(?:execute \S+|statement): (.*)", log.read_text()[before:])
        # The heartbeat and the timer for old names go on meanwhile.
        return sum(text != "SELECT 1" and "project_aliases" not in text for text in sent)

    for _ in range(2):  # to fill its memory
        await watched.recall("start", "first")
        await watched.recall("action", "first", command="gh pr create")
    assert await statements("s") == 2
    assert await statements("s") == 1
    assert await statements("s", "action", command="gh pr create") == 2
    assert await statements("s", "action", command="ls") == 1


async def test_the_list_recall_and_outcomes_read_few_rows(start, tenure, database_url, databases):
    await teach_a_fix(tenure)
    popular = await tenure.add("Run the tests before a commit.", pinned=True)
    agent = await tenure.bearer("agent")
    await store_patterns(database_url, ROWS, (PROJECT, None))
    async with connected(database_url) as conn:
        await conn.execute(HISTORY.replace("{popular}", popular))
        since = await explain_everything(conn, databases)

    watched = await start(holdout_rate=0.01)
    watched.http.headers.update(agent)
    for n in range(REPEATS):
        assert await watched.served(limit=50 + n) and await watched.served(session_id=str(n + 1))
        assert (await watched.get("/patterns", limit=50 + n))["patterns"]
        await watched.recall("start", f"s{n}")
        await watched.recall("prompt", f"s{n}", text="Why do the parcel rates differ?")
        await watched.recall("failure", f"s{n}", PROJECT_WITH_A_FIX, command="pytest", output=ERROR)
        await watched.send(injected(f"t{n}", popular), ended(f"t{n}", "success"))

    read = since()
    tables = {"learned_patterns", "pattern_terms", "pattern_sessions", "trial_assignments"}
    assert {table for table, rows, _ in read if rows} >= tables
    assert {(table, query) for table, rows, query in read if rows > FEW} == set()
