"""One round trip for all the requests that ask the same thing at the same moment."""

import asyncio
from collections.abc import Hashable

from tenure.db import Pool, Record

_Query = asyncio.Task[Record | None]
_unsent: dict[Hashable, _Query] = {}
_sent: dict[Hashable, _Query] = {}


async def fetchrow(pool: Pool, query: str, *args: Hashable) -> Record | None:
    """As fresh as a query of one's own, since a caller joins only one that has not been sent."""
    key = (pool, query, args)

    async def send() -> Record | None:
        # One at a time, or a crowd would drift apart until each asked alone.
        if before := _sent.get(key):
            await asyncio.wait([before])
        _sent[key] = _unsent.pop(key)
        try:
            return await pool.fetchrow(query, *args)
        finally:
            del _sent[key]

    if key not in _unsent:
        # It starts on the loop's next turn, when all the requests of this turn have joined.
        _unsent[key] = asyncio.create_task(send())
    # One caller's being cancelled must not cancel the others.
    return await asyncio.shield(_unsent[key])
