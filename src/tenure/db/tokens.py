"""Who is calling, and what they may do. Tokens are stored only as hashes."""

import secrets
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256

from pydantic import AwareDatetime, BaseModel, Field

from tenure.core.errors import Conflict, Forbidden, NotFound, TenureError
from tenure.core.home import new_secret
from tenure.core.scopes import Scope
from tenure.core.text import Name, Project
from tenure.db import Connection, Pool, shared


class Caller(BaseModel, frozen=True):
    name: Name
    scopes: list[Scope] = Field(min_length=1)
    projects: list[Project] | None = Field(None, min_length=1, description="Null means all.")
    rate_limit: int | None = Field(
        None, ge=1, lt=2**31, description="Requests a minute. Null means TENURE_RATE_LIMIT."
    )
    expires_at: AwareDatetime | None = Field(None, description="Null means never.")

    @property
    def only_project(self) -> str | None:
        return self.projects[0] if self.projects and len(self.projects) == 1 else None

    @property
    def agent_token(self) -> str | None:
        """Its name, if it speaks only for an agent, whose word wants a second."""
        return self.name if self.has(Scope.AGENT) and not self.has(Scope.PIPELINE) else None

    def has(self, scope: Scope) -> bool:
        is_implied = scope == Scope.READ and Scope.REVIEW in self.scopes
        return is_implied or scope in self.scopes or Scope.ADMIN in self.scopes

    def reaches(self, project: str | None) -> bool:
        """No project means every project, which a limited token does not reach."""
        return self.projects is None or project in self.projects

    def require(self, project: str | None) -> None:
        if not self.reaches(project):
            raise Forbidden(f"this token is limited to {', '.join(self.projects or [])}")

    def require_sight_of(self, project: str | None) -> None:
        """Global patterns are served to every project, so any token may read them."""
        if project is not None:
            self.require(project)

    def narrow_to(self, project: str | None) -> list[str] | None:
        """The projects that a listing covers: the one asked for, or all that this token reaches."""
        self.require_sight_of(project)
        return [project] if project else self.projects


class Token(Caller, frozen=True):
    created_at: datetime
    revoked_at: datetime | None

    @property
    def is_live(self) -> bool:
        return not (self.revoked_at or (self.expires_at and self.expires_at <= datetime.now(UTC)))


class Person(Caller, frozen=True):
    """Somebody whose name an OpenID Connect provider vouches for."""


ADMIN = Caller(name="admin", scopes=[Scope.ADMIN])
REFUSED = "This token is unknown or revoked, or has expired."
# SQL for `Token.is_live`.
IS_LIVE = "revoked_at IS NULL AND (expires_at <= now()) IS NOT TRUE"
# Later, a time zone could carry it past what Python can hold.
_LATEST_EXPIRY = datetime(9999, 1, 1, tzinfo=UTC)
_CALLER = f"""
SELECT row_to_json(caller)::text FROM (
    SELECT name, scopes, projects, rate_limit FROM api_tokens WHERE token_hash = $1 AND {IS_LIVE}
) caller
"""
# The row is read for each request, but the same row need not be validated again.
_caller_from = lru_cache(maxsize=1024)(Caller.model_validate_json)


async def create(conn: Connection, caller: Caller) -> str:
    if caller.expires_at and not datetime.now(UTC) < caller.expires_at < _LATEST_EXPIRY:
        raise TenureError("A token's expiry must lie in the future, and before the year 9999.")
    secret = new_secret()
    created = caller.name != ADMIN.name and await conn.fetchval(
        """
        INSERT INTO api_tokens (name, token_hash, scopes, projects, rate_limit, expires_at)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING true
        """,
        *(caller.name, _hash(secret), caller.scopes, caller.projects, caller.rate_limit),
        caller.expires_at,
    )
    if not created:
        raise Conflict(f"The name {caller.name} is taken. A revoked token keeps its name.")
    return secret


async def listing(pool: Pool) -> list[Token]:
    return [Token(**row) for row in await pool.fetch("SELECT * FROM api_tokens ORDER BY name")]


async def revoke(conn: Connection, name: str) -> Token:
    row = await conn.fetchrow(
        "UPDATE api_tokens SET revoked_at = coalesce(revoked_at, now()) WHERE name = $1"
        " RETURNING *",
        name,
    )
    if row is None:
        raise NotFound(f"There is no token named {name}.")
    return Token(**row)


async def identify(pool: Pool, secret: str, admin_secret: str) -> Caller | None:
    hashed = _hash(secret)
    if secrets.compare_digest(hashed, _hash(admin_secret)):
        return ADMIN
    row = await shared.fetchrow(pool, _CALLER, hashed)
    return _caller_from(row[0]) if row else None


def _hash(secret: str) -> str:
    # The secrets are long and random, so a slow hash would add nothing.
    return sha256(secret.encode()).hexdigest()
