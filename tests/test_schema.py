"""What Postgres refuses from any writer, and how the schema gets there."""

import asyncio
import re
from typing import get_args

import asyncpg
import pytest

from tenure.db.migrate import migrate
from tenure.errors import TenureError
from tenure.events import Outcome, PatternsInjected, RunCompleted, Scope
from tenure.patterns import Category, Domain, Kind, Origin, Status, Tier
from tests.support import sessions_with

AUDIT = """INSERT INTO pattern_lifecycle_transitions
           (pattern_id, from_status, to_status, transition_trigger)
           SELECT id, 'provisional', '{}', 'by_hand' FROM learned_patterns"""
BORN = "INSERT INTO learned_patterns (pattern_signature, confidence, {}) VALUES ('x', 1, '{}')"

REFUSED = [
    "UPDATE pattern_lifecycle_transitions SET reason = 'rewritten'",
    "DELETE FROM pattern_lifecycle_transitions",
    "TRUNCATE pattern_lifecycle_transitions",
    "UPDATE pattern_disable_events SET reason = 'rewritten'",
    "DELETE FROM pattern_disable_events",
    "TRUNCATE pattern_disable_events",
    "TRUNCATE learned_patterns CASCADE",
    "DELETE FROM learned_patterns",
    "INSERT INTO pattern_disable_events (actor, reason) VALUES ('dba', 'names nothing')",
    BORN.format("status", "validated"),
    BORN.format("status", "provisional"),
    BORN.format("evidence_tier", "measured"),
    "UPDATE learned_patterns SET status = 'validated'",
    # The audit has a row for this move, but from another transaction.
    "UPDATE learned_patterns SET status = 'deprecated'",
    AUDIT.format("deprecated") + "; UPDATE learned_patterns SET status = 'validated'",
    "UPDATE learned_patterns SET evidence_tier = 'unmeasured'",
    "UPDATE learned_patterns SET injection_count_rolling_20 = 21",
    "UPDATE learned_patterns SET failure_count_rolling_20 = 1",
    "UPDATE learned_patterns SET success_count_rolling_20 = -1",
    "UPDATE learned_patterns SET confidence = 'NaN'",
]


async def test_the_invariants_hold_against_any_writer(tenure):
    pattern = await tenure.propose()
    await tenure.decide("disable", pattern)
    await tenure.decide("enable", pattern)
    await tenure.send(*sessions_with(pattern, "+"))

    for statement in REFUSED:
        with pytest.raises(asyncpg.IntegrityConstraintViolationError):
            await tenure.sql.execute(statement)
            pytest.fail(f"Postgres allowed: {statement}")

    # The same hand may change a status, if it writes the audit row too.
    await tenure.sql.execute(
        "UPDATE learned_patterns SET status = 'deprecated'; " + AUDIT.format("deprecated")
    )
    assert await tenure.served() == []


async def test_enums_and_check_constraints_agree_both_ways(tenure):
    enums = {
        "domain_taxonomy_domain_id_check": Domain,
        "pattern_status_check": Status,
        "learned_patterns_evidence_tier_check": Tier,
        "learned_patterns_kind_check": Kind,
        "learned_patterns_category_check": Category,
        "learned_patterns_origin_check": Origin,
        "session_outcome_check": Outcome,
        "api_tokens_scopes_check": Scope,
        "pipeline_runs_result_check": get_args(RunCompleted.model_fields["result"].annotation),
        "pattern_injections_cohort_check": get_args(
            PatternsInjected.model_fields["cohort"].annotation
        ),
    }
    for name, values in enums.items():
        check = await tenure.sql.fetchval(
            "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = $1", name
        )
        assert set(re.findall(r"'(\w+)'", check)) == set(values), name

    domains = await tenure.sql.fetchval("SELECT array_agg(domain_id) FROM domain_taxonomy")
    assert set(domains) == set(Domain)
    assert [await tenure.sql.fetchval("SELECT tier_rank($1)", t) for t in Tier] == [1, 2, 3, 4]


async def test_simultaneous_first_starts_migrate_once(databases, processes):
    _, url = await databases.create("template1")
    runs = await asyncio.gather(
        *(processes.run("token", "list", TENURE_DATABASE_URL=url) for _ in range(3))
    )
    assert [(run.code, run.err) for run in runs] == [(0, "")] * 3


async def test_a_migration_that_fails_leaves_nothing_behind(databases):
    _, url = await databases.create("template1")
    conn = await asyncpg.connect(url)
    await conn.execute("CREATE TABLE pattern_violations ()")
    with pytest.raises(TenureError, match="pattern_violations"):
        await migrate(url)
    assert await conn.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 1
    await conn.close()


async def test_an_old_program_refuses_a_newer_schema(tenure, database_url):
    await tenure.sql.execute("UPDATE tenure_schema SET version_num = '9999'")
    with pytest.raises(TenureError, match=r"schema 9999.*Upgrade Tenure"):
        await migrate(database_url)


async def test_another_programs_database_is_left_alone(tenure, database_url):
    await tenure.sql.execute("DROP TABLE tenure_schema")
    with pytest.raises(TenureError, match="a database of its own"):
        await migrate(database_url)
