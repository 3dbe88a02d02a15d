"""Reading published pages, and a person's changes to them."""

from collections.abc import AsyncIterator
from typing import Annotated, NamedTuple
from uuid import UUID

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from tenure.core.paging import ProjectPaging
from tenure.core.text import Identifier, Name, Project
from tenure.db import snapshot, transaction
from tenure.knowledge.pages import drafts, editing, job_service, reading, vault
from tenure.knowledge.pages.checking import Checks
from tenure.knowledge.pages.texts import Change
from tenure.knowledge.upkeep import uses
from tenure.web.access import READ_ACCESS, Admin, AgentOrReader, Decision, Reader, Reviewer, Runtime
from tenure.web.streaming import begun

_Version = Annotated[int, Field(ge=1, lt=2**31)]


class PagesQuery(ProjectPaging):
    stale: bool | None = None
    source_id: UUID | None = Field(None, description="Only pages that cite this source.")
    withdrawn: bool = Field(False, description="Those that were withdrawn instead. Needs `read`.")
    called: Name | None = Field(None, description="Part of a name or a title.")


class PageDecision(Decision):
    project: Project | None = Field(None, description="Without it, a page of every project.")
    base_version: int | None = Field(None, description="Refuse it unless the page is still this.")


class PageWriting(PageDecision, editing.Edit):
    pass


class Restoring(PageDecision):
    version: _Version


class ReviewedVersion(reading.Version):
    review: drafts.Review | None


class History(BaseModel):
    versions: list[ReviewedVersion] = Field(description="Newest first.")


class Preview(NamedTuple):
    page: Change
    checks: Checks
    citations: list[reading.Citation]


async def list_pages(
    query: Annotated[PagesQuery, Query()], runtime: Runtime, caller: AgentOrReader
) -> reading.Listing:
    """Published pages, by name. `called` is part of a name or title. `withdrawn` needs `read`."""
    if query.withdrawn:
        READ_ACCESS.admit(caller)
    async with snapshot(runtime.pool) as conn:
        filters = query.model_dump(exclude={"project"})
        return await reading.listing(conn, caller.narrow_to(query.project), **filters)


async def get_page(
    name: Name,
    runtime: Runtime,
    caller: AgentOrReader,
    project: Project | None = None,
    version: _Version | None = None,
    session_id: Identifier | None = None,
) -> reading.Page:
    """The project's page of this name, or else the global one. An old `version` needs `read`."""
    caller.require_sight_of(project)
    if version is not None:  # it may have been replaced or withdrawn for a reason
        READ_ACCESS.admit(caller)
    async with snapshot(runtime.pool) as conn:
        page = await reading.get(conn, project, name, version)
    if version is None:  # whoever names a version is looking after the page, not using it
        await uses.opened(runtime.pool, uses.Asker(project, session_id, caller.name), page.id)
    return page


async def list_versions(
    name: Name, runtime: Runtime, caller: Reader, project: Project | None = None
) -> History:
    """Every version of a page, each with its review."""
    caller.require_sight_of(project)
    async with snapshot(runtime.pool) as conn:
        versions = [
            ReviewedVersion(**dict(each), review=await drafts.review_of(conn, each.draft_id))
            for each in await reading.history(conn, project, name)
        ]
    return History(versions=versions)


async def write_page(body: PageWriting, runtime: Runtime, caller: Admin) -> job_service.JobDetail:
    """Submit a person's page, to wait for approval. 422 if it fails the structure check."""
    caller.require(body.project)
    async with transaction(runtime.pool) as conn:
        job_id = await editing.write(conn, body.project, body, body.signed_with(caller))
    return await job_service.get_job(job_id, runtime, caller)


async def preview_page(
    project: str | None, edit: editing.Edit, runtime: Runtime, caller: Admin
) -> Preview:
    caller.require(project)
    async with snapshot(runtime.pool) as conn:
        [page], checks = await editing.examine(conn, project, edit)
        return Preview(page, checks, await reading.citations(conn, page.source_ids, []))


async def restore_page(
    name: Name, body: Restoring, runtime: Runtime, caller: Reviewer
) -> reading.Version:
    """Publish an old version of a page again, as the newest, in a person's name."""
    caller.require(body.project)
    async with transaction(runtime.pool) as conn:
        await editing.require_version(conn, body.project, name, body.base_version)
        await editing.restore(conn, body.project, name, body.version, body.signed_with(caller))
        return (await reading.history(conn, body.project, name))[0]


async def withdraw_page(
    name: Name, body: PageDecision, runtime: Runtime, caller: Reviewer
) -> reading.Version:
    """Take a page away from readers. Its versions stay, and can be restored."""
    caller.require(body.project)
    async with transaction(runtime.pool) as conn:
        await editing.require_version(conn, body.project, name, body.base_version)
        await editing.withdraw(conn, body.project, name, body.signed_with(caller))
        return (await reading.history(conn, body.project, name))[0]


async def export_vault(
    runtime: Runtime, caller: Reader, project: Project | None = None
) -> StreamingResponse:
    """The files of a Markdown vault, as JSON lines of `path` and `text`."""
    caller.require_sight_of(project)

    async def lines() -> AsyncIterator[str]:
        async with snapshot(runtime.pool) as conn:
            async for file in vault.files(conn, project):
                yield f"{file.model_dump_json()}\n"

    return StreamingResponse(await begun(lines()), media_type="application/x-ndjson")
