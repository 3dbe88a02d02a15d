"""The order in which served patterns are listed, as read from Postgres and cut into pages."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from tenure.core.pattern import Status
from tenure.db import Connection
from tenure.patterns.served import CONFIDENCE_AS_LISTED, IS_SERVED, Version, is_for
from tenure.patterns.trials import is_withheld_from

# A scope with fewer patterns of a status is read whole, in some tens of milliseconds, and then any
# filter costs no query. In a larger one, Postgres does the filtering.
MAX_FILTERED_IN_MEMORY = 4096
_PLACE_BYTES, _LABELS_BYTES = 200, 300

_STATUSES = Status.VALIDATED, Status.PROVISIONAL
# Each status is read in index order and cut short. A row's xmin changes whenever the row does.
_ORDER = f"""
SELECT -({CONFIDENCE_AS_LISTED}), uuid_send(p.id) || xidsend(p.xmin),
       CASE WHEN $7 THEN p.domain_id END, CASE WHEN $7 THEN p.keywords END
FROM learned_patterns p
WHERE coalesce(p.project_scope, '') = $1 AND p.status = $2 AND {IS_SERVED}
  AND ($3::text IS NULL OR p.domain_id = $3)
  AND ($4::text IS NULL OR $4 = ANY(p.keywords))
  AND NOT {is_withheld_from("$5")}
  AND {is_for("(SELECT person FROM sessions WHERE session_id = $5)")}
ORDER BY {CONFIDENCE_AS_LISTED} DESC, p.id LIMIT $6
"""

# A row of _ORDER. They sort as they are listed.
Place = Any
Runs = Sequence[Sequence[Place]]  # one for each status


class Filter(NamedTuple):
    scope: str
    agent_token: str | None
    domain: str | None = None
    language: str | None = None

    @property
    def lifted(self) -> "Filter":
        return Filter(self.scope, self.agent_token)

    def passes(self, place: Place) -> bool:
        return self.domain in (None, place[2]) and self.language in (None, *place[3])


class Order(NamedTuple):
    """The first patterns that pass a filter."""

    runs: Runs
    depth: int
    version: Version
    expires_at: float  # for its scores, unless the version stays the same

    @property
    def is_whole(self) -> bool:
        return max(map(len, self.runs)) < self.depth

    @property
    def can_be_filtered(self) -> bool:
        return self.depth <= MAX_FILTERED_IN_MEMORY and self.is_whole

    @property
    def size(self) -> int:
        labels = _LABELS_BYTES if self.depth <= MAX_FILTERED_IN_MEMORY else 0
        return (_PLACE_BYTES + labels) * sum(map(len, self.runs))

    def filtered(self, by: Filter) -> "Order":
        return self._replace(runs=[list(filter(by.passes, run)) for run in self.runs])


async def read(
    conn: Connection,
    version: Version,
    expires_at: float,
    wanted: Filter,
    depth: int,
    session_id: str | None = None,
) -> Order:
    """The connection must serve the filter's token."""
    asked = wanted.domain, wanted.language, session_id, depth, depth <= MAX_FILTERED_IN_MEMORY
    runs = [await conn.fetch(_ORDER, wanted.scope, status, *asked) for status in _STATUSES]
    return Order(runs, depth, version, expires_at)


def merged(orders: Sequence[Order]) -> Runs:
    """It is right as far as the shallowest of them goes."""
    return [sorted(chain(*runs)) for runs in zip(*(order.runs for order in orders), strict=True)]


def row_keys(runs: Runs, skip: int, limit: int, min_confidence: float) -> list[bytes]:
    """Of a page. Each opens with its pattern's id, and changes whenever the pattern does."""
    keys: list[bytes] = []
    for run in runs:
        passing = bisect_right(run, -min_confidence, key=itemgetter(0))
        keys += map(itemgetter(1), run[skip : min(passing, skip + limit - len(keys))])
        skip = max(0, skip - passing)
    return keys
