"""The served patterns that fit a moment, best first."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple
from uuid import UUID

from tenure.core.kinds import kinds_where
from tenure.core.pattern import SERVED_COLUMNS, Domain, Kind, Pattern, Tier
from tenure.patterns.rests import is_resting
from tenure.patterns.served import IS_CREDIBLE, IS_SERVED, is_for
from tenure.recall import relevance, wording
from tenure.recall.cache import Lookup

# A note that matches under half as well as the best one is riding on a stray word.
RELEVANCE_FLOOR = 0.5
# Evidence settles a close call. It does not lift a poor match over a good one.
_TIER_WEIGHT = {Tier.UNMEASURED: 1.0, Tier.OBSERVED: 1.1, Tier.MEASURED: 1.25, Tier.VERIFIED: 1.5}
# Every correction is worded with these, so a prompt that shares only them is about something else.
_CORRECTION_FRAME = re.compile(r"(?i)\b(users?|said|run(s|ning)?|edit(s|ed|ing)?|us(e[sd]?|ing))\b")
# A pattern in memory, besides its texts.
_PATTERN_BYTES = 4_000


class Audience(NamedTuple):
    """Its fields are the first parameters of each query."""

    user: str | None = None
    session_id: str | None = None  # whose user it is, if that is not given
    # None to leave out nothing that rests. Else the one cause of resting that does not count.
    rests_but_for: str | None = None


_ANYONE = Audience()
_USER = "coalesce($1::text, (SELECT person FROM sessions WHERE session_id = $2))"
_SELECT = f"""
SELECT {SERVED_COLUMNS} FROM learned_patterns p
WHERE {IS_SERVED} AND {IS_CREDIBLE} AND {is_for(_USER)} AND NOT {is_resting("$3")}
"""
_RULE_KINDS = ", ".join(f"'{kind}'" for kind in kinds_where(moment="start") if kind != Kind.COMMAND)
# Each part has an index of its own.
_FOR_A_START = f"""
SELECT found.* FROM unnest($4::text[]) scope, LATERAL (
    ({_SELECT} AND coalesce(p.project_scope, '') = scope AND (p.kind = 'command' OR p.pinned)
     ORDER BY p.pinned DESC, p.recurrence_count DESC, p.id LIMIT $5)
    UNION ALL
    ({_SELECT} AND coalesce(p.project_scope, '') = scope AND p.kind IN ({_RULE_KINDS})
     AND NOT p.pinned ORDER BY p.recurrence_count DESC, p.id LIMIT $5)
    UNION ALL
    ({_SELECT} AND coalesce(p.project_scope, '') = scope AND p.kind = 'fix' AND $3 IS NOT NULL
     AND p."check" IS NOT NULL AND NOT p.pinned ORDER BY p.recurrence_count DESC, p.id LIMIT $5)
    UNION ALL
    ({_SELECT} AND p.id IN (SELECT pattern_id FROM usual_set_ups WHERE project = scope)
     AND NOT p.pinned ORDER BY p.recurrence_count DESC, p.id LIMIT $5)
) found
"""
_BY_TRIGGER = f"""
SELECT key, found.* FROM unnest($5::text[]) key,
    LATERAL ({_SELECT} AND p.project_scope = $4 AND p.trigger_key = key OFFSET 0) found
"""
_BY_ID = f"{_SELECT} AND p.id = ANY($4)"


async def for_a_start(
    lookup: Lookup, project: str, wanted: int, audience: Audience
) -> list[Pattern]:
    """What a person pinned; needed rules; then one way each to test, lint and build, then more."""

    async def read(_: list[str]) -> dict[str, list[Pattern]]:
        rows = await lookup.conn.fetch(_FOR_A_START, *audience, ["", project], wanted)
        found = [wording.told_beforehand(Pattern(**row)) for row in rows]
        # Unless rests apply, a rare rule would take a command's place.
        return {project: _in_turns(found, -1 if audience.rests_but_for is not None else wanted)}

    [found] = await lookup.each(("start", wanted, audience), [project], read, _size_of)
    return found


def _in_turns(found: list[Pattern], rules_turn: int) -> list[Pattern]:
    habits = sorted(found, key=lambda p: -p.recurrence_count * _strength(p))
    taken: Counter[Domain] = Counter()
    places = {}
    for pattern in habits:
        is_rule = pattern.pinned or pattern.kind != Kind.COMMAND
        turn = (0 if pattern.pinned else rules_turn) if is_rule else taken[pattern.domain_id]
        places[pattern.id] = (not pattern.pinned, turn, pattern.domain_id != Domain.TESTING)
        taken[pattern.domain_id] += not is_rule
    return sorted(habits, key=lambda pattern: places[pattern.id])


async def by_id(lookup: Lookup, ids: Sequence[UUID], audience: Audience) -> list[Pattern]:
    """In the order given."""

    async def read(ids: list[UUID]) -> dict[UUID, list[Pattern]]:
        rows = await lookup.conn.fetch(_BY_ID, *audience, ids)
        return {id: [] for id in ids} | {row["id"]: [Pattern(**row)] for row in rows}

    return list(chain(*await lookup.each(("id", audience), ids, read, _size_of)))


async def by_trigger(
    lookup: Lookup, project: str, triggers: Sequence[str], audience: Audience = _ANYONE
) -> list[Pattern]:
    async def read(keys: list[str]) -> dict[str, list[Pattern]]:
        found: dict[str, list[Pattern]] = {key: [] for key in keys}
        for row in await lookup.conn.fetch(_BY_TRIGGER, *audience, project, keys):
            found[row["key"]].append(Pattern(**row))
        return found

    found = await lookup.each(("trigger", project, audience), list(set(triggers)), read, _size_of)
    return sorted(chain(*found), key=lambda p: (-_strength(p), p.id))


async def by_words(
    lookup: Lookup, project: str, text: str, wanted: int, audience: Audience = _ANYONE
) -> list[Pattern]:
    scores = await relevance.relevance(lookup, text, project)
    best = dict(sorted(scores.items(), key=itemgetter(1), reverse=True)[:wanted])
    found = [(p, best[p.id]) for p in await by_id(lookup, list(best), audience)]
    if any(p.kind == Kind.CORRECTION for p, _ in found):
        on_topic = await relevance.relevance(lookup, _CORRECTION_FRAME.sub("", text), project)
        found = [(p, score) for p, score in found if p.kind != Kind.CORRECTION or p.id in on_topic]
    floor = RELEVANCE_FLOOR * max((score for _, score in found), default=0)
    ranked = sorted((-score * _strength(p), p.id.int, p) for p, score in found if score >= floor)
    return [pattern for _, _, pattern in ranked]


def _size_of(patterns: list[Pattern]) -> int:
    texts = (f"{p.pattern_signature}{p.keywords}{p.check}" for p in patterns)
    return sum(_PATTERN_BYTES + sys.getsizeof(text) for text in texts)


def _strength(pattern: Pattern) -> float:
    return _TIER_WEIGHT[pattern.evidence_tier] * (1 + pattern.quality_score + pattern.confidence)
