"""Named locks that last until the transaction ends.

Deadlocks are avoided by order. Every transaction takes what it needs in this sequence, each
kind in one sorted step: named locks, event keys, rows of `sessions`, rows of `learned_patterns`.
So never write to `sessions` after locking a pattern.
"""

from collections.abc import Collection

from tenure.db import Connection


async def hold(conn: Connection, *names: str, shared: bool = False) -> None:
    """Wait for these locks."""
    await conn.execute(holding("$1", shared=shared), sorted(set(names)))


def holding(names: str, *, shared: bool = False) -> str:
    """SQL that waits for the locks in a parameter, which must be sorted."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"SELECT {function}({_key('name')}) FROM unnest({names}::text[]) name"


def trying(name: str) -> str:
    """SQL that takes the lock that an expression names, and is false if someone else has it."""
    return f"pg_try_advisory_xact_lock({_key(name)})"


def _key(name: str) -> str:
    return f"hashtextextended('tenure ' || {name}, 0)"


async def try_hold(conn: Connection, name: str) -> bool:
    """Take the lock unless someone else has it."""
    return bool(await conn.fetchval(f"SELECT {trying('$1')}", name))


async def hold_sessions(conn: Connection, ids: Collection[str]) -> None:
    await conn.execute(
        "SELECT FROM sessions WHERE session_id = ANY($1) ORDER BY session_id FOR NO KEY UPDATE",
        list(ids),
    )
