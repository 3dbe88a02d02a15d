"""Keeping the code index, and asking it for the code that fits a question."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from tenure.core.file_roles import is_test_file
from tenure.core.scopes import Scope
from tenure.core.text import Body, Name, NullIsAbsent, Project, token_count
from tenure.db import snapshot, transaction
from tenure.knowledge import search
from tenure.knowledge.code import files
from tenure.knowledge.code.files import CodeChanges, CodePiece
from tenure.web.access import AgentOrReader, Producer, Runtime

# Further down, pieces share only a stray word with the question.
MAX_PIECES = 20
# Tests repeat the words of what they test, and would crowd it out. Unless they are asked for, the
# first of them counts as fourth, and the second as eighth.
TEST_HANDICAP = 4
DEFAULT_TOKENS = 4_000
MaxTokens = Annotated[
    int, Field(ge=1, le=1_000_000, description="For all pieces, with their paths and hashes.")
]

# Equals come in the same order, whichever was indexed first.
_PIECES = """
SELECT id, name, title, text, labels
FROM unnest($1::uuid[], $2::float8[]) found(id, score) JOIN search_documents USING (id)
ORDER BY score DESC, name, labels -> 'lines'
"""
_IS_INDEXED = "SELECT EXISTS (SELECT FROM code_files WHERE project = $1)"


class CodeHead(BaseModel):
    commit: str = Field(pattern=r"^[0-9a-f]{0,64}$", description="Empty before the first commit.")
    committed_at: int = Field(ge=0, lt=2**62, description="In seconds since 1970.")
    branch: Name | None = Field(None, description="The main branch, which is then remembered.")


class CodeIndex(BaseModel):
    files: dict[str, str] = Field(description="Each path, with its hash.")
    head: CodeHead | None = Field(description="Where memory was last held against the code.")
    may_compare: bool = Field(description="Whether this token may do that.")


class CodeQuestion(NullIsAbsent):
    project: Project
    query: Body = Field(min_length=1, description="Words, identifiers or a question.")
    max_tokens: MaxTokens = DEFAULT_TOKENS


class FoundPiece(CodePiece):
    path: str
    hash: str = Field(description="The SHA-256 of `text`.")


class CodeContext(BaseModel):
    pieces: list[FoundPiece] = Field(description="Best first.")
    tokens: int = Field(description="An estimate, at four ASCII characters to a token.")
    note: str | None = Field(description="Why there is less than there could be.")


async def get_code_index(project: Project, runtime: Runtime, caller: Producer) -> CodeIndex:
    """What is indexed, so that `tenure index` sends only what has changed."""
    caller.require(project)
    async with snapshot(runtime.pool) as conn:
        head = await conn.fetchrow("SELECT * FROM code_heads WHERE project = $1", project)
        return CodeIndex(
            files=await files.hashes(conn, project),
            head=CodeHead(**head) if head else None,
            may_compare=caller.has(Scope.PIPELINE),
        )


async def change_code_index(
    body: CodeChanges, runtime: Runtime, caller: Producer
) -> dict[str, int]:
    """Add, replace and remove files. `tenure index` sends them."""
    caller.require(body.project)
    async with transaction(runtime.pool) as conn:
        await files.apply(conn, body)
    return {"files": len(body.files)}


async def get_context(body: CodeQuestion, runtime: Runtime, caller: AgentOrReader) -> CodeContext:
    """The indexed code that fits a question, in whole pieces, within a budget of tokens."""
    caller.require(body.project)
    pool, project = runtime.pool, body.project
    found = await search.find(
        pool,
        runtime.settings,
        body.query,
        project,
        limit=2 * MAX_PIECES,
        kind="code",
        mode="auto",
        snippets=False,
    )
    rows = await pool.fetch(_PIECES, [hit.id for hit in found.hits], [h.score for h in found.hits])
    if not re.search(r"(?i)(?<![a-z])(py|unit)?test|\bspecs?\b", body.query):
        places = {
            row["id"]: n * TEST_HANDICAP ** is_test_file(row["name"])
            for n, row in enumerate(rows, 1)
        }
        rows.sort(key=lambda row: places[row["id"]])
    pieces, left, note = [], body.max_tokens, found.note
    for row in rows[:MAX_PIECES]:
        piece = FoundPiece(path=row["name"], symbol=row["title"], text=row["text"], **row["labels"])
        if (cost := token_count(piece.model_dump_json())) <= left:
            pieces.append(piece)
            left -= cost
        elif row is rows[0]:
            place = f"{piece.path}:{piece.lines[0]}-{piece.lines[1]}"
            note = f"The best piece, {place}, is left out: it needs max_tokens of {cost}."
    if not rows and not await pool.fetchval(_IS_INDEXED, project):
        note = f"{project} has no indexed code. Run `tenure index` in its repository."
    return CodeContext(pieces=pieces, tokens=body.max_tokens - left, note=note)
