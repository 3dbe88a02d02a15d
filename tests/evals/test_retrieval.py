"""The bank, and scores of the real search and recall."""

import json
from math import log2

import asyncpg
import pytest

from tenure.evals.metrics import METRICS
from tests.knowledge.pages.scripts import REFUNDS, TIMEOUT, add_source, body, publish
from tests.support import PROJECT, SIGNED

HERE = ("--project", PROJECT)
EVERY_ROW = """
SELECT tablename, query_to_xml(format('SELECT * FROM %I', tablename), true, true, '')::text
FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'eval_runs'
"""


async def ask(tenure, *questions, project=PROJECT):
    return await tenure.post("/evals/questions", {"project": project, "questions": questions})


async def bank(tenure, **params):
    return (await tenure.get("/evals/questions", project=PROJECT, **params))["questions"]


async def scored(tenure, kind="search", **fields):
    return await tenure.post(f"/evals/{kind}", {"project": PROJECT, **fields})


def means(run):
    return {name: each["mean"] for name, each in run["scores"].items() if name != "seconds"}


async def zoo(tenure):
    """`otter` finds a, b and c in that order, and `heron` finds d."""
    texts = {"a": "otter otter otter", "b": "otter otter mud", "c": "otter mud mud", "d": "heron"}
    for name, text in texts.items():
        await add_source(tenure, text, f"{name}.md")
    await ask(
        tenure,
        {"question": "heron", "gold_sources": "d.md"},
        {"question": "otter", "gold_sources": ["c.md", "d.md"], "type": "Synth"},
        {"question": "walrus", "gold_sources": "a.md"},
        {"question": "penguin", "answerable": False},
    )


async def test_search_is_scored_beside_its_floor_and_leaves_no_trace(tenure, run):
    await zoo(tenure)
    before = await tenure.sql.fetch(EVERY_ROW)
    found = await scored(tenure)
    assert await tenure.sql.fetch(EVERY_ROW) == before
    # First; third, with one of two; and not at all.
    ndcg = (1 + (1 / 2) / (1 + 1 / log2(3)) + 0) / 3
    assert means(found) == pytest.approx(
        {"hit@1": 1 / 3, "hit@3": 2 / 3, "hit@10": 2 / 3, "recall@10": 1 / 2}
        | {"mrr": (1 + 1 / 3) / 3, "ndcg": ndcg, "silent": 1}
    )
    assert found["scores"]["hit@1"]["chance"] == pytest.approx((1 / 4 + 2 / 4 + 1 / 4) / 3)
    assert found["groups"]["type synth"]["mrr"]["mean"] == pytest.approx(1 / 3)
    assert await tenure.get(f"/evals/runs/{found['id']}") == found

    small = await run("search", *HERE, "--min", "hit@10=0.6")
    assert small.code == 3 and "refused. The corpus is too small to fail" in small.out
    assert "hit@10 0.667 1.000 3" in " ".join(small.out.split())
    assert "walrus: No gold is in the first 10." in small.out

    for number in range(50):
        await add_source(tenure, "Nothing to see.", f"{number}.md")
    assert (await run("search", *HERE, "--min", "HIT@3=0.66")).code == 0
    failed = await run("search", *HERE, "--min", "hit@3=0.7", "--min", "hit@10=0.6")
    assert failed.code == 1 and "hit@3 >= 0.7: failed. It is 0.667." in failed.out
    assert "refused. With so few questions (3)" in failed.out
    assert "mrr=0.7" in (await run("search", *HERE, "--min", "map=high")).err


