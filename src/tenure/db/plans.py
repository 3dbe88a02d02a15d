"""Steering Postgres's planner where we know better than its statistics."""

from tenure.db import BY_KEY_SETTINGS, Connection

# The columns of a SELECT that does what `by_key` does.
BY_KEY = ", ".join(f"set_config('{name}', '{to}', true)" for name, to in BY_KEY_SETTINGS.items())


async def by_key(conn: Connection) -> None:
    """Until the transaction ends, find rows by walking indexes, and plan each statement once.

    A connection keeps its plans. One made while a table was nearly empty reads all of it, and goes
    on doing so while a burst of events fills it. Planning afresh costs more than most of our
    statements do. Compiling is off because older servers take a forbidden scan for a costly one.
    """
    await conn.execute(f"SELECT {BY_KEY}")
