"""The routes of what spans features."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field

from tenure.db import transaction
from tenure.server import export, queue
from tenure.server import forget as forgetting
from tenure.server.ingest import service as dead_letters
from tenure.server.pattern_detail import show_pattern
from tenure.web.access import Decision, Operator, Runtime
from tenure.web.streaming import begun

router = APIRouter()


class Forget(forgetting.Target, Decision):
    dry_run: bool = Field(False, description="Count what would be erased, and erase nothing.")


@router.post("/forget", tags=["operations"])
async def forget(body: Forget, runtime: Runtime, caller: Operator) -> forgetting.Erased:
    """Erase a session, a project or a source for good. The audit records who did."""
    async with transaction(runtime.pool, dry_run=body.dry_run) as conn:
        return await forgetting.forget(conn, body, body.signed_with(caller), runtime.settings)


class JsonLines(StreamingResponse):
    media_type = "application/jsonl"


@router.get("/export", response_class=JsonLines, tags=["operations"])
async def export_everything(runtime: Runtime, _: Operator) -> JsonLines:
    """JSON lines: each table's rows with its name under `record`, and then the events."""
    return JsonLines(await begun(export.lines(runtime.pool)))


router.get("/patterns/{pattern_id}", tags=["patterns"])(show_pattern)
router.get("/queue", tags=["knowledge"])(queue.list_queue)
router.get("/dead-letters", tags=["dead letters"])(dead_letters.list_dead_letters)
router.post("/dead-letters/retry", tags=["dead letters"])(dead_letters.retry_dead_letters)
router.get("/skipped-messages", tags=["dead letters"])(dead_letters.list_skipped_messages)