async def test_runs_are_compared_only_when_comparable(tenure, run):
    await zoo(tenure)
    await scored(tenure)
    await scored(tenure, mode="keyword")
    same = await run("compare", 1, 2)
    assert "nothing that Tenure knows of" in same.out and "no change" in same.out

    await add_source(tenure, "A walrus.", "a.md")
    await scored(tenure)
    assert "They differ in corpus: 4 (" in (await run("compare", 2, 3)).err
    across = (await run("compare", 2, 3, "--across-corpora", "--json")).json
    assert across["changed"].keys() == {"corpus"}
    assert across["scores"]["mrr"] == pytest.approx(
        {"before": 4 / 9, "after": 5 / 6, "rose": 2, "fell": 0, "p": 0.5}
    )

    await scored(tenure)
    await ask(tenure, {"question": "Walrus", "gold_sources": "b.md"})
    await scored(tenure)
    await scored(tenure, "tools", flows=[{"scenario": "s", "steps": []}], calls=[])
    assert "differ in questions" in (await run("compare", 4, 5, "--across-corpora")).err
    assert "kind: search and tools" in (await run("compare", 5, 6)).err
    assert "There is no run 7" in (await run("compare", 5, 7)).err
    listed = (await run("runs", *HERE, "--kind", "search", "--limit", 1)).out
    assert listed.split("\n")[1].startswith("5 ") and "4 more" in listed
    assert "Run 1: search in acme/api" in (await run("run", 1)).out
    with pytest.raises(asyncpg.IntegrityConstraintViolationError):
        await tenure.sql.execute("UPDATE eval_runs SET scores = '{}'")

    outsider = await tenure.bearer("admin", projects=["acme/web"])
    for path in ("runs/1", "comparison?before=1&after=2", f"questions?project={PROJECT}"):
        assert (await tenure.http.get(f"/evals/{path}", headers=outsider)).status_code == 403
    assert (await tenure.http.get("/evals/runs", headers=outsider)).json()["total"] == 0
    for path in ("search", "recall", "answers", "questions/write", "reviewer"):
        sent = await tenure.http.post(f"/evals/{path}", json={"project": PROJECT}, headers=outsider)
        assert sent.status_code == 403


async def test_an_answerable_question_has_gold_and_is_set_aside_without_it(tenure, run):
    source = await add_source(tenure)
    await publish(tenure, body(source))
    good = {"question": "gateway timeout", "gold_pages": "Gateway"}
    for bad, why in [
        ({"question": "Why?"}, "needs gold_pages"),
        (good | {"answerable": False}, "can have no gold"),
        (good | {"gold_patterns": "0123abcd"}, "for search"),
        ({"question": "Why?", "gold_pages": "ledger"}, "no page named ledger"),
        (good | {"gold_sources": "runbook.md"}, "there twice"),
    ]:
        sent = {"project": PROJECT, "questions": [good, bad]}
        refused = await tenure.http.post("/evals/questions", json=sent)
        assert refused.status_code == 422 and why in refused.text
    assert await bank(tenure) == []

    factual = good | {"question": "How long?", "key_facts": "30 seconds"}
    await ask(tenure, good, factual, {"question": "refunds", "gold_sources": "runbook.md"})
    for change in (
        "gold_pages = '{}'",
        "gold_pages = '{\"\"}'",
        "answerable = false",
        "origin = origin",
    ):
        with pytest.raises(asyncpg.IntegrityConstraintViolationError):
            await tenure.sql.execute(f"UPDATE eval_questions SET {change}")
    of_pages = await tenure.post("/evals/search", {"project": PROJECT, "kind": "page"})
    assert of_pages["scores"]["mrr"] == {"mean": 1 / 2, "n": 2, "chance": 1}
    assert "other kind, left out: 1" in of_pages["notes"][0]

    await publish(tenure, body(source, REFUNDS, TIMEOUT))
    [changed] = await bank(tenure, stale=True)
    assert (changed["question"], "has changed" in changed["stale"]) == ("How long?", True)
    assert await ask(tenure, factual) == {"added": 0, "updated": 1}
    assert await bank(tenure, stale=True) == []

    await tenure.post("/pages/gateway/withdraw", {"project": PROJECT, **SIGNED})
    found = await scored(tenure)
    assert found["scores"]["mrr"]["n"] == 1 and "set aside: 2" in found["notes"][0]
    assert (await run("questions", *HERE, "--stale")).out.count("no page named gateway") == 2
    await tenure.post("/pages/gateway/restore", {"project": PROJECT, "version": 2, **SIGNED})
    assert await bank(tenure, stale=True) == []

    await tenure.post(f"/sources/{source}/reject", SIGNED)
    assert "removed: 2" in (await run("remove", changed["id"][:8], "--stale", *HERE)).out
    assert [each["question"] for each in await bank(tenure)] == ["gateway timeout"]


