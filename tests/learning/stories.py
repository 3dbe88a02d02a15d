"""Sessions told by the day on which they happened, for tests that go through HTTP."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support import event

START = datetime(2026, 1, 1, tzinfo=UTC)


def session(*steps, day=0, name=None, **shared):
    """The events of one session. Steps are those of `tests.learning.mined`."""
    name = name or str(uuid4())
    return [
        event(
            kind.removeprefix("tenure."),
            time=START + timedelta(days=day, seconds=n),
            session_id=name,
            **shared | data,
        )
        for n, (kind, data) in enumerate(steps)
    ]


def daily(count, *steps, day=0, every=1, **shared):
    return [e for n in range(count) for e in session(*steps, day=day + n * every, **shared)]


async def learn(tenure, *histories):
    """The advice that is served after these have been sent."""
    await tenure.send(*(each for history in histories for each in history))
    await tenure.sweep()
    return sorted(pattern["pattern_signature"] for pattern in await tenure.served())


async def told(tenure, moment, **question):
    return [p["pattern_signature"] for p in (await tenure.recall(moment, **question))["patterns"]]


async def queued(tenure):
    return [pattern["pattern_signature"] for pattern in (await tenure.get("/queue"))["patterns"]]
