"""A rule is tried on its own mistake, pressed harder when ignored, and rested when unneeded."""

import pytest

from tenure.core.settings import Settings
from tenure.patterns.lifecycle.escalation import has_stopped
from tenure.patterns.trials.enrolment import SESSIONS_FOR_POWER
from tenure.server import lifespan
from tests.learning.checks.test_backtest import DRAFT, HERE, edited, said
from tests.support import Client, ended, ran, sessions_with
from tests.trials.agents import outcomes

TEXT = "Open pull requests as drafts."
BREAK, KEEP = "gh pr create", "gh pr create --draft"
MEASURED = "SELECT session_id, outcome FROM trial_assignments WHERE pattern_id = $1"
ENROL_MANY = """
INSERT INTO trial_assignments
    (session_id, pattern_id, trial_number, project, withheld, probability, measure, follows_session)
SELECT n, id, trial_number, 'old', true, 0.5, 'kept', false
FROM learned_patterns, generate_series(1, $2) n WHERE id = $1
"""


async def rule_with(tenure, check=DRAFT, text=TEXT, **fields):
    """Told at every start, and on trial."""
    return await tenure.add(text, check=check, **{"pinned": True, "trial": True} | fields)


async def measured(tenure, rule):
    await tenure.sweep()
    return dict(map(tuple, await tenure.sql.fetch(MEASURED, rule)))


async def attempt(tenure, session, command=BREAK):
    return await tenure.recall("action", session, command=command)


async def test_the_outcome_is_whether_the_call_that_ran_kept_the_rule(tenure):
    rule = await rule_with(tenure, hold=True)
    cases = {
        "mended": ([ran("mended", BREAK, rejected=True), ran("mended", KEEP)], "success"),
        "repeated": ([ran("repeated", BREAK), ran("repeated", KEEP)], "failed"),
        "gave up": ([ran("gave up", "ls")], "failed"),
        "asked": ([said("asked", "make it a draft"), ran("asked", KEEP)], "failed"),
    }
    for session, (events, _) in cases.items():
        await tenure.send(ran(session, KEEP))
        await attempt(tenure, session)
        await tenure.send(*events, ended(session, "success"))
    for session in ("unasked", "no occasion", "still running"):
        await tenure.recall("start", session)
    await tenure.send(ran("unasked", KEEP), ended("unasked", "failed"), ran("still running", KEEP))
    await tenure.send(ran("no occasion", "ls"), ended("no occasion", "success"))

    expected = {"unasked": "success", "no occasion": "unknown", "still running": None}
    assert await measured(tenure, rule) == expected | {s: case[1] for s, case in cases.items()}


async def test_of_a_call_that_is_not_to_be_made_the_outcome_is_whether_it_was(tenure):
    rule = await rule_with(tenure, {"on": {"command": "git push"}, "match": "--force"})
    cases = {"again": ["git push", "git push --force"], "not": ["ls"], "idle": []}
    for session, commands in cases.items():
        await tenure.recall("start", session)
        await tenure.send(*(ran(session, c) for c in commands), ended(session, "success"))
    assert await measured(tenure, rule) == {"again": "failed", "not": "success", "idle": "unknown"}


async def test_a_rule_is_verified_though_every_session_succeeds_and_impact_says_so(
    tenure, processes
):
    rule = await tenure.add(TEXT, check=DRAFT, hold=True)
    for session in map(str, range(30)):
        held = (await attempt(tenure, session))["hold"]
        await tenure.send(ran(session, KEEP if held else BREAK), ended(session, "success"))
    await tenure.sweep()

    detail = await tenure.pattern(rule)
    assert (detail["status"], detail["evidence_tier"]) == ("validated", "verified")
    assert detail["proven"] and detail["follow_up"]["probability"] == 0.05
    shown = await processes.run("impact", TENURE_URL=tenure.url, TENURE_TOKEN=tenure.token)
    spared = detail["trial"]["served"]["successes"]
    assert f"Requests that nobody had to repeat: About {spared} (95% interval" in shown.out
    assert "not proven" not in shown.out


async def test_half_are_withheld_for_power_unless_the_share_was_set(
    tenure, start, database_url, processes
):
    rule = await rule_with(tenure)
    shown = await processes.run("patterns", "show", rule, TENURE_DATABASE_URL=database_url)
    assert "from 50% of sessions" in shown.out
    assert (await (await start(holdout_rate=0.2)).pattern(rule))["trial"]["probability"] == 0.2


async def test_the_share_falls_once_a_trial_has_had_its_sessions_for_power(tenure, database_url):
    rule = await rule_with(tenure)
    await tenure.sql.execute(ENROL_MANY, rule, SESSIONS_FOR_POWER - 2)
    settings = Settings(database_url=database_url, role="api")
    async with lifespan.running(settings) as one, lifespan.running(settings) as another:
        for session, address in zip("abcd", [one, another] * 2, strict=True):
            unset = Client(address.url, address.token)
            async with unset.http:
                await unset.recall("start", session)
    shares = "SELECT probability FROM trial_assignments WHERE project <> 'old' ORDER BY session_id"
    assert [row[0] for row in await tenure.sql.fetch(shares)] == [0.5, 0.5, 0.2, 0.2]