async def test_forgetting_erases_the_questions_and_runs_made_from_it(tenure):
    source = await add_source(tenure)
    await publish(tenure, body(source))
    await ask(tenure, {"question": "gateway", "gold_pages": "gateway"})
    await ask(tenure, {"question": "penguin", "answerable": False})
    await ask(tenure, {"question": "penguin", "answerable": False}, project="acme/web")
    await scored(tenure)
    assert (await tenure.post("/forget", {"source_id": source, **SIGNED}))["evals"] == 2
    assert (await tenure.post("/forget", {"project": PROJECT, **SIGNED}))["evals"] == 1
    assert await tenure.sql.fetchval("SELECT array_agg(project) FROM eval_questions") == [
        "acme/web"
    ]
    refused = await tenure.http.post("/evals/search", json={"project": "acme/web"})
    assert refused.status_code == 409 and "tenure eval import" in refused.text


async def test_recall_is_scored_the_same_way_and_tells_no_session(start):
    tenure = await start(holdout_rate=0.5)
    cents = await tenure.add("Keep prices in whole cents.")
    utc = await tenure.add("Store every timestamp in UTC.")
    pinned = await tenure.add("Read the handbook first.", pinned=True)
    gone = await tenure.add("Deploy on Fridays.")
    await ask(
        tenure,
        {"question": "How do we round prices?", "gold_patterns": cents[:8]},
        {"question": "Which clock do we use?", "gold_patterns": utc},
        {"question": "A new session", "moment": "start", "gold_patterns": pinned},
        {"question": "When do we deploy?", "gold_patterns": gone},
        {"question": "Parse this timestamp", "moment": "prompt", "answerable": False},
    )
    await tenure.decide("disable", gone)
    before = await tenure.sql.fetch(EVERY_ROW)
    found = await scored(tenure, "recall", gates={"hit@3": 0.5})
    assert await tenure.sql.fetch(EVERY_ROW) == before
    assert means(found) == pytest.approx({**dict.fromkeys(METRICS, 2 / 3), "silent": 0})
    assert found["scores"]["mrr"]["chance"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
    assert found["gates"][0]["result"] == "refused" and "set aside: 1" in found["notes"][0]


async def test_a_file_gives_the_same_questions_however_it_was_saved(tenure, run, tmp_path):
    await add_source(tenure, name="a.md")
    await add_source(tenure, "More.", name="b.md")
    rows = [
        {"question": "Why, café?", "gold_sources": ["a.md", "b.md"], "key_facts": ["30"]},
        {"question": "Who?", "answerable": False, "origin": "model", "written_by": "m"},
    ]
    table = (
        "Our questions;;\r\n\r\n"
        "Question;Gold Sources;keyFacts;ANSWERABLE;Origin;Written by;Notes\r\n"
        'Why, café?;"a.md\nb.md";30;;;;seen\r\n;;;;;;\r\nWho? ;;;No;Model;m\r\n'
    )
    kept = []
    for name, data in {
        "first.jsonl": "\n\n".join(map(json.dumps, rows)).encode(),
        "array.json": json.dumps(rows, indent=2).encode("utf-8-sig"),
        "sheet.csv": table.encode("utf-16"),
    }.items():
        (tmp_path / name).write_bytes(data)
        done = await run("import", tmp_path / name, *HERE)
        assert done.code == 0, done.err
        kept.append(await bank(tenure))
    assert kept[0] == kept[1] == kept[2] and "not used: 'notes'" in done.err
    assert [(q["origin"], q["imported_from"], q["type"]) for q in kept[2]] == [
        ("imported", "first.jsonl", "fact"),
        ("model", "first.jsonl", "negative"),
    ]

    for data, why in [
        (b'{"question": "A", "answerable": false}\n\n{"question": "B"}', "line 3: an answerable"),
        (b'{"question": "A", "answerable": false}\n{"quest', "line 2: not JSON"),
        (b"question,gold_sources\nWhy, then?,a.md\n", "line 2: a value is in a column"),
        (b'question\n"Never closed\n', "line 2: unexpected end"),
        (b"question\ncaf\xe9\n", "not UTF-8"),
        (b"[" * 100_000, "too deep"),
        (b"[]", "no records"),
        (b"Some prose.", "neither JSON nor a table"),
    ]:
        (tmp_path / "bad").write_bytes(data)
        assert why in (await run("import", tmp_path / "bad", *HERE)).err
    assert await bank(tenure) == kept[0]
