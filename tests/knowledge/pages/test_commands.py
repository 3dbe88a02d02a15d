"""The commands as a person runs them, with no service running."""

import json
import re

import pytest
import yaml

from tenure.db.backup import backup
from tenure.db.restore import inspect, restore
from tests.knowledge.pages.scripts import (
    REFUNDS,
    TIMEOUT,
    add_source,
    begin,
    body,
    draft,
    finish,
    key,
    labels,
    page,
    publish,
    write,
)
from tests.support import PROJECT, SIGNED, started

WHY = ("--reason", "testing")


@pytest.fixture
def run(processes, database_url):
    async def run(*args, **env):
        return await processes.run("knowledge", *args, TENURE_DATABASE_URL=database_url, **env)

    return run


@pytest.fixture
def ask(processes, tenure):
    """Through the test's service, which spares each command the start of its own."""

    async def ask(*args):
        return await processes.run(*args, TENURE_URL=tenure.url, TENURE_TOKEN=tenure.token)

    return ask


async def test_compile_does_the_work_itself_and_says_where_it_stopped(models, tenure, run, ask):
    source = await add_source(tenure)
    models.script(writer=[draft(body(source))])
    stopped = await run("compile", "--project", PROJECT)
    assert stopped.code == 1 and "no reviewer is here" in stopped.out
    assert "Nothing is lost" in stopped.out

    models.script(reviewer=[labels(source)])
    done = await ask("knowledge", "compile", "--project", PROJECT)
    assert (done.code, done.out.split()[2:]) == (0, ["published", "gateway."])
    shown = (await ask("knowledge", "job", done.out.split()[1])).out
    assert f"+{TIMEOUT}" in shown and "The writer (scripted-writer) read 700 tokens" in shown


async def test_a_person_writes_approves_and_restores_a_page(tenure, ask, tmp_path):
    source = await add_source(tenure)
    await publish(tenure, body(source, REFUNDS))
    file = tmp_path / "page.md"
    text = f"\r\n# The gateway\r\n\r\n{TIMEOUT} [^runbook.md] It waits 45 days.\r\n"
    file.write_bytes(text.encode("utf-8-sig"))
    here = ("--project", PROJECT)

    written = await ask("knowledge", "write", "gateway", file, "--label", "pay", *here, *WHY)
    assert "no source has the number 45" in written.out
    job = re.search(r"approve (\w+)", written.out)[1]
    assert job in (await ask("patterns", "list", "--status", "queued")).out
    assert (await ask("knowledge", "approve", job, "--overrule", *WHY)).code == 0
    printed = (await ask("knowledge", "page", "Gateway", *here)).out
    assert printed.startswith("# The gateway\n") and "No model has reviewed it" in printed
    assert "version 3" in (await ask("knowledge", "restore", "gateway", 1, *here, *WHY)).out
    assert (await page(tenure))["body"] == body(source, REFUNDS)


async def test_a_person_lists_retries_discards_and_withdraws(models, tenure, ask):
    source = await add_source(tenure)
    models.script(
        writer=[draft("Too short.")] * 3 + [draft(body(source))], reviewer=[labels(source)]
    )
    held, here = (await finish(tenure, await begin(tenure)))["id"][:8], ("--project", PROJECT)
    unwanted = (await write(tenure, body(source), name="other"))["id"][:8]

    async def say(*args):
        return " ".join((await ask("knowledge", *args)).out.split())

    assert f"{held} compile held runbook.md" in await say("jobs", "--state", "held", *here)
    assert await say("discard", unwanted, *WHY) == f"Job {unwanted} is discarded."
    assert await say("retry", held, *WHY) == f"Job {held} published gateway."
    assert "gateway entity 1 Gateway" in await say("pages", *here)
    assert "Withdrawn by" in await say("withdraw", "gateway", *here, *WHY)
    assert await page(tenure) is None


async def test_the_vault_mirrors_the_pages_and_spares_what_people_changed(tenure, ask, tmp_path):
    source, title = await add_source(tenure, name="../../[x].md"), 'A: "b"\n--- ]] c'
    await publish(tenure, f"{body(source)} See [[网关]] (inference).", title=title, labels=["pay"])
    await publish(tenure, body(source), name="../网关", kind="entity")
    vault = tmp_path / "vault"
    export = ("knowledge", "export", vault, "--project", PROJECT)

    def files():
        return {str(file.relative_to(vault)) for file in vault.rglob("*.md")}

    assert "2 pages and 1 source " in (await ask(*export)).out
    raw, gateway = f"raw/{key(source)}.md", vault / "wiki/topics/gateway.md"
    assert files() == {"index.md", "log.md", raw, "wiki/topics/gateway.md", "wiki/entities/网关.md"}
    _, front, text = gateway.read_text().split("---\n", 2)
    assert yaml.safe_load(front)["title"] == 'A: "b" --- ]] c' and f"(../../{raw})" in text
    assert TIMEOUT in (vault / raw).read_text() and "[[网关]]" in (vault / "index.md").read_text()

    await tenure.post("/pages/网关/withdraw", {"project": PROJECT, **SIGNED})
    (vault / "mine.md").write_text("Mine.")
    gateway.write_text("Edited.")
    refused = await ask(*export)
    assert refused.code == 1 and "gateway.md has changes" in refused.err
    assert gateway.read_text() == "Edited." and len(files()) == 6
    gateway.unlink()
    assert (await ask(*export, "--json")).json["project"] == PROJECT
    assert files() == {"index.md", "log.md", raw, "wiki/topics/gateway.md", "mine.md"}
    assert len(json.loads((vault / ".tenure-vault.json").read_text())) == 4


async def test_pages_and_their_reviews_come_back_from_a_backup(
    models, tenure, database_url, databases, tmp_path
):
    source = await add_source(tenure)
    models.script(writer=[draft(body(source))], reviewer=[labels(source)])
    await finish(tenure, await begin(tenure))
    await backup(database_url, path := tmp_path / "backup.zip")
    name, url = await databases.create()
    await restore(url, path, inspect(path), embedded=False)
    async with started(url) as restored:
        assert await page(restored) == await page(tenure) is not None
    await databases.drop(name)
