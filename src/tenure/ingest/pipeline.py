"""From raw messages to their effects, inside the door's transaction."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import asyncpg
from pydantic import BaseModel

from tenure import dispatch, evidence, lifecycle
from tenure.db import Connection, plans
from tenure.errors import Conflict, Forbidden
from tenure.events import CommandRan, Data, Event, InvalidEvent, PatternProposed, of_type, parse
from tenure.ingest import dead_letters
from tenure.ingest.permissions import authorise, crossings
from tenure.settings import Policy
from tenure.tokens import Caller

# Failures that an event itself causes. Anything else is an outage or a bug, and keeps the event
# with its sender.
_POISON = (Conflict, asyncpg.DataError, asyncpg.ProgramLimitExceededError)

# Redacting more events than this takes long enough to delay reads, so it moves to a thread.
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
        return await admit(conn, await asyncio.to_thread(screen, messages, sender), sender, policy)
    return await admit(conn, screen(messages, sender), sender, policy)


def screen(messages: Sequence[Message], sender: Caller) -> Screened:
    """The half of `ingest` that needs no database: validating, redacting and authorising."""
    events, invalid, refused = {}, {}, {}
    now = datetime.now(UTC)
    for index, message in enumerate(messages):
        try:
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
    )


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
    fresh = await _store_new(conn, events)
    if not fresh:
        return 0
    # Proposals go first, so that one can bootstrap ahead of an injection in the same batch.
    proposals = of_type(PatternProposed, fresh)
    proposed = {await lifecycle.propose(conn, e.data, sender.name) for e in proposals}
    await evidence.weigh(conn, proposed, policy)
    await evidence.weigh(conn, await evidence.record(conn, fresh), policy)
    await dispatch.record(conn, fresh)
    return len(fresh)


async def _store_new(conn: Connection, events: list[Event[Data]]) -> list[Event[Data]]:
    """Returns the events not seen before. A rival with the same key waits for our commit."""
    unique: dict[UUID, Event[Data]] = {}
    for event in events:
        if event.key not in unique or _lacks_exit_code(unique[event.key]):
            unique[event.key] = event
    rows = [
        (e.key, e.source, e.id, data.type, data.session_id, data.project, e.time, as_json)
        for e in unique.values()
        for data, as_json in [(e.data, e.data.model_dump_json())]
    ]
    stored = await conn.fetch(
        """
        INSERT INTO events
            (key, source, event_id, type, session_id, project, occurred_at, data, arrival)
        OVERRIDING SYSTEM VALUE
        SELECT * FROM (
            SELECT *, nextval('events_arrival_seq') FROM unnest($1::uuid[], $2::text[], $3::text[],
                $4::text[], $5::text[], $6::text[], $7::timestamptz[], $8::text[]::jsonb[])
        ) numbered_as_sent ORDER BY 1
        -- A hook can see a command before its exit code is known. The transcript completes it.
        ON CONFLICT (key) DO UPDATE SET data = events.data || jsonb_strip_nulls(excluded.data)
        WHERE events.data->'exit_code' = 'null' AND excluded.data->'exit_code' <> 'null'
          AND (events.session_id, events.data->'project')
            = (excluded.session_id, excluded.data->'project')
        RETURNING key
        """,
        *zip(*rows, strict=True),
    )
    if len(stored) == len(unique):
        return list(unique.values())
    keys = {row["key"] for row in stored}
    return [event for event in unique.values() if event.key in keys]


def _lacks_exit_code(event: Event[Data]) -> bool:
    return isinstance(event.data, CommandRan) and event.data.exit_code is None
