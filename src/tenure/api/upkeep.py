"""Work on the whole store: sweeping it now, and exporting it."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from tenure import learning, lifecycle
from tenure.api.context import Operator, Service
from tenure.serving import export

router = APIRouter(tags=["upkeep"])


class SweepRequest(BaseModel):
    dry_run: bool = Field(False, description="Learn nothing, and only report what would move.")


class SweepReport(BaseModel):
    dry_run: bool
    sessions_learned: int
    transitions: list[lifecycle.Transition] = Field(
        description="Besides those that new evidence caused."
    )


@router.post("/sweep")
async def sweep(service: Service, _: Operator, body: SweepRequest | None = None) -> SweepReport:
    """Run pending learning and every gate, and answer when both are done."""
    pool, policy = service.pool, service.settings
    dry_run = bool(body and body.dry_run)
    learned = 0
    if not dry_run:
        learned = await learning.learn_pending(pool, policy, wait=True)
        await learning.close_sessions(pool, policy)
    moves = await lifecycle.sweep(pool, policy, everything=True, dry_run=dry_run)
    return SweepReport(dry_run=dry_run, sessions_learned=learned, transitions=moves)


@router.get("/export", response_class=StreamingResponse)
async def export_everything(service: Service, _: Operator) -> StreamingResponse:
    """JSON lines: each table's rows with its name under `record`, and then the events."""
    return StreamingResponse(export.lines(service.pool), media_type="application/jsonl")
