"""Advice that reaches a session by another road than recall, under the same trials and record."""

from collections.abc import Sequence

from tenure.api.recall import _record
from tenure.db import Connection, locks
from tenure.patterns import Pattern
from tenure.serving.recall import Answer, Question, deliver
from tenure.settings import Policy
from tenure.tokens import Caller


async def allowed(
    conn: Connection, question: Question, patterns: Sequence[Pattern], policy: Policy
) -> list[Pattern]:
    """Enrol the session, and leave out what its trials withhold."""
    # Recall's own lock, so that the two never draw one arm twice.
    await locks.hold(conn, f"recall {question.session_id}")
    return (await deliver(conn, question, list(patterns), policy)).patterns


async def note(
    conn: Connection, question: Question, told: Answer, caller: Caller, policy: Policy
) -> None:
    """Also when all was withheld, since the session must be known in either arm."""
    await _record(conn, question, told, caller, policy)
