"""Connections to Postgres."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import asyncpg
from asyncpg import Pool, Record
from pydantic_core import from_json, to_json

from tenure.core.errors import TenureError
from tenure.db.connecting import connect, is_behind_a_pooler, set_for_good
from tenure.db.heartbeat import Heartbeat

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[Record] | asyncpg.pool.PoolConnectionProxy[Record]
else:
    Connection = asyncpg.Connection

__all__ = [
    "BY_KEY_SETTINGS",
    "MAY_HAVE_COMMITTED",
    "OUTAGES",
    "Connection",
    "Pool",
    "Record",
    "connected",
    "express",
    "like",
    "open_pool",
    "outage_in_words",
    "page_and_total",
    "row_count",
    "snapshot",
    "transaction",
    "was_just_full",
]

# A bad moment rather than a bad message: the same work can succeed later. No OSError is
# among them, since a file can raise one too: the pool turns its own into the first of these.
OUTAGES = (
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.LockNotAvailableError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InterfaceError,
    # What a statement meets between the server's last words and its hanging up.
    asyncpg.InternalClientError,
)
# After one of these, nobody knows whether a statement that commits by itself took effect.
MAY_HAVE_COMMITTED = (
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)

# With the heartbeat's and the express connection, eight processes fit in Postgres's default of 100.
POOL_SIZE = 10
# Long enough for a distant server, short enough that a read fails before its caller gives up.
CONNECT_SECONDS = 3
# A frozen process or a lost machine closes no socket, and the others would wait hours for its
# locks. A live one is silent within a transaction only while it computes or awaits Kafka.
SILENCE_SECONDS = 60
# Outlasts such a holder. Whoever is slower than that is a person in psql, who may never return.
LOCK_SECONDS = SILENCE_SECONDS + 30
# Only a write finds out that a disk is full. It is believed for a few rounds of probes.
FULL_SECONDS = 30
# Requests share the express connection, so all of them would wait for one. And a write there cannot
# be called back if its caller leaves meanwhile, so that time is kept short.
EXPRESS_LIMITS = {"lock_timeout": "1ms", "statement_timeout": "500ms"}
# Held for longer than this, it is taken for one that a firewall has dropped without a word.
EXPRESS_SECONDS = 4
# `plans.by_key` gives the reasons.
BY_KEY_SETTINGS = {
    **dict.fromkeys(("enable_seqscan", "enable_bitmapscan", "jit"), "off"),
    "plan_cache_mode": "force_generic_plan",
}

_express_of: dict[Pool, Pool] = {}
_found_full_at: dict[Pool, float] = {}


@asynccontextmanager
async def open_pool(url: str) -> AsyncIterator[Pool]:
    heartbeat = Heartbeat(url)
    new_pool = partial(
        asyncpg.create_pool,
        url,
        timeout=CONNECT_SECONDS,
        connect=heartbeat.connect,
        reset=_keep_as_is,
    )
    async with (
        heartbeat.beating(),
        new_pool(min_size=1, max_size=POOL_SIZE, init=_prepare) as pool,
        new_pool(min_size=0, max_size=1, init=_prepare_express) as _express_of[pool],
    ):
        try:
            yield pool
        finally:
            del _express_of[pool]


@asynccontextmanager
async def connected(url: str) -> AsyncIterator[Connection]:
    """One connection, for a command. Its error names the server, and never the password."""
    try:
        conn = await connect(url, timeout=10)
    except (*OUTAGES, OSError, asyncpg.PostgresError, ValueError) as error:
        where = re.sub(r"(?<=://).*@|password=[^&]*", "", url)
        raise TenureError(f"Cannot connect to Postgres at {where}: {error!r}") from None
    try:
        await _speak_json(conn)
        yield conn
    finally:
        await conn.close()


@asynccontextmanager
async def transaction(pool: Pool, *, dry_run: bool = False) -> AsyncIterator[Connection]:
    try:
        async with pool.acquire() as conn, conn.transaction():
            if dry_run:
                await conn.execute("SAVEPOINT dry_run")
            yield conn
            if dry_run:
                await conn.execute("ROLLBACK TO dry_run")
    except asyncpg.DiskFullError:
        _found_full_at[pool] = time.monotonic()
        raise


@asynccontextmanager
async def express(pool: Pool) -> AsyncIterator[Connection]:
    """The one connection that needs no round trip to begin, to plan by key or to commit.

    Each statement commits by itself, so use it for reads and at most one write, which comes last.
    """
    async with _express_of[pool].acquire() as conn:
        # To cancel a query, the driver would wait for the same silent connection.
        cutting = asyncio.get_running_loop().call_later(EXPRESS_SECONDS, conn.terminate)
        try:
            # Behind a pooler, only a transaction can have settings.
            async with conn.transaction() if is_behind_a_pooler(conn) else nullcontext():
                yield conn
        finally:
            cutting.cancel()


def was_just_full(pool: Pool) -> bool:
    return pool in _found_full_at and time.monotonic() < _found_full_at[pool] + FULL_SECONDS


def outage_in_words(error: Exception) -> str:
    if isinstance(error, asyncpg.DiskFullError):
        return "The database's disk is full. Free some space."
    if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
        return "The database is read-only: a replica, or one whose provider found its disk full."
    return "The database is not answering. Try again."


@asynccontextmanager
async def snapshot(pool: Pool) -> AsyncIterator[Connection]:
    """For an answer made of several reads, which must agree whatever commits between them."""
    async with pool.acquire() as conn, conn.transaction(isolation="repeatable_read", readonly=True):
        yield conn


def row_count(status: str) -> int:
    """How many rows a DELETE, an UPDATE or a COPY touched, from the status that it returned."""
    return int(status.split()[1])


async def page_and_total(
    conn: Connection, query: str, order: str, filters: Sequence[object], limit: int, offset: int
) -> tuple[list[Record], int]:
    """Some of a query's rows, and how many it has. `filters` are its arguments."""
    paged = f"{query} ORDER BY {order} LIMIT ${len(filters) + 1} OFFSET ${len(filters) + 2}"
    rows = await conn.fetch(paged, *filters, limit, offset)
    return rows, await conn.fetchval(f"SELECT count(*) FROM ({query}) listed", *filters)


def like(*parts: str) -> str:
    """A pattern for LIKE that has these parts as they are, with anything between them."""
    return "%".join(re.sub(r"[%_\\]", r"\\\g<0>", part) for part in parts)


async def _prepare(conn: "asyncpg.Connection[Record]", **settings: str) -> None:
    await _speak_json(conn)
    usual = {
        "idle_in_transaction_session_timeout": f"{SILENCE_SECONDS}s",
        "lock_timeout": f"{LOCK_SECONDS}s",
    }
    await set_for_good(conn, **usual | settings)


async def _prepare_express(conn: "asyncpg.Connection[Record]") -> None:
    await _prepare(conn, **BY_KEY_SETTINGS, **EXPRESS_LIMITS)


async def _speak_json(conn: "asyncpg.Connection[Record]") -> None:
    await conn.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        encoder=lambda value: to_json(value).decode(),
        decoder=from_json,
    )


async def _keep_as_is(conn: "asyncpg.Connection[Record]") -> None:
    """Skip the pool's reset: it is a round trip, and would undo what `_prepare` has set."""
