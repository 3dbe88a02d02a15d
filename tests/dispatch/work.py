"""A dispatcher's events and questions, in a line each."""

from datetime import UTC, datetime, timedelta

from tests.support import PROJECT, event

START = datetime(2026, 1, 1, tzinfo=UTC)


def done(unit_type, results="+", description=None, day=0, **data):
    """One event for each character: + succeeded, - failed."""
    return [
        event(
            "unit.completed",
            time=START + timedelta(days=day),
            unit_type=unit_type,
            description=description,
            result="success" if mark == "+" else "failure",
            **data,
        )
        for mark in results
    ]


def failed(gate_id, message, day=0, **data):
    time = START + timedelta(days=day)
    return event("gate.failed", time=time, gate_id=gate_id, message=message, **data)


def unit(unit_type, description=None, score=0.5, id=None):
    name = id or f"{unit_type} {description or ''}".strip()
    return {"id": name, "unit_type": unit_type, "description": description, "score": score}


async def rank(tenure, *units, project=PROJECT):
    return (await tenure.post("/rank", {"project": project, "units": units}))["units"]


async def boosts(tenure, *units, **where):
    """In the order given."""
    numbered = [each | {"id": number} for number, each in enumerate(units)]
    ranked = await rank(tenure, *numbered, **where)
    return [each["boost"] for each in sorted(ranked, key=lambda each: each["id"])]


async def memory_of(tenure, gate_id, message, **more):
    verdict = {"project": PROJECT, "gate_id": gate_id, "passed": False, "message": message}
    return (await tenure.post("/diagnose", verdict | more))["memory"]
