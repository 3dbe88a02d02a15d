"""Finding pages and sources: by their words, and by their meaning where that is turned on."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from tenure.core.settings import Settings
from tenure.db import Pool, Record, snapshot
from tenure.knowledge.index import DocumentKind
from tenure.knowledge.labels import READ_BY
from tenure.knowledge.search import keywords, reranking, vectors
from tenure.knowledge.search.local_models import Unready
from tenure.knowledge.search.snippets import snippet

Mode = Literal["auto", "keyword"]

# Each side offers this many for fusing. Further down, agreement between them is mostly chance.
CANDIDATES = 20
# The usual constant of reciprocal rank fusion: it keeps one side's first place from deciding alone.
FUSION_K = 60

# Only noise in a snippet, which is shown without the list of sources.
_CITATION = re.compile(r"\[\^[0-9a-f]+\]")

# Characters read on each side of where a hit's best passage starts, however long its text is.
AROUND = 1_000

_HITS = f"""
SELECT d.number, d.id, d.kind, nullif(d.scope, '') AS project, d.name, d.title, start,
       substr(d.text, start + 1 - {AROUND}, {2 * AROUND}) AS text,
       coalesce((SELECT labels FROM source_catalog WHERE source_id = d.id), d.labels) AS labels,
       d.kind = 'source' AS unreviewed, (SELECT read_by FROM sources WHERE id = d.id) AS read_by,
       EXISTS (SELECT FROM published_pages WHERE id = d.id
               AND (stale OR names_gone_code(project, name))) AS stale,
       ARRAY(SELECT name FROM published_pages WHERE d.id = ANY(source_ids)
             AND coalesce(project, '') = ANY($2) ORDER BY name) AS cited_by
FROM unnest($1::bigint[], $3::integer[]) found(number, start) JOIN search_documents d USING (number)
"""


class Hit(BaseModel):
    id: UUID
    kind: DocumentKind
    project: str | None
    name: str
    title: str | None
    snippet: str
    score: float = Field(description="Comparable within this answer only.")
    labels: dict[str, Any]
    unreviewed: bool = Field(description="True of every source: no gate has checked its text.")
    read_by: str | None = Field(None, description=READ_BY)
    stale: bool = Field(description="A page whose source has since changed, or whose code is gone.")
    cited_by: list[str] = Field(description="The published pages that cite this source.")


class Found(BaseModel):
    hits: list[Hit] = Field(description="Best first.")
    mode: Literal["keyword", "fused"]
    reranked: bool = Field(False, description="A model has put the best hits by words in order.")
    note: str | None = Field(description="Why a model, though on, was not wholly used.")


async def find(
    pool: Pool,
    settings: Settings,
    query: str,
    project: str | None,
    *,
    limit: int,
    kind: DocumentKind | None,
    mode: Mode,
    also: Sequence[str] = (),
    offset: int = 0,
    snippets: bool = True,
) -> Found:
    """Among the project's pages and sources, the global ones, and those of the projects `also`."""
    scopes, forms = [project or "", "", *also], keywords.forms_in(query)
    depth = max(offset + limit, CANDIDATES)
    async with snapshot(pool) as conn:
        by_words = await keywords.searched(conn, forms, scopes, kind, depth)
    scores = {document: found.score for document, found in by_words.items()}
    starts = {document: found.start for document, found in by_words.items()}
    # No connection is held while a model works.
    vector, note = await _meaning_of(pool, settings, query) if mode == "auto" else (None, None)
    notes, reranked = [note], False
    if mode == "auto" and settings.rerank:
        try:
            scores, reranked = await reranking.of_documents(pool, settings, query, by_words), True
        except Unready as error:
            notes.append(f"Not reranked, because {error}.")
    async with snapshot(pool) as conn:
        if vector:
            nearest = await vectors.nearest(conn, vector, scopes, kind, depth)
            scores, starts = fused(nearest, scores), nearest | starts
            if waiting := await vectors.waiting(conn, scopes):
                notes.append(
                    f"Found only by keywords until a worker has embedded them: {waiting:,}."
                )
        best = dict(sorted(scores.items(), key=lambda scored: -scored[1])[offset:][:limit])
        rows = await conn.fetch(_HITS, list(best), scopes, [starts[number] for number in best])
    asked = list(dict.fromkeys(forms.values())) if snippets else None
    hits = await asyncio.to_thread(_hits, rows, best, asked)
    note = " ".join(filter(None, notes)) or None
    return Found(hits=hits, mode="fused" if vector else "keyword", reranked=reranked, note=note)


def fused(*rankings: Iterable[int]) -> dict[int, float]:
    scores: dict[int, float] = {}
    for ranking in rankings:
        for rank, document in enumerate(ranking, 1):
            scores[document] = scores.get(document, 0) + 1 / (FUSION_K + rank)
    return scores


async def _meaning_of(
    pool: Pool, settings: Settings, query: str
) -> tuple[list[float] | None, str | None]:
    if not settings.semantic:
        return None, None
    try:
        model = await vectors.prepare(pool, settings)
    except Unready as error:
        return None, f"Searched by keywords alone, because {error}."
    return await asyncio.to_thread(model.embed, query), None


def _hits(rows: list[Record], best: dict[int, float], asked: Sequence[str] | None) -> list[Hit]:
    found = {row["number"]: row for row in rows}
    return [
        Hit(**row, score=score, snippet="" if asked is None else _snippet(row, asked))
        for number, score in best.items()
        if (row := found.get(number))
    ]


def _snippet(row: Record, asked: Sequence[str]) -> str:
    text = _CITATION.sub("", row["text"]) if row["kind"] == "page" else row["text"]
    if row["start"] <= AROUND:
        return snippet(text, asked, row["start"])
    return "… " + snippet(text, asked, AROUND).removeprefix("… ")
