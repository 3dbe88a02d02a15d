"""What lint finds, and what a person can do about it."""

from tests.knowledge.pages.scripts import (
    REFUNDS,
    RUNBOOK,
    TIMEOUT,
    add_source,
    body,
    draft,
    finish,
    page,
    publish,
)
from tests.knowledge.upkeep.stories import (
    WRONG,
    after_upkeep,
    choices,
    choose,
    overruled,
    passes,
    problem,
    wrong_page,
)


async def linted(tenure):
    await tenure.post("/upkeep/run")
    return {(p["kind"], p["page"]): p for p in (await tenure.get("/problems"))["problems"]}


async def test_dead_links_orphans_and_stale_pages_are_found_once_and_settled(models, tenure):
    source = await add_source(tenure)
    await publish(tenure, body(await add_source(tenure, project=None)), name="style", project=None)
    await overruled(tenure, f"{body(source)} See [[Ledger|the books]] and [[style]].")
    assert (await linted(tenure)).keys() == {("dead_link", "gateway")}
    await overruled(tenure, f"{body(source)} See [[gateway]] and [[refunds]].", name="refunds")
    found = await linted(tenure)
    assert found.keys() == {("dead_link", "gateway"), ("orphan", "refunds")}
    dead, orphan = found["dead_link", "gateway"]["id"], found["orphan", "refunds"]["id"]
    assert [each["id"] for each in (await tenure.get("/queue"))["problems"]] == [dead]

    await choose(tenure, orphan, "dismiss")
    assert (await after_upkeep(tenure, orphan))["state"] == "dismissed"
    assert choices(await problem(tenure, dead)) == ["unlink", "dismiss"]
    models.script(reviewer=[passes(source)])
    await finish(tenure, {"id": (await choose(tenure, dead, "unlink"))["job_id"]})
    assert "See the books and [[style]]." in (await page(tenure))["body"]
    assert (await after_upkeep(tenure, dead))["state"] == "fixed"

    newer = await add_source(tenure, f"{RUNBOOK}\nRevised.")
    found = await linted(tenure)
    job = (await choose(tenure, found["stale", "gateway"]["id"], "fix"))["job_id"]
    models.script(writer=[draft(body(newer))], reviewer=[passes(newer)])
    await finish(tenure, {"id": job})
    await overruled(tenure, body(newer), name="refunds")
    found = await linted(tenure)
    assert [found["stale", name]["state"] for name in ("gateway", "refunds")] == ["fixed", "gone"]
    assert not (await page(tenure))["stale"]


async def test_the_sources_say_which_of_two_contradicting_pages_is_fixed(judge, tenure):
    source = await wrong_page(tenure)
    await publish(tenure, body(source), name="ledger")
    pair = {"sentence": WRONG, "other_page": "ledger", "other_sentence": TIMEOUT}
    invented = {"sentence": REFUNDS, "other_page": "ledger", "other_sentence": "Retry them."}
    mirrored = {"sentence": TIMEOUT, "other_page": "gateway", "other_sentence": WRONG}
    judge.scripts["other_pages"] += [{"contradictions": c} for c in ([pair, invented], [mirrored])]
    judge.finds("confirmed", source)
    judge.finds("rejected", source)
    await linted(tenure)
    await linted(tenure)
    found = (await tenure.get("/problems"))["problems"]
    states = sorted((p["page"], p["state"]) for p in found if p["kind"] == "contradiction")
    assert states == [("gateway", "fixing"), ("ledger", "rejected")]
    assert len(judge.asked["other_pages"]) == 2
