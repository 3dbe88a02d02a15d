"""Events and files in portions that the service takes."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

Event = dict[str, Any]
T = TypeVar("T")

# The most that POST /events takes.
MAX_BATCH_EVENTS = 1_000
# A batch is one transaction, and is held in memory on both sides.
MAX_BATCH_CHARS = 2_000_000


def batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    return portions(events, _chars_of, MAX_BATCH_CHARS, MAX_BATCH_EVENTS)


class Parcel(NamedTuple):
    """A batch, ready to send."""

    body: bytes
    # Its sessions and events. The order of two parcels matters only if they share one of these.
    subjects: frozenset[str]


def parcels(events: Iterable[Event]) -> Iterator[Parcel]:
    """As `batches`, but one that is half full ends with a session: then the next need not wait."""
    texts: list[bytes] = []
    subjects: set[str] = set()
    size, last = 0, None
    for event in events:
        session = f"session {event['data'].get('session_id')}"
        fullness = max(len(texts) / MAX_BATCH_EVENTS, size / MAX_BATCH_CHARS)
        if fullness >= (1 if session == last else 0.5):
            yield Parcel(b"[%b]" % b",".join(texts), frozenset(subjects))
            texts, subjects, size = [], set(), 0
        # Escaped to ASCII, since a transcript's text need not be valid Unicode.
        texts.append(json.dumps(event).encode())
        subjects |= {session, f"event {event.get('id')}"}
        size, last = size + len(texts[-1]), session
    if texts:
        yield Parcel(b"[%b]" % b",".join(texts), frozenset(subjects))


def portions(
    items: Iterable[T], size_of: Callable[[T], int], full_at: int, most: int | None = None
) -> Iterator[list[T]]:
    portion, size = [], 0
    for item in items:
        portion.append(item)
        size += size_of(item)
        if len(portion) == most or size >= full_at:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def _chars_of(event: Event) -> int:
    return sum(len(str(value)) for value in event["data"].values())
