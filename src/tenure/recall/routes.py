"""What agents call during a session."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from tenure.core.scopes import Scope
from tenure.db.tokens import Caller
from tenure.recall.choosing import Answer, Question
from tenure.recall.compliance.models import Check, Checked
from tenure.recall.service import Asker, RecallService
from tenure.web.access import Access

router = APIRouter()


async def _service(request: Request) -> RecallService:
    service: RecallService = request.app.state.recall
    return service


Recall = Annotated[RecallService, Depends(_service)]
_Checker = Annotated[Caller, Depends(Access(Scope.AGENT, Scope.PIPELINE, Scope.READ))]
RECALL_ACCESS = Access(Scope.AGENT, Scope.READ)
_Recaller = Annotated[Caller, Depends(RECALL_ACCESS)]


@router.post("/recall", tags=["agents"])
async def post_recall(
    question: Question, request: Request, service: Recall, caller: _Recaller
) -> Answer:
    """The few patterns that fit this moment. With a session, trials apply and it is recorded."""
    return await service.recall(question, Asker.of(request, caller))


@router.post("/check", tags=["orchestrators"])
async def check(work: Check, request: Request, service: Recall, caller: _Checker) -> Checked:
    """The served patterns that a command or a file goes against. A session needs `agent`."""
    return await service.check(work, Asker.of(request, caller))
