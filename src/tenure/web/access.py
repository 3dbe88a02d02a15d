"""What a route is given: the service's resources, and a caller with the scope that it needs."""

import asyncio
from dataclasses import dataclass, field
from time import monotonic
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from tenure.core.actor import Actor
from tenure.core.errors import Forbidden, Unauthenticated
from tenure.core.scopes import Scope
from tenure.core.settings import Settings, is_loopback
from tenure.core.text import Advice, Name, NullIsAbsent
from tenure.db import POOL_SIZE, Pool, tokens
from tenure.db.tokens import Caller
from tenure.web.limits import RateLimits

ANONYMOUS = Caller(name="anonymous", scopes=[Scope.READ])
# Batches that wait for each other's locks hold their connections, and must leave some for reads.
MAX_BATCHES_AT_ONCE = POOL_SIZE * 2 // 5
# In a request's `state`: a function that says whether its connection has closed.
HAS_HUNG_UP = "has_hung_up"


@dataclass(frozen=True)
class Resources:
    pool: Pool
    settings: Settings
    admin_token: str
    rate_limits: RateLimits = field(default_factory=RateLimits)
    turn_to_ingest: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_BATCHES_AT_ONCE)
    )


async def _resources(request: Request) -> Resources:
    resources: Resources = request.app.state.runtime
    return resources


Runtime = Annotated[Resources, Depends(_resources)]
BEARER = HTTPBearer(auto_error=False)
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]


class Access:
    """A route's access rule: a token with any one of these scopes."""

    def __init__(self, *scopes: Scope, open_locally: bool = False, everywhere: bool = False):
        self.scopes = scopes
        self.open_locally = open_locally
        self.everywhere = everywhere

    async def __call__(self, runtime: Runtime, bearer: _Bearer) -> Caller:
        settings = runtime.settings
        if bearer is None:
            if self.open_locally and (settings.anonymous_read or is_loopback(settings.host)):
                return ANONYMOUS
            raise Unauthenticated("Send a token in the header 'Authorization: Bearer ...'.")
        caller = await tokens.identify(runtime.pool, bearer.credentials, runtime.admin_token)
        if caller is None:
            raise Unauthenticated(tokens.REFUSED)
        # The operator's own token must still get through, to revoke the one that floods.
        if caller is not tokens.ADMIN:
            limit = caller.rate_limit or settings.rate_limit
            runtime.rate_limits.spend(caller.name, limit, monotonic())
        return self.admit(caller)

    def admit(self, caller: Caller) -> Caller:
        if not any(caller.has(scope) for scope in self.scopes):
            needed = [*self.scopes, Scope.ADMIN] if Scope.REVIEW in self.scopes else self.scopes
            raise Forbidden(f"This needs a token with the {' or '.join(needed)} scope.")
        if self.everywhere:
            caller.require(None)
        return caller


LIST_ACCESS = Access(Scope.READ, Scope.AGENT, open_locally=True)
READ_ACCESS = Access(Scope.READ)
ListReader = Annotated[Caller, Depends(LIST_ACCESS)]
Reader = Annotated[Caller, Depends(READ_ACCESS)]
Agent = Annotated[Caller, Depends(Access(Scope.AGENT))]
Pipeline = Annotated[Caller, Depends(Access(Scope.PIPELINE))]
AgentOrReader = Annotated[Caller, Depends(Access(Scope.AGENT, Scope.READ))]
PipelineOrReader = Annotated[Caller, Depends(Access(Scope.PIPELINE, Scope.READ))]
Producer = Annotated[Caller, Depends(Access(Scope.AGENT, Scope.PIPELINE))]
Reviewer = Annotated[Caller, Depends(Access(Scope.REVIEW))]
Admin = Annotated[Caller, Depends(Access(Scope.ADMIN))]
# For what spans projects, which a limited admin token must not see or change.
Operator = Annotated[Caller, Depends(Access(Scope.ADMIN, everywhere=True))]


class Decision(NullIsAbsent):
    actor: Name = Field(description="The person who decided.")
    reason: Advice

    def signed_with(self, caller: Caller) -> Actor:
        if isinstance(caller, tokens.Person):
            return Actor(caller.name, self.reason, "OpenID Connect")
        return Actor(self.actor, self.reason, caller.name)
