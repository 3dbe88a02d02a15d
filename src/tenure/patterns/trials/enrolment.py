"""Putting a session in one arm of a pattern's trial, once and for good."""

import hmac
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from tenure.core.kinds import KINDS, kinds_where
from tenure.core.pattern import Kind, Pattern
from tenure.core.settings import Policy
from tenure.db import Connection

# Once a pattern is known to help, withholding it has a known cost. This much still shows decay.
FOLLOW_UP_RATE = 0.05
# Equal arms give a verdict soonest: in about two thirds of the occasions that a fifth would need.
POWER_RATE = 0.5
# A trial that is still open after this many sessions is not about to end, so it withholds less.
SESSIONS_FOR_POWER = 400
# A cure that costs more than this counts as this much, so that one long session decides nothing.
MAX_CALLS, MAX_TOKENS = 10, 5_000
# The pattern p is one that trials may withhold.
IS_TRIED = "coalesce(p.trial_asked, NOT p.pinned)"
_RULE_KINDS = ", ".join(f"'{kind}'" for kind in kinds_where(measure="not_repeated"))
# It is tried on its own mistake. A fix is, once it has been told before a failure.
HAS_OWN_MEASURE = f"""CASE p.kind WHEN 'fix' THEN EXISTS (
        SELECT FROM trial_assignments WHERE pattern_id = p.id AND measure = 'not_repeated')
    ELSE p."check" IS NOT NULL OR p.kind IN ({_RULE_KINDS}) END"""
IS_YOUNG_TRIAL = f"""NOT EXISTS (SELECT FROM trial_assignments
    WHERE pattern_id = p.id AND trial_number = p.trial_number OFFSET {SESSIONS_FOR_POWER - 1})"""


class Measure(StrEnum):
    """What counts as success. It is fixed before the arm is drawn."""

    CURE = "cure"
    FIRST_TRY = "first_try"
    KEPT = "kept"
    NOT_REPEATED = "not_repeated"
    SESSION = "session"


_OF_A_RULE = Measure.KEPT, Measure.NOT_REPEATED


@dataclass
class Terms:
    """Of a pattern's trial. They hold for as long as the served version does."""

    number: int
    proven: bool
    paused: bool
    young: bool  # Only a no can be relied on: a trial ages with each session, unlike the version.
    secret: str


class Arms(NamedTuple):
    """Where a session stands in all trials, as `arms_of` reads it."""

    withheld: Mapping[UUID, bool] = {}
    attempted: Set[UUID] = frozenset()
    # A session that has read the advice already cannot be kept from it.
    received: Set[UUID] = frozenset()
    # A forgotten one can have no outcome, and its failed command must not be kept.
    forgotten: bool = False


class Offer(NamedTuple):
    """What recall would serve if there were no trials."""

    session_id: str
    project: str
    patterns: Sequence[Pattern]
    arms: Arms
    # None unless the session has just met a failure. Empty if it did not say of which command.
    failed_command: str | None
    agent_id: str = ""  # A session has one arm, but each of its sub-agents has a context.
    # The session is about to make a call that breaks these rules.
    attempted: bool = False


@dataclass
class Assigned:
    """Rows for `STORING`. Nothing may be told or withheld on their word until they are stored."""

    enrolments: list[dict[str, object]] = field(default_factory=list)
    kept_back: list[dict[str, object]] = field(default_factory=list)
    attempts: list[dict[str, object]] = field(default_factory=list)

    def withholds(self, pattern: Pattern) -> bool:
        return any(row["pattern_id"] == pattern.id for row in self.kept_back)


_TERMS = f"""
SELECT id, trial_number, proven, trial_paused_for IS NOT NULL, {IS_YOUNG_TRIAL},
       (SELECT secret FROM trial_key)
FROM learned_patterns p WHERE id = ANY($1) AND {IS_TRIED}
"""
_YOUNG = f"SELECT id FROM learned_patterns p WHERE id = ANY($1) AND {IS_YOUNG_TRIAL}"
_ENROLMENT = """session_id, project, pattern_id, trial_number, withheld, probability, measure,
    failed_command, attempted"""
# For each list of an `Assigned`: the table whose columns its rows have, and what stores {rows}.
STORING = {
    "enrolments": (
        "trial_assignments",
        f"""INSERT INTO trial_assignments ({_ENROLMENT}, follows_session)
            SELECT {_ENROLMENT}, measure = 'session' FROM {{rows}} r""",
    ),
    "kept_back": (
        "withheld_from_context",
        "INSERT INTO withheld_from_context SELECT * FROM {rows} r ON CONFLICT DO NOTHING",
    ),
    "attempts": (
        "trial_assignments",
        """UPDATE trial_assignments a SET attempted = true FROM {rows} r
           WHERE (a.session_id, a.pattern_id) = (r.session_id, r.pattern_id)""",
    ),
}


def arms_of(session: str) -> str:
    """SQL for the columns that `read_arms` takes. The session's row, if it has one, is s."""
    theirs = f"WHERE session_id = {session}"
    return f"""ARRAY(SELECT (pattern_id, withheld, attempted) FROM trial_assignments {theirs}),
        ARRAY(SELECT pattern_id FROM pattern_sessions {theirs}), s.forgotten_at IS NOT NULL"""


