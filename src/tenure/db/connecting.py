"""One connection, by a URL as providers print it, to Postgres itself or to a pooler before it."""

import sys
from functools import cache
from typing import Any
from uuid import uuid4

import asyncpg

# For other drivers. Ours would pass them on as settings, and the server would refuse them.
_NOT_FOR_THE_SERVER = {
    *("connect_timeout", "channel_binding", "gssencmode", "sslcompression", "sslsni"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "load_balance_hosts", "fallback_application_name", "pgbouncer"),
}


class PooledConnection(asyncpg.Connection):
    """Each transaction may run in another server process, which other clients use too."""

    at_each_begin = ""

    async def execute(self, query: str, *args: object, timeout: float | None = None) -> str:  # noqa: ASYNC109
        if query.startswith("BEGIN"):
            query += self.at_each_begin
        return await super().execute(query, *args, timeout=timeout)

    def _get_unique_id(self, prefix: str) -> str:
        """A cursor's statement needs a name, and the driver counts from one in every process."""
        return f"tenure_{prefix}_{uuid4().hex}"


async def connect(url: str, **options: Any) -> "asyncpg.Connection[Any]":
    url, seconds = _for_the_driver(url)
    if seconds:
        options["timeout"] = seconds
    conn: asyncpg.Connection[Any] = await asyncpg.connect(url, **options)
    try:
        # A pooler makes up the process id that it gives its clients.
        query = f"SELECT WHERE pg_backend_pid() = {conn.get_server_pid()}"
        is_direct = await conn.execute(query, timeout=options.get("timeout")) == "SELECT 1"
    except BaseException:
        conn.terminate()
        raise
    if not is_direct:
        await conn.close()
        options |= {"connection_class": PooledConnection, "statement_cache_size": 0}
        conn = await asyncpg.connect(url, **options)
    return conn


def is_behind_a_pooler(conn: object) -> bool:
    """Also of the stand-in that a pool hands out, which passes attributes on."""
    return hasattr(conn, "at_each_begin")


async def set_for_good(conn: "asyncpg.Connection[Any]", **settings: str) -> None:
    """Behind a pooler a session's settings would go to its next user, so they are set each time."""
    if type(conn) is PooledConnection:  # The driver's `isinstance` says yes to any connection.
        conn.at_each_begin = "".join(f"SET LOCAL {k} = '{v}';" for k, v in settings.items())
    else:
        await conn.execute("".join(f"SET {k} = '{v}';" for k, v in settings.items()))


@cache  # so that it warns once
def _for_the_driver(url: str) -> tuple[str, int]:
    """The URL, and its `connect_timeout` or 0."""
    address, _, query = url.partition("?")
    given = dict(pair.partition("=")[::2] for pair in query.split("&") if pair)
    if not (seconds := given.get("connect_timeout", "0")).isdecimal():
        raise ValueError("connect_timeout must be a whole number of seconds")
    if given.get("channel_binding") == "require" and given.get("sslmode") != "verify-full":
        print(
            "channel_binding=require is not enforced, since the driver cannot bind channels. "
            "To be sure of the server, use sslmode=verify-full with sslrootcert.",
            file=sys.stderr,
        )
    kept = "&".join(f"{k}={v}" for k, v in given.items() if k not in _NOT_FOR_THE_SERVER)
    return f"{address}?{kept}" if kept else address, int(seconds)
