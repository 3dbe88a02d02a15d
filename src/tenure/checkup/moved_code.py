"""Hold a project's patterns, pages and instructions against the names that its code has lost.

It takes two requests. The index says which lost names the memory uses, and then the working tree,
which only the caller sees, says which of those have left no trace.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.checkup.instructions import known_files
from tenure.core.errors import Conflict
from tenure.core.text import Name, Project, digest
from tenure.db import Connection, Record, transaction
from tenure.knowledge.code import files, names
from tenure.knowledge.code.references import LostNames, Reference
from tenure.knowledge.code.service import CodeHead
from tenure.knowledge.pages import jobs, markup
from tenure.knowledge.upkeep.problems import Found
from tenure.patterns.lifecycle import outdated
from tenure.web.access import Pipeline, Runtime

Finder = Callable[[str], list[Reference]]

_HEAD = """
INSERT INTO code_heads VALUES ($1, $2, $3, $4)
ON CONFLICT (project) DO UPDATE SET commit = $2, committed_at = $3, branch = $4
"""
_PAGES = "SELECT id, project, name, body FROM published_pages WHERE project = $1 ORDER BY name"
_PAGE_PROBLEMS = """
SELECT id, state FROM problem_overview WHERE project = $1 AND (kind, origin) = ('outdated', 'lint')
"""
_WAITING = """
SELECT 'pattern' AS what, id::text AS name, pattern_signature AS text, problem,
       CASE status WHEN 'deprecated' THEN 'It is no longer told.'
                   ELSE 'It is still told: only a person retires a rule with a check.' END AS state
FROM outdated_patterns JOIN learned_patterns ON id = pattern_id
WHERE project = $1 AND strpos(queued_for, problem) > 0
UNION ALL
SELECT 'page', page, sentence, reason, 'Agents are no longer pointed to it.' FROM problem_overview
WHERE project = $1 AND (kind, origin) = ('outdated', 'lint') AND state IN ('open', 'reopened')
ORDER BY what DESC, text, name
"""


class CodeTree(CodeHead):
    project: Project
    tree: str = Field(description="A digest of the paths and hashes that the caller has sent.")
    deleted: dict[Name, Name | None] = Field(
        description="The paths that git saw go, each with what it was renamed to."
    )


class LostName(BaseModel):
    kind: names.Kind
    name: Name
    place: str = Field("", description="Where it was defined.")


class LostInCode(BaseModel):
    project: Project
    names: list[LostName]


class Outdated(BaseModel):
    what: Literal["pattern", "page"]
    name: str = Field(description="A pattern's id, or a page's name.")
    text: str
    problem: str
    state: str = Field(description="What has become of it, in words.")


class Compared(BaseModel):
    outdated: list[Outdated] = Field(description="But for those that a person has decided on.")
    restored: list[UUID] = Field(description="Patterns that are told again.")


async def note_tree(body: CodeTree, runtime: Runtime, caller: Pipeline) -> LostInCode:
    """Take the indexed files as the main branch, and list the lost names that memory uses."""
    caller.require(project := body.project)
    async with transaction(runtime.pool) as conn:
        await files.hold(conn, project)
        if files.tree_id(await files.hashes(conn, project)) != body.tree:
            raise Conflict("Another working tree was indexed meanwhile. Run `tenure index` again.")
        await conn.execute(_HEAD, project, body.commit, body.committed_at, body.branch)
        known = await names.update(conn, project, body.deleted)
        texts = [advice for _, advice in await outdated.judged(conn, project)]
        texts += [sentence for _, sentence in await _sentences(conn, project)]
        for file in await known_files(conn, project):
            texts += file.text.split("\n")

    def used() -> list[LostName]:
        lost = LostNames(known)
        found = {each[:3] for text in texts for each in lost.named_in(text)}
        return [LostName(kind=kind, name=name, place=place) for kind, name, place in sorted(found)]

    return LostInCode(project=project, names=await asyncio.to_thread(used))


async def note_gone(body: LostInCode, runtime: Runtime, caller: Pipeline) -> Compared:
    """Stop telling what relies on these names, queue it, and restore what no longer does."""
    from tenure.knowledge.upkeep import lint  # It loads the models' upkeep, which no checkup needs.

    caller.require(project := body.project)
    async with transaction(runtime.pool) as conn:
        await files.hold(conn, project)
        gone = [[each.kind, each.name] for each in body.names]
        await conn.execute("UPDATE code_heads SET gone = $2 WHERE project = $1", project, gone)
        find = await finder(conn, project)
        findings = await asyncio.to_thread(_of_patterns, find, await outdated.judged(conn, project))
        restored = await outdated.settle(conn, project, findings, runtime.settings)
    # By itself, since other writers take the locks of patterns and of pages in either order.
    async with transaction(runtime.pool) as conn:
        await jobs.hold_writers(conn)
        problems = await asyncio.to_thread(_of_pages, find, await _sentences(conn, project))
        await lint.reconcile(conn, problems, await conn.fetch(_PAGE_PROBLEMS, project))
        return Compared(outdated=await outdated_memory(conn, project), restored=restored)


async def outdated_memory(conn: Connection, project: str) -> list[Outdated]:
    """The patterns and pages that wait for a person because their code is gone."""
    return [Outdated(**row) for row in await conn.fetch(_WAITING, project)]


async def finder(conn: Connection, project: str) -> Finder:
    """Finds in a text the names that were gone when the project was last indexed."""
    gone = await conn.fetchval("SELECT gone FROM code_heads WHERE project = $1", project)
    if not gone:
        return lambda _: []
    lost = await asyncio.to_thread(LostNames, await names.known(conn, project))
    confirmed = set(map(tuple, gone))
    return lambda text: [each for each in lost.named_in(text) if each[:2] in confirmed]


async def _sentences(conn: Connection, project: str) -> list[tuple[Record, str]]:
    pages = await conn.fetch(_PAGES, project)
    return await asyncio.to_thread(
        lambda: [(page, place.sentence) for page in pages for place in markup.places(page["body"])]
    )


def _problem(found: Sequence[Reference]) -> str:
    return " ".join(each.problem for each in found)


def _of_patterns(find: Finder, patterns: list[Record]) -> dict[UUID, outdated.Finding]:
    return {
        pattern_id: outdated.Finding([each.name for each in found], _problem(found))
        for pattern_id, advice in patterns
        if (found := find(advice))
    }


def _of_pages(find: Finder, sentences: list[tuple[Record, str]]) -> list[Found]:
    return [
        Found(
            id=digest(str(page["id"]), sentence, *(each.name for each in found)),
            project=page["project"],
            page=page["name"],
            kind="outdated",
            sentence=sentence,
            reason=_problem(found),
            origin="lint",
            reported_by="the code index",
        )
        for page, sentence in sentences
        if (found := find(sentence))
    ]
