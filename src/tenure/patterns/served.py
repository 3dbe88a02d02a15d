"""Which patterns are served, and to whom."""

from datetime import datetime
from typing import NamedTuple

from tenure.db import Connection

# What OmniIntelligence's clients ask for, and get if they do not ask.
DEFAULT_MIN_CONFIDENCE = 0.7
# Those clients drop a row that is under it, so what a person approved is listed with no less.
CONFIDENCE_AS_LISTED = f"""CASE WHEN p.approved_by IS NULL THEN p.confidence
    ELSE greatest(p.confidence, {DEFAULT_MIN_CONFIDENCE}) END"""
LISTED_CONFIDENCE = f"{CONFIDENCE_AS_LISTED} AS confidence"
VERSION_COLUMNS = """(SELECT sum(changes)::bigint FROM serving_changes),
    (SELECT sum(minor_changes)::bigint FROM serving_changes),
    (SELECT max(expires_at) FROM api_tokens WHERE expires_at <= now())"""


class Version(NamedTuple):
    """While it stays the same, so does all that is served. So a process can keep that in memory."""

    # It rises with each commit that changes whether, where or in which words a pattern is served.
    major: int | None
    minor: int | None
    last_token_expiry: datetime | None


HAS_SERVED_STATUS = "status IN ('provisional', 'validated')"
# The pattern p is served unless it has been switched off.
MAY_BE_SERVED = f"p.{HAS_SERVED_STATUS} AND p.is_current"
# The pattern p is served to somebody. It reads the disable rows themselves, so one that was
# inserted by hand holds before any process has noticed it.
IS_IN_SERVICE = f"""
{MAY_BE_SERVED}
AND NOT EXISTS (SELECT FROM disabled_patterns_current d
                WHERE d.target IN (p.id::text, p.kind, p.domain_id))
AND NOT EXISTS (SELECT FROM project_switches sw
                WHERE sw.project = p.project_scope AND sw.pattern_class IN (p.kind, p.domain_id))
"""
# The tokens that alone are served the pattern p, or null. One stolen or misled agent must not be
# able to put words before its teammates. After a null, AND would still make its costly last call.
ONLY_FOR = """CASE WHEN (p.taught_by <> '{}') IS TRUE AND p.approved_by IS NULL AND NOT p.pinned
    AND has_teammates(p.taught_by, p.project_scope) THEN p.taught_by END"""
# The one definition of "the pattern p is served": to everyone, or to the token of `serve_to`.
IS_SERVED = f"""{IS_IN_SERVICE}
AND (coalesce(current_setting('tenure.served_to', true), '') = ANY({ONLY_FOR})) IS NOT FALSE
"""


async def serve_to(conn: Connection, agent_token: str | None, *, shared: bool = False) -> None:
    """From now on in this transaction, `IS_SERVED` includes what this token alone has taught.

    A `shared` connection may have served another token before. Outside a transaction, this holds
    until it is next called.
    """
    if agent_token or shared:
        query = "SELECT set_config('tenure.served_to', $1, $2)"
        await conn.execute(query, agent_token or "", conn.is_in_transaction())


# A learned pattern loses confidence when a rival takes over its trigger, or when nobody minds any
# more. Unless its results or a person vouch for it, recall then drops it as the list does.
IS_CREDIBLE = f"""(p.confidence >= {DEFAULT_MIN_CONFIDENCE} OR p.origin <> 'learned'
    OR p.status = 'validated' OR p.approved_by IS NOT NULL)"""


def is_for(user: str) -> str:
    """SQL for "the pattern p is told to this user", who is named by an expression.

    Someone unnamed is taken for a rule's person only while nobody else works in its project.
    """
    return f"""(p.person IS NULL OR coalesce(p.person = {user}, NOT EXISTS (
        SELECT FROM sessions WHERE project = p.project_scope
           AND (person < p.person OR person > p.person))))"""
