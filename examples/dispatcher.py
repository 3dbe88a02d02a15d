"""A dispatcher that works through one backlog twice: without Tenure's memory, and with it.

    TENURE_URL=... TENURE_TOKEN=... python examples/dispatcher.py [SEED]...

This is a simulation. The work is made up, and some types of it are made to fail more than others.
It shows how to wire a dispatcher, and says nothing about what a real one will gain.
Each run with memory writes to a new project, `example/dispatcher-...`.
"""

import random
import sys
from uuid import uuid4

from tenure.client import Client

UNITS, ATTEMPTS, TRIES_PER_UNIT = 300, 80, 2
# After this many, a failure is taken to be the rule, and not worth a retry.
HOPELESS = 3

# What the dispatcher does not know: each type's chance of passing, and its gate's complaint.
TYPES = {
    "fix-lint": (0.9, "lint", "{n} lines are too long"),
    "write-docs": (0.85, "links", "{n} links lead nowhere"),
    "add-test": (0.7, "tests", "{n} new tests fail on their first run"),
    "upgrade-dependency": (0.3, "build", "the resolver found {n} conflicts"),
    "migrate-schema": (0.2, "migrations", "the rollback left {n} tables behind"),
    "fix-flaky-test": (0.1, "tests", "{n} of 50 reruns timed out"),
}
AREAS = ["billing", "search", "checkout", "accounts", "reports"]


def backlog(seed):
    chance = random.Random(seed)
    return [
        {
            "id": f"unit-{number}",
            "unit_type": chance.choice(list(TYPES)),
            "description": f"In the {chance.choice(AREAS)} service",
            "score": chance.random(),  # the dispatcher's own priority
        }
        for number in range(UNITS)
    ]


def attempt(unit, seed, tries):
    """The gate's verdict. A unit's luck is the same whichever dispatcher picks it."""
    luck = random.Random(f"{seed} {unit['id']} {tries}")
    rate, gate, complaint = TYPES[unit["unit_type"]]
    passed = luck.random() < rate
    message = "" if passed else complaint.format(n=luck.randint(2, 9))
    return {"gate_id": gate, "passed": passed, "message": message}


def dispatch(seed, memory=None):
    """How many units are finished when the attempts have run out."""
    waiting = {unit["id"]: unit for unit in backlog(seed)}
    tries, finished = dict.fromkeys(waiting, 0), 0
    for _ in range(ATTEMPTS):
        by_priority = sorted(waiting.values(), key=lambda unit: -unit["score"])[:50]
        unit = (memory.rank(by_priority) if memory else by_priority)[0]
        tries[unit["id"]] += 1
        verdict = attempt(unit, seed, tries[unit["id"]])
        if memory:
            verdict = memory.diagnose(verdict)  # before it is recorded, or it would find itself
            report(memory, unit, verdict)
        finished += verdict["passed"]
        before = [each["count"] for each in verdict.get("memory", []) if each["kind"] == "failure"]
        if verdict["passed"] or tries[unit["id"]] == TRIES_PER_UNIT or sum(before) >= HOPELESS:
            del waiting[unit["id"]]
    return finished


def report(memory, unit, verdict):
    memory.record(
        "unit.completed",
        unit_type=unit["unit_type"],
        description=unit["description"],
        result="success" if verdict["passed"] else "failure",
    )
    if not verdict["passed"]:
        memory.record("gate.failed", gate_id=verdict["gate_id"], message=verdict["message"])
    memory.flush()  # Only so that a seed repeats. Real work takes long enough not to need it.


def main(seeds):
    print(f"Simulation: units finished in {ATTEMPTS} attempts\nseed  without memory  with memory")
    for seed in seeds:
        with Client(f"example/dispatcher-{uuid4().hex[:8]}", timeout=10) as memory:
            print(f"{seed:4} {dispatch(seed):15} {dispatch(seed, memory):12}")
            if memory.last_error:
                sys.exit(f"The dispatcher went on, but without memory: {memory.last_error}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [1, 2, 3])
