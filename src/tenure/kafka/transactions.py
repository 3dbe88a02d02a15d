"""Transactions that cannot hold their locks long after their worker has gone silent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tenure.db import Connection, Pool, transaction

# A frozen process or a lost machine closes no socket, and whoever inherits its partitions would
# wait hours for its locks. A live worker is silent only while it redacts a batch or awaits Kafka.
SILENCE_SECONDS = 60


@asynccontextmanager
async def leased_transaction(pool: Pool) -> AsyncIterator[Connection]:
    async with transaction(pool) as conn:
        await conn.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'")
        yield conn