def read_arms(
    assignments: Sequence[tuple[UUID, bool, bool]], received: Sequence[UUID], forgotten: bool
) -> Arms:
    withheld = {id_: is_withheld for id_, is_withheld, _ in assignments}
    return Arms(withheld, {id_ for id_, _, tried in assignments if tried}, {*received}, forgotten)


async def terms_of(conn: Connection, ids: Sequence[UUID]) -> dict[UUID, Terms | None]:
    """None for a pattern that is never withheld."""
    rows = await conn.fetch(_TERMS, ids)
    return dict.fromkeys(ids) | {row[0]: Terms(*row[1:]) for row in rows}


def is_withheld_from(session: str) -> str:
    """SQL for "the pattern p is withheld from this session", which is named by a parameter."""
    return f"""({IS_TRIED} AND EXISTS (SELECT FROM trial_assignments a
        WHERE a.session_id = {session} AND a.pattern_id = p.id AND a.withheld))"""


async def assign(
    conn: Connection, offer: Offer, terms: Sequence[Terms | None], policy: Policy
) -> Assigned:
    """Draw the arms that the session can have, and find what it is to go without.

    `terms` are those of its patterns, in their order.
    """
    assigned, arms = Assigned(), offer.arms
    tried = [(p, t, _measure(p, offer)) for p, t in zip(offer.patterns, terms, strict=True) if t]
    in_doubt = {p.id: trial for p, trial, measure in tried if _age_matters(trial, measure, policy)}
    if in_doubt.keys() - arms.withheld.keys():
        young = {row[0] for row in await conn.fetch(_YOUNG, list(in_doubt))}
        for pattern_id, trial in in_doubt.items():
            trial.young = pattern_id in young
    for pattern, trial, measure in tried:
        whose = {"session_id": offer.session_id, "pattern_id": pattern.id}
        for_power = trial.young and measure in _OF_A_RULE
        probability = holdout_rate(policy, verified=trial.proven, for_power=for_power)
        withheld = arms.withheld.get(pattern.id)
        if withheld is not None:
            if offer.attempted and pattern.id not in arms.attempted:
                assigned.attempts.append(whose)
        elif probability and not (trial.paused or arms.forgotten or pattern.id in arms.received):
            withheld = draw(trial.secret, offer.session_id, pattern.id) < probability
            enrolment = {
                "project": offer.project,
                "trial_number": trial.number,
                "withheld": withheld,
                "probability": probability,
                "measure": measure,
                "failed_command": offer.failed_command if measure == Measure.CURE else None,
                "attempted": offer.attempted,
            }
            assigned.enrolments.append(whose | enrolment)
        if withheld:
            assigned.kept_back.append(whose | {"agent_id": offer.agent_id})
    return assigned


def still_withheld(session: str, agent: str) -> str:
    """SQL for what an agent would have in its context by now, had it been in the served arms."""
    return f"""SELECT pattern_id FROM withheld_from_context JOIN learned_patterns p
        ON p.id = pattern_id WHERE session_id = {session} AND agent_id = {agent} AND {IS_TRIED}"""


async def offer_again(conn: Connection, session_id: str, agent_id: str) -> None:
    query = "DELETE FROM withheld_from_context WHERE session_id = $1 AND agent_id = $2"
    await conn.execute(query, session_id, agent_id)


def holdout_rate(policy: Policy, *, verified: bool, for_power: bool = False) -> float:
    if verified:
        return min(policy.holdout_rate, FOLLOW_UP_RATE)
    was_set = "holdout_rate" in policy.model_fields_set
    return POWER_RATE if for_power and not was_set else policy.holdout_rate


def _age_matters(trial: Terms, measure: Measure, policy: Policy) -> bool:
    """Whether the share that it withholds would fall if it had grown old."""
    if trial.paused or not trial.young or measure not in _OF_A_RULE:
        return False
    when_old = holdout_rate(policy, verified=trial.proven)
    return holdout_rate(policy, verified=trial.proven, for_power=True) != when_old


def draw(secret: str, session_id: str, pattern_id: UUID) -> float:
    """From 0 to 1, evenly, and independent for each pair of session and pattern."""
    digest = hmac.digest(secret.encode(), pattern_id.bytes + session_id.encode(), "sha256")
    return int.from_bytes(digest[:6]) / 2**48


def _measure(pattern: Pattern, offer: Offer) -> Measure:
    measure = Measure(KINDS[pattern.kind].measure)
    if measure == Measure.CURE:
        # A fix that is told before any failure is there to prevent one.
        return Measure.NOT_REPEATED if offer.failed_command is None else measure
    if not pattern.check:
        return measure
    # Of a call that is simply not to be made, all there is to see is whether it was.
    can_be_kept = {"unless", "after", *["match"] * offer.attempted} & pattern.check.keys()
    is_habit = pattern.kind in (Kind.MISTAKE, Kind.LINT)
    return Measure.KEPT if can_be_kept and not is_habit else Measure.NOT_REPEATED