async def test_failing_sessions_say_nothing_against_a_rule(tenure):
    rule = await rule_with(tenure)
    await tenure.send(*sessions_with(rule, "-" * 12))
    detail = await tenure.pattern(rule)
    assert (detail["status"], detail["queued_for"]) == ("provisional", None)


async def test_warnings_that_keep_being_ignored_propose_a_hold_once(tenure):
    rule = await tenure.add(TEXT, check=DRAFT, pinned=True)

    async def warned(session, *commands):
        assert (await attempt(tenure, session))["patterns"]
        await tenure.send(*(ran(session, command) for command in commands))
        await tenure.sweep()
        return (await tenure.pattern(rule))["queued_for"]

    assert [await warned(s, BREAK) for s in "ab"] == [None, None]
    assert await warned("redone", BREAK, KEEP) is None
    assert "3 of the last 4 sessions that were warned" in await warned("c", BREAK)
    [queued] = (await tenure.get("/queue"))["patterns"]
    assert (queued["id"], queued["hold"]) == (rule, False)

    await tenure.decide("approve", rule)
    assert await warned("d", BREAK) is None


async def test_a_rule_that_telling_does_nothing_for_is_offered_a_hold_and_a_new_trial(tenure):
    rule = await rule_with(tenure)
    for session in map(str, range(6)):
        await tenure.recall("start", session)
    await tenure.send(
        *(e for s in map(str, range(6)) for e in (ran(s, BREAK), ended(s, "success")))
    )
    await tenure.sql.execute("""
        INSERT INTO trial_assignments (session_id, pattern_id, trial_number, project, withheld,
            probability, measure, follows_session, own_outcome)
        SELECT session_id || '-' || n, pattern_id, trial_number, project, n % 2 = 0, probability,
            measure, false, 'failed' FROM trial_assignments, generate_series(1, 100) n""")
    await tenure.sweep()
    detail = await tenure.pattern(rule)
    assert (detail["status"], detail["trial"]["verdict"]) == ("provisional", "no_useful_effect")
    assert "be held?" in detail["queued_for"]

    await tenure.decide("hold", rule)
    detail = await tenure.pattern(rule)
    assert (outcomes(detail["trial"]), detail["queued_for"]) == (0, None)
    assert all(alert["cleared_at"] for alert in (await tenure.get("/alerts"))["alerts"])


@pytest.mark.parametrize("still_needed", [True, False])
async def test_a_rule_rests_when_withheld_sessions_keep_it_and_wakes_at_a_break(
    tenure, still_needed
):
    rule = await tenure.add(TEXT, check=DRAFT)

    async def is_told(session=None):
        answer = await tenure.recall("prompt", session, text="pull requests", needed_only=True)
        return bool(answer["patterns"])

    for session in map(str, range(40)):
        obeys = await is_told(session) or not still_needed
        await tenure.send(ran(session, KEEP if obeys else BREAK), ended(session, "success"))
    await tenure.sweep()
    assert await is_told() == still_needed
    assert [p["id"] for p in await tenure.served()] == [rule]
    if not still_needed:
        [rest] = (await tenure.pattern(rule))["rests"]
        assert "sessions that went without it did not make its mistake" in rest["detail"]
        await tenure.send(ran("later", BREAK))
        await tenure.sweep()
        assert await is_told()


def test_a_rare_mistake_needs_a_longer_run_to_have_stopped():
    assert [has_stopped(clean, 0, 0) for clean in (9, 10)] == [False, True]
    assert [has_stopped(clean, 3, 100) for clean in (70, 80)] == [False, True]


def misuse(session, way_round="./report build"):
    error = "report: error: unrecognized arguments: --quick"
    return [ran(session, "./report build --quick", 2, error), ran(session, way_round)]


@pytest.mark.parametrize(("kind", "steps"), [("mistake", 1), ("fix", 2)])
async def test_a_learned_mistake_is_verified_by_not_happening_again(tenure, kind, steps):
    await tenure.send(*misuse("monday")[:steps], *misuse("tuesday")[:steps])
    await tenure.sweep()
    [rule] = await tenure.inventory(kind=kind, status="served")
    for session in map(str, range(20)):
        told = "--quick" in (await tenure.recall("start", session, needed_only=True))["context"]
        await tenure.send(misuse(session)[told], ended(session, "success"))
    await tenure.sweep()

    detail = await tenure.pattern(rule["id"])
    assert (detail["status"], detail["proven"], detail["rests"]) == ("validated", True, [])
    [report] = (await tenure.get("/impact"))["projects"]
    [pool] = [each for each in report["pooled"] if each["kind"] == kind]
    assert (pool["measure"], pool["verdict"]) == ("repeated_mistakes", "helps")


async def test_a_lint_rule_fails_when_the_session_breaks_one_again(tenure):
    def change(session, output):
        return [edited(session, "/work/api/a.py"), ran(session, "ruff check", 1, output, **HERE)]

    finding = "a.py:1:1: F401 `os` imported but unused"
    await tenure.send(*(event for session in "abc" for event in change(session, finding)))
    await tenure.sweep()
    [rule] = await tenure.inventory(kind="lint", status="served")
    for session, output in {"again": finding, "clean": "All checks passed!"}.items():
        await tenure.recall("edit", session, path="/work/api/a.py", **HERE)
        await tenure.send(*change(session, output), ended(session, "success"))
    assert await measured(tenure, rule["id"]) == {"again": "failed", "clean": "success"}
