"""Putting sources and pages in, and looking for them, over HTTP."""

from tests.support import PROJECT, SIGNED, eventually


async def add(tenure, name, text, project=PROJECT, **about):
    source = {"project": project, "name": name, "text": text, **about}
    return (await tenure.post("/sources", source))["id"]


async def search(tenure, q, project=PROJECT, **params):
    return await tenure.get("/search", q=q, **({"project": project} if project else {}), **params)


async def found(tenure, q, project=PROJECT, **params):
    return [hit["name"] for hit in (await search(tenure, q, project, **params))["hits"]]


async def publish(tenure, name, title, text, project=PROJECT):
    """A person's page that repeats a source of its own, which is named `<name>.md`."""
    await add(tenure, f"{name}.md", text, project)
    page = {"project": project, "name": name, "title": title, "kind": "topic"}
    job = await tenure.post("/pages", page | {"body": f"{text}[^{name}.md]"} | SIGNED)
    await tenure.post(f"/jobs/{job['id']}/approve", SIGNED)


async def judged(tenure):
    """Wait until the judge has nothing left that is not put off."""
    query = "SELECT NOT EXISTS (SELECT FROM source_tasks WHERE trouble IS NULL)"
    await eventually(lambda: tenure.sql.fetchval(query), seconds=60)
