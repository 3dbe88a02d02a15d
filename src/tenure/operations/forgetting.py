"""Erase what a session or a project said and did. Ids, times, outcomes and the audit remain."""

import json
import re
from contextlib import suppress
from typing import Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from tenure import evals, lifecycle
from tenure.capture.projects import normalise_project
from tenure.db import Connection, locks
from tenure.errors import NotFound
from tenure.knowledge import pages, sources, upkeep
from tenure.learning.rescoring import rescore
from tenure.learning.store import Touched, recent_traces
from tenure.lifecycle import Move, Signature, Trigger
from tenure.patterns import FORGOTTEN, Status
from tenure.settings import Policy
from tenure.text import Identifier, Project

# Every table that names a session or a project is in one of these. A test holds new ones to it.
_BY_PROJECT = ("unit_projects", "rankings")
_BY_SESSION_TOO = ("unit_memories", "gate_failures", "warnings", "compliance_requests")
ERASED = frozenset(
    {
        *_BY_PROJECT,
        *_BY_SESSION_TOO,
        *("eval_questions", "eval_runs"),
        *("events", "sightings", "session_traces", "subjects", "pattern_terms"),
        *("search_documents", "search_postings", "search_chunks", "page_pointers", "page_texts"),
        *("knowledge_uses", "page_problems"),
    }
)
BLANKED = frozenset(
    {
        *("learned_patterns", "sessions", "trial_assignments", "reflections"),
        *("sources", "categories", "page_jobs"),
    }
)
HOLDS_NO_CONTENT = frozenset(
    {
        *("pattern_injections", "pattern_sessions", "pattern_violations", "withheld_from_context"),
        *("outcome_reports", "pipeline_runs", "change_reviews", "session_commits"),
        *("session_compactions", "alerts", "api_tokens", "forgotten_projects"),
    }
)

# A dead letter need not be JSON, so its owner is looked for in its text.
_OWNER = re.compile(r'"(session_?[iI]d|source_session_id|project)"\s*+:\s*+("(?:[^"\\]|\\.)*+")')

# $1 is the sessions, and $2 the project or null.
_THEIRS = "WHERE session_id = ANY($1) OR project = $2"
_EVENTS = f"""
WITH gone AS (DELETE FROM events {_THEIRS} RETURNING key, type),
     kept AS (INSERT INTO expired_keys SELECT key FROM gone WHERE NOT is_activity(type)
              ON CONFLICT DO NOTHING)
SELECT count(*) FROM gone
"""
# Marking them learned also makes a worker that is mining them drop what it finds.
_SESSIONS = """
UPDATE sessions SET forgotten_at = coalesce(forgotten_at, now()), expired_before = now(),
    cwd = NULL, events_learned = events_seen, events_closed = events_seen
WHERE session_id = ANY($1)
"""
# A new claim does the same to a reflector.
_REFLECTIONS = """
UPDATE reflections SET claim = gen_random_uuid(), finished_at = now(), result = 'forgotten'
WHERE session_id = ANY($1)
"""
# A subject bears the time of the last session that used it, unless that session resumed after its
# events had expired. So only one with the time of a session that stays is known to be another's.
_TRACES = f"""
WITH gone AS (DELETE FROM session_traces {_THEIRS} RETURNING project, seen_at)
DELETE FROM subjects s WHERE project = $2 OR (project, seen_at) IN (SELECT * FROM gone)
    OR (project IN (SELECT project FROM gone) AND NOT EXISTS (
        SELECT FROM session_traces WHERE project = s.project AND seen_at = s.seen_at))
"""
# A session that began in another project stays, but its last folder may be one of this project's.
_VISITORS = """
SELECT session_id FROM events WHERE project = $1
UNION SELECT session_id FROM session_traces WHERE project = $1
"""
_UNPROPOSE = """
UPDATE learned_patterns SET proposed_from = NULL,
    source_session_ids = ARRAY(SELECT id FROM unnest(source_session_ids) id WHERE id <> ALL($1)),
    recurrence_count = greatest(0,
        recurrence_count - (SELECT count(*) FROM unnest(source_session_ids) id WHERE id = ANY($1)))
WHERE origin <> 'learned' AND source_session_ids && $1
"""
_INVOLVED = """
SELECT id FROM learned_patterns
WHERE source_session_ids && $1 OR project_scope = $2 OR id = ANY($3)
"""
_SOURCELESS = """
SELECT id FROM learned_patterns p
WHERE id = ANY($1) AND pattern_signature <> $3 AND (project_scope = $2 OR CASE origin
    WHEN 'learned' THEN NOT EXISTS (SELECT FROM sightings WHERE pattern_id = p.id)
    ELSE recurrence_count = 0 AND source_session_ids = '{}' END)
"""
# Unless it was retired already, it leaves no tombstone: other sessions may teach the same again.
_BLANK = """
UPDATE learned_patterns SET pattern_signature = $2, keywords = '{}', trigger_key = NULL,
    proposed_from = NULL, queued_for = NULL, pinned = false, source_session_ids = '{}',
    is_current = is_current AND status = 'deprecated'
WHERE id = ANY($1)
"""
# A pattern is worded as one of its sessions put it, which may be a quotation.
_REWORD = """
UPDATE learned_patterns p SET (pattern_signature, keywords) = (
    SELECT advice, keywords FROM sightings WHERE pattern_id = p.id ORDER BY seen_at DESC LIMIT 1)
WHERE id = ANY($1) AND pattern_signature <> $2 AND pattern_signature <> ALL(
    SELECT advice FROM sightings WHERE pattern_id = p.id)
"""
_OUTBOX = """
UPDATE outbox SET data = data || jsonb_build_object('pattern_signature', p.pattern_signature)
FROM learned_patterns p
WHERE p.id = ANY($1) AND subject = p.id::text AND data ? 'pattern_signature'
"""


