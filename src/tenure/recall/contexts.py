"""What each asking agent has in its context already. One statement reads it for them all."""

from collections.abc import Mapping, Sequence, Set
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from tenure.db import Connection, Record
from tenure.knowledge.search import pointers
from tenure.patterns import trials
from tenure.patterns.evidence import MAY_HAVE_OUTCOME
from tenure.patterns.served import VERSION_COLUMNS, Version

_COMPACTED = """
INSERT INTO session_compactions (session_id, agent_id, compacted_at) VALUES ($1, $2, $3)
ON CONFLICT (session_id, agent_id) DO UPDATE SET compacted_at = excluded.compacted_at
"""
_THEIRS = "session_id = q.session AND agent_id = q.agent"
# A withheld pattern uses up its turn too, so that both arms are offered the same next.
_CONTEXTS = f"""
SELECT s.project, s.person, s.xmin::text, {MAY_HAVE_OUTCOME},
       ARRAY(SELECT unnest(pattern_ids) FROM pattern_injections
             LEFT JOIN session_compactions USING (session_id, agent_id)
             WHERE {_THEIRS} AND (injected_at < compacted_at) IS NOT TRUE)
       || ARRAY({trials.still_withheld("q.session", "q.agent")}),
       ARRAY(SELECT (pattern_id, held) FROM warnings WHERE {_THEIRS}),
       {pointers.has_pages("q.project")}, {trials.arms_of("q.session")}, {VERSION_COLUMNS}
FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY q (session, agent, project, n)
LEFT JOIN LATERAL (SELECT *, xmin FROM sessions WHERE session_id = q.session LIMIT 1) s ON true
ORDER BY n
"""


class Context(NamedTuple):
    # These two as the session's events say.
    project: str | None = None
    person: str | None = None
    # It changes with the session's row, and so with every recall that is recorded. None if new.
    stamp: str | None = None
    may_have_outcome: bool = False
    told: Set[UUID] = frozenset()
    warned: Mapping[UUID, bool] = {}  # with whether the call was held
    has_pages: bool = True
    arms: trials.Arms = trials.Arms()


async def read(
    conn: Connection, agents: Sequence[tuple[str | None, str, str]]
) -> tuple[Version, list[Context]]:
    """Takes the session, sub-agent and project of each. Also says which version is served."""
    rows = await conn.fetch(_CONTEXTS, *zip(*agents, strict=True))
    return Version(*rows[0][-3:]), list(map(_context, rows))


def _context(row: Record) -> Context:
    project, person, stamp, may_have_outcome, told, warned, has_pages, *in_trials = row[:-3]
    arms = trials.read_arms(*in_trials)
    return Context(project, person, stamp, may_have_outcome, {*told}, dict(warned), has_pages, arms)


async def empty(conn: Connection, session_id: str, agent_id: str) -> None:
    """After a compaction, all may be told again."""
    await conn.execute(_COMPACTED, session_id, agent_id, datetime.now(UTC))
    await trials.offer_again(conn, session_id, agent_id)
