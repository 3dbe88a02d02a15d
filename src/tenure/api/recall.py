"""What agents call during a session."""

from uuid import UUID, uuid4

from fastapi import APIRouter
from pydantic import BaseModel

from tenure import learning, lifecycle
from tenure.api.context import Agent, AgentOrReader, Service
from tenure.db import Connection, transaction
from tenure.errors import Conflict, Forbidden
from tenure.events import PatternsInjected, Scope
from tenure.ingest import Message, ingest
from tenure.patterns import Pattern, Status
from tenure.serving.inventory import fetch
from tenure.serving.recall import Answer, Question, choose, deliver
from tenure.serving.wording import token_count
from tenure.settings import Policy
from tenure.text import Advice
from tenure.tokens import Caller

router = APIRouter(tags=["agents"])


class Complaint(BaseModel):
    reason: Advice


@router.post("/recall")
async def post_recall(question: Question, service: Service, caller: AgentOrReader) -> Answer:
    """The few patterns that fit this moment. With a session, trials apply and it is recorded."""
    caller.require(question.project)
    if question.session_id and not caller.has(Scope.AGENT):
        raise Forbidden("Recall for a session needs a token with the agent scope.")
    triggers = learning.triggers(
        question.project,
        question.moment,
        command=question.command,
        output=question.output,
        path=question.path,
        cwd=question.cwd,
    )
    async with transaction(service.pool) as conn:
        chosen = await choose(conn, question, triggers)
        answer = await deliver(conn, question, chosen, service.settings)
        # Also when all of it is withheld: the session must be known, and closed, in either arm.
        if question.session_id and chosen:
            await _record(conn, question, answer, caller, service.settings)
    return answer


@router.post("/patterns/{pattern_id}/report")
async def report(pattern_id: UUID, body: Complaint, service: Service, caller: Agent) -> Pattern:
    """Say that a served pattern is wrong. That changes nothing but to put it before a person."""
    async with transaction(service.pool) as conn:
        pattern = await fetch(conn, pattern_id, caller)
        if pattern.status not in (Status.PROVISIONAL, Status.VALIDATED):
            raise Conflict(f"Pattern {pattern_id} is not being served.")
        await lifecycle.enqueue(conn, pattern_id, f"An agent reported it as wrong: {body.reason}")
        return await fetch(conn, pattern_id, caller)


async def _record(
    conn: Connection, question: Question, answer: Answer, caller: Caller, policy: Policy
) -> None:
    """As the event that a client which chose for itself would send: there is one way in."""
    data = question.model_dump(include={"project", "session_id", "cwd"}) | {
        "pattern_ids": [pattern.id for pattern in answer.patterns],
        "token_count": token_count(answer.context),
    }
    event = {
        "specversion": "1.0",
        "source": "tenure/recall",
        "id": str(uuid4()),
        "type": PatternsInjected.type,
        "data": data,
    }
    receipt = await ingest(conn, [Message(event, "recall")], caller, policy)
    for rejection in receipt.rejected:
        raise Forbidden(rejection.reason)
