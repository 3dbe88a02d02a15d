"""One round trip for all the requests that ask the same thing at the same moment."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from tenure.db import Pool, Record

T = TypeVar("T")

_not_begun: dict[Hashable, asyncio.Task[Any]] = {}


async def run(key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
    """As fresh as a read of one's own, since a caller joins only one that has not yet begun."""

    async def begin() -> T:
        del _not_begun[key]
        return await read()

    if key not in _not_begun:
        # It begins on the loop's next turn, when all the requests of this turn have joined.
        _not_begun[key] = asyncio.create_task(begin())
    # One caller's being cancelled must not cancel the others.
    result: T = await asyncio.shield(_not_begun[key])
    return result


async def fetchrow(pool: Pool, query: str, *args: Hashable) -> Record | None:
    return await run((pool, query, args), partial(pool.fetchrow, query, *args))
