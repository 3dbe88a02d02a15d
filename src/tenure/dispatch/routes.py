"""What a dispatcher calls around its units of work."""

import json
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from tenure.core.errors import Forbidden
from tenure.core.scopes import Scope
from tenure.core.text import Project
from tenure.db import snapshot
from tenure.dispatch import diagnosis, ranking
from tenure.dispatch.diagnosis import Diagnosis, Verdict
from tenure.recall.routes import Recall
from tenure.recall.service import Asker
from tenure.web.access import PipelineOrReader, Runtime

router = APIRouter(tags=["orchestrators"])


class Rankings(BaseModel):
    rankings: list[ranking.Recorded]


@router.post("/rank", response_model=ranking.Ranking)
async def rank(
    backlog: ranking.Backlog, request: Request, runtime: Runtime, caller: PipelineOrReader
) -> Response:
    """A dispatcher's units of work, best first. Memory adds from 0 to 0.135 to a score."""
    caller.require(backlog.project)
    if not hasattr(state := request.app.state, "ranker"):
        state.ranker = ranking.Ranker()
    async with runtime.pool.acquire() as conn:
        ranked = await state.ranker.rank(conn, backlog)
    return Response(to_json(ranked), media_type="application/json")


@router.get("/rankings")
async def list_rankings(
    project: Project,
    runtime: Runtime,
    caller: PipelineOrReader,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
) -> Rankings:
    """The latest rankings in which memory moved a score, newest first."""
    caller.require(project)
    return Rankings(rankings=await ranking.recorded(runtime.pool, project, limit))


@router.post("/diagnose", response_model=Diagnosis)
async def diagnose(
    verdict: Verdict, request: Request, runtime: Runtime, recall: Recall, caller: PipelineOrReader
) -> Response:
    """A gate's verdict as it was sent, plus `memory`: similar failures and patterns that apply."""
    caller.require(verdict.project)
    if verdict.session_id and not (caller.has(Scope.PIPELINE) or caller.has(Scope.AGENT)):
        raise Forbidden("A diagnosis for a session needs a token with the pipeline scope.")
    async with snapshot(runtime.pool) as conn:
        earlier, patterns = await diagnosis.look_up(conn, verdict)
    if verdict.session_id and patterns:
        asker = Asker.of(request, caller)
        patterns = await recall.tell(verdict.project, verdict.session_id, patterns, asker)
    name = "memory"
    while name in (verdict.model_extra or ()):
        name = f"tenure_{name}"
    memory = [*earlier, *map(diagnosis.advice, patterns)]
    return Response(_with_field(await request.body(), name, memory), media_type="application/json")


def _with_field(body: bytes, name: str, value: object) -> bytes:
    """The sender's own JSON goes back, so that no number is rounded and no text redacted."""
    text = body.decode(json.detect_encoding(body), "surrogatepass").rstrip()
    field = f',"{name}":{to_json(value).decode()}}}'
    return (text.removesuffix("}") + field).encode(errors="backslashreplace")
