"""The browser's door: pages drawn on the server, whose forms call the API's own routes."""

from fastapi import APIRouter

from tenure.console import (
    decisions,
    knowledge,
    knowledge_decisions,
    overview,
    pages,
    patterns,
    sign_in,
    trouble,
    upkeep,
)
from tenure.console.passes import sign_in_link

__all__ = ["router", "sign_in_link"]

router = APIRouter()
router.include_router(sign_in.links, prefix="/api/v1")
for part in (
    pages,
    sign_in,
    overview,
    patterns,
    decisions,
    knowledge,
    knowledge_decisions,
    trouble,
    upkeep,
):
    router.include_router(part.router, include_in_schema=False)
