"""Scripted agents, who know their arm only as a real one does: by what recall told them."""

from itertools import count
from uuid import NAMESPACE_URL, uuid5

from tests.support import ended, event

PROMPT = "Change the invoice export"


async def note(tenure, name="one"):
    """A served note that PROMPT recalls. Its id follows from its name, and so do its arms."""
    pattern_id = str(uuid5(NAMESPACE_URL, name))
    proposal = {"text": f"Invoice export: rule {name}.", "confidence": 0.9, "actor": "ci"}
    await tenure.send(event("pattern.proposed", pattern_id=pattern_id, **proposal))
    return pattern_id


async def told(tenure, session, **question):
    answer = await tenure.recall("prompt", session, text=PROMPT, **question)
    return [pattern["id"] for pattern in answer["patterns"]]


async def session_where(tenure, pattern_id, *, withheld, prefix="s"):
    for number in count():
        if (pattern_id not in await told(tenure, f"{prefix}{number}")) == withheld:
            return f"{prefix}{number}"


async def work(tenure, name, sessions, succeeds, until=None):
    """Sessions that only recall and end, ten at a time. `succeeds` is given what one was told."""
    for first in range(0, sessions, 10):
        endings = []
        for session in (f"{name}{number}" for number in range(first, first + 10)):
            outcome = "success" if succeeds(await told(tenure, session)) else "failed"
            endings.append(ended(session, outcome))
        await tenure.send(*endings)
        if until and await until():
            return


def has(tenure, pattern_id, **fields):
    async def check():
        return (await tenure.pattern(pattern_id)).items() >= fields.items()

    return check


def outcomes(trial):
    return sum(trial["served"].values()) + sum(trial["withheld"].values())
