"""From raw messages to their effects, inside the door's transaction."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import asyncpg
from pydantic import BaseModel, Field

from tenure.capture import own_runs
from tenure.core import cores
from tenure.core.errors import Conflict, Forbidden
from tenure.core.settings import Policy
from tenure.db import Connection, plans
from tenure.db.tokens import Caller
from tenure.dispatch import failures, units
from tenure.events import dead_letters
from tenure.events.bindings import with_data_decoded
from tenure.events.models import (
    CheckRequested,
    Data,
    Event,
    GateFailed,
    InvalidEvent,
    PatternProposed,
    SessionData,
    ToolCalled,
    UnitCompleted,
    of_type,
    parse,
)
from tenure.events.store import store_new
from tenure.onex import compliance
from tenure.patterns import evidence, lifecycle
from tenure.server.ingest.permissions import authorise, crossings

# Failures that an event itself causes. Anything else is an outage or a bug, and keeps the event
# with its sender.
_POISON = (Conflict, asyncpg.DataError, asyncpg.ProgramLimitExceededError)

# Redacting more events than this takes long enough to delay reads, so it moves elsewhere.
_INLINE_BATCH = 20


class Message(NamedTuple):
    raw: object
    # Where to look for the original, should this become a dead letter.
    origin: str = "http"


class Rejection(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    accepted: int
    duplicates: int
    rejected: list[Rejection]
    omitted: int = Field(
        0, exclude_if=lambda n: not n, description="By TENURE_OMIT_EVENTS, or as Tenure's own runs."
    )


class Screened(NamedTuple):
    """Messages sorted, by index, into events, the invalid and the refused."""

    messages: Sequence[Message]
    events: dict[int, Event[Data]]
    invalid: dict[int, str]
    refused: dict[int, str]


async def ingest(
    conn: Connection, messages: Sequence[Message], sender: Caller, policy: Policy
) -> Receipt:
    """Handle what is valid and new. One bad message does not sink the others."""
    if len(messages) > _INLINE_BATCH:
        screened = await cores.compute(partial(screen, messages, sender))
        return await admit(conn, screened, sender, policy)
    return await admit(conn, screen(messages, sender), sender, policy)


def screen(messages: Sequence[Message], sender: Caller) -> Screened:
    """The half of `ingest` that needs no database: validating, redacting and authorising."""
    events, invalid, refused = {}, {}, {}
    now, messages = datetime.now(UTC), list(messages)
    for index, sent in enumerate(messages):
        try:
            message = messages[index] = sent._replace(raw=with_data_decoded(sent.raw))
            # Events that state no time keep the order in which they were sent.
            event = parse(message.raw, received_at=now + timedelta(microseconds=index))
            events[index] = authorise(event, sender)
        except InvalidEvent as error:
            invalid[index] = str(error)
        except Forbidden as error:
            refused[index] = str(error)
    return Screened(messages, events, invalid, refused)


async def admit(conn: Connection, screened: Screened, sender: Caller, policy: Policy) -> Receipt:
    """The other half."""
    messages, events, invalid, refused = screened
    omitted = _of_types(messages, policy.omitted_types) - refused.keys()
    omitted |= {index for index, event in events.items() if _is_of_our_own_run(event.data)}
    events = {index: event for index, event in events.items() if index not in omitted}
    invalid = {index: reason for index, reason in invalid.items() if index not in omitted}
    await plans.by_key(conn)
    refused |= await crossings(conn, events, sender)
    events = {index: event for index, event in events.items() if index not in refused}

    accepted, poison = await _handle_isolating_poison(conn, events, sender, policy)
    invalid |= poison
    # Refused events are not kept: their sender had no right to store anything there.
    for index, reason in invalid.items():
        await dead_letters.keep(conn, messages[index].raw, reason, sender, messages[index].origin)
    return Receipt(
        accepted=accepted,
        duplicates=len(events) - len(poison) - accepted,
        rejected=[Rejection(index=i, reason=r) for i, r in sorted((invalid | refused).items())],
        omitted=len(omitted),
    )


def _is_of_our_own_run(data: Data) -> bool:
    if isinstance(data, ToolCalled) and data.tool.endswith(own_runs.SUGGESTING_TOOLS):
        return True
    return isinstance(data, SessionData) and f"/{own_runs.FOLDER_PREFIX}" in (data.cwd or "")


def _of_types(messages: Sequence[Message], types: list[str]) -> set[int]:
    """By their raw form, so that an invalid one is not kept as a dead letter either."""
    raws = enumerate(message.raw for message in messages)
    return {index for index, raw in raws if isinstance(raw, dict) and raw.get("type") in types}


async def _handle_isolating_poison(
    conn: Connection, events: dict[int, Event[Data]], sender: Caller, policy: Policy
) -> tuple[int, dict[int, str]]:
    """Try the batch whole, and halve it only on failure: many savepoints slow Postgres down."""
    if not events:
        return 0, {}
    try:
        async with conn.transaction():
            return await _handle(conn, list(events.values()), sender, policy), {}
    except _POISON as error:
        if len(events) == 1:
            return 0, dict.fromkeys(events, str(error))
    items, half = list(events.items()), len(events) // 2
    first, first_poison = await _handle_isolating_poison(conn, dict(items[:half]), sender, policy)
    second, second_poison = await _handle_isolating_poison(conn, dict(items[half:]), sender, policy)
    return first + second, first_poison | second_poison


async def _handle(
    conn: Connection, events: list[Event[Data]], sender: Caller, policy: Policy
) -> int:
    await evidence.take_locks(conn, events)
    fresh = await store_new(conn, events, sender)
    if not fresh:
        return 0
    # Proposals go first, so that one can bootstrap ahead of an injection in the same batch.
    proposals = of_type(PatternProposed, fresh)
    proposed = {await lifecycle.propose(conn, e.data, sender.name) for e in proposals}
    await evidence.weigh(conn, proposed, policy)
    await evidence.weigh(conn, await evidence.record(conn, fresh, sender.agent_token), policy)
    # Last, since these rows are locked after all others, and wait for no pattern.
    await units.remember(conn, of_type(UnitCompleted, fresh))
    await failures.remember(conn, of_type(GateFailed, fresh))
    await compliance.enqueue(conn, of_type(CheckRequested, fresh))
    return len(fresh)
