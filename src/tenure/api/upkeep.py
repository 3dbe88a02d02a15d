"""Doing now what the service otherwise does by itself."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tenure import learning, lifecycle
from tenure.api.context import Operator, Service

router = APIRouter(tags=["upkeep"])


class SweepRequest(BaseModel):
    dry_run: bool = Field(False, description="Learn nothing, and only report what would move.")


class SweepReport(BaseModel):
    dry_run: bool
    sessions_learned: int
    transitions: list[lifecycle.Transition] = Field(description="Besides those made by learning.")


@router.post("/sweep")
async def sweep(service: Service, _: Operator, body: SweepRequest | None = None) -> SweepReport:
    """Run pending learning and every gate, and answer when both are done."""
    pool, policy = service.pool, service.settings
    dry_run = bool(body and body.dry_run)
    return SweepReport(
        dry_run=dry_run,
        sessions_learned=0 if dry_run else await learning.learn_pending(pool, policy, wait=True),
        transitions=await lifecycle.sweep(pool, policy, everything=True, dry_run=dry_run),
    )
