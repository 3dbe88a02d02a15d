"""Probes. They need no token, and answer 503 while the database does not."""

from fastapi import APIRouter
from pydantic import BaseModel

from tenure.api.context import Service

router = APIRouter(tags=["health"])

# Probes commonly give up after a few seconds; a clear 503 should reach them first.
PROBE_SECONDS = 2


class Health(BaseModel):
    status: str


@router.get("/health")
@router.get("/projects/{project:path}/health", include_in_schema=False)
async def health(service: Service) -> Health:
    """The database answers."""
    async with service.pool.acquire(timeout=PROBE_SECONDS) as conn:
        await conn.execute("SELECT 1", timeout=PROBE_SECONDS)
    return Health(status="healthy")


@router.get("/ready")
async def ready(service: Service) -> Health:
    """This process can take traffic. It listens only once the schema is migrated."""
    await health(service)
    return Health(status="ready")