class Target(BaseModel):
    session_id: Identifier | None = None
    project: Project | None = None
    source_id: UUID | None = Field(None, description="This text, and those that it replaced.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.session_id, self.project, self.source_id).count(None) != 2:
            raise ValueError("name either a session_id, a project or a source_id")
        return self


class Erased(BaseModel):
    sessions: int
    events: int
    dead_letters: int
    sightings: int
    patterns: int = Field(description="Those whose advice was erased. They are retired.")
    memories: int = Field(
        description="Of units, gate failures, rankings, warnings, uses and reports."
    )
    evals: int = Field(description="Questions and runs.")
    sources: int
    pages: int = Field(description="Those that lost a version or a draft.")


async def forget(conn: Connection, target: Target, by: Signature, policy: Policy) -> Erased:
    project = target.project
    sessions = await _stop_writers(conn, target)
    visitors = [row[0] for row in await conn.fetch(_VISITORS, project)]
    events = await conn.fetchval(_EVENTS, sessions, project)
    letters = await _erase_dead_letters(conn, {target.session_id, *sessions}, project)
    await locks.hold_sessions(conn, {*sessions, *visitors})
    await conn.execute("UPDATE sessions SET cwd = NULL WHERE session_id = ANY($1)", visitors)
    await conn.execute(_SESSIONS, sessions)
    await conn.execute(_REFLECTIONS, sessions)
    await conn.execute(_TRACES, sessions, project)
    await conn.execute(
        f"UPDATE trial_assignments SET failed_command = NULL {_THEIRS}", sessions, project
    )
    query = f"DELETE FROM sightings {_THEIRS} RETURNING project, trigger_key, pattern_id"
    sightings = [Touched(*row) for row in await conn.fetch(query, sessions, project)]
    patterns = await _erase_advice(conn, sessions, project, set(sightings), by, policy)
    memories = await _erase_dispatch_memory(conn, sessions, project)
    source_ids = await sources.forget(
        conn, project=project, session_id=target.session_id, source_id=target.source_id
    )
    erased = Erased(
        sessions=len(sessions),
        events=events,
        dead_letters=letters,
        sightings=len(sightings),
        patterns=len(patterns),
        memories=memories,
        evals=await evals.forget(conn, project=project, source_ids=source_ids),
        sources=len(source_ids),
        pages=await pages.forget(conn, project=project, source_ids=source_ids),
    )
    named = [*sessions, target.session_id] if target.session_id else sessions
    erased.memories += await upkeep.forget(conn, project=project, sessions=named)
    if not any(dict(erased).values()):
        raise NotFound(
            f"Tenure holds nothing of {project or target.session_id or target.source_id}."
        )
    await _record(conn, target, erased, by)
    return erased


async def _stop_writers(conn: Connection, target: Target) -> list[str]:
    """Wait for all that could write of it meanwhile, and return the sessions to erase."""
    query = f"SELECT session_id FROM sessions {_THEIRS}"
    named = ([target.session_id], target.project)
    traced = f"""SELECT DISTINCT project FROM session_traces
                 WHERE session_id IN ({query}) OR project = $2"""
    learning = [f"sightings {row[0]}" for row in await conn.fetch(traced, *named)]
    await locks.hold(conn, "erasing", "closing", "reflection", "proposals", *learning)
    await conn.execute("LOCK TABLE events IN SHARE ROW EXCLUSIVE MODE")
    return [row[0] for row in await conn.fetch(query, *named)]


async def _erase_dead_letters(
    conn: Connection, sessions: set[str | None], project: str | None
) -> int:
    theirs = [
        letter["id"]
        async for letter in conn.cursor("SELECT id, payload, sender FROM dead_letters")
        if letter["sender"].get("projects") == [project]
        or _names_any(letter["payload"], sessions, project)
    ]
    await conn.execute("DELETE FROM dead_letters WHERE id = ANY($1)", theirs)
    return len(theirs)


def _names_any(payload: str, sessions: set[str | None], project: str | None) -> bool:
    for field, quoted in _OWNER.findall(payload):
        with suppress(ValueError):
            name = json.loads(quoted, strict=False)
            if normalise_project(name) == project if field == "project" else name in sessions:
                return True
    return False


async def _erase_dispatch_memory(conn: Connection, sessions: list[str], project: str | None) -> int:
    erased = 0
    for table in (*_BY_PROJECT, *_BY_SESSION_TOO):
        if table in _BY_PROJECT:
            status = await conn.execute(f"DELETE FROM {table} WHERE project = $1", project)
        else:
            status = await conn.execute(f"DELETE FROM {table} {_THEIRS}", sessions, project)
        erased += int(status.split()[1])
    return erased


async def _erase_advice(
    conn: Connection,
    sessions: list[str],
    project: str | None,
    touched: set[Touched],
    by: Signature,
    policy: Policy,
) -> list[UUID]:
    """Returns the patterns that are left without a source. The others are scored afresh."""
    sighted = [each.pattern_id for each in touched]
    involved = [row[0] for row in await conn.fetch(_INVOLVED, sessions, project, sighted)]
    await lifecycle.lock(conn, involved)
    await conn.execute(_UNPROPOSE, sessions)
    sourceless = [row[0] for row in await conn.fetch(_SOURCELESS, involved, project, FORGOTTEN)]
    await conn.execute(_BLANK, sourceless, FORGOTTEN)
    await lifecycle.settle(
        conn, sourceless, policy, Move.by(by, Status.DEPRECATED, Trigger.FORGOTTEN)
    )
    await conn.execute(_REWORD, sighted, FORGOTTEN)
    projects = {each.project for each in touched}
    await rescore(conn, touched, {p: await recent_traces(conn, p) for p in projects}, policy)
    await conn.execute(_OUTBOX, involved)
    return sourceless


async def _record(conn: Connection, target: Target, erased: Erased, by: Signature) -> None:
    if target.project:
        await conn.execute(
            "INSERT INTO forgotten_projects VALUES ($1)"
            " ON CONFLICT (project) DO UPDATE SET forgotten_at = now()",
            target.project,
        )
    detail = target.model_dump(include=set(Target.model_fields), exclude_none=True) | dict(erased)
    await lifecycle.record_action(conn, "forget", None, by, detail)
