"""What calls have cost. Tokens are reserved first, so racing processes cannot pass the cap."""

from tenure.db import Pool, locks, transaction
from tenure.llm.protocols import Tokens
from tenure.llm.settings import LlmSettings

_RESERVE = """
INSERT INTO llm_usage (role, model, input_tokens, output_tokens)
SELECT $1, $2, $3::bigint, $4::bigint
WHERE $3::bigint + $4::bigint + (
    SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM llm_usage
    WHERE day = (now() AT TIME ZONE 'UTC')::date) <= $5
RETURNING id
"""


async def reserve(pool: Pool, settings: LlmSettings, role: str, most: Tokens) -> int | None:
    """None if today's cap has no room for it."""
    async with transaction(pool) as conn:
        await locks.hold(conn, "llm usage")
        reservation: int | None = await conn.fetchval(
            _RESERVE, role, settings.llm_model, *most, settings.llm_daily_tokens
        )
    return reservation


async def correct(pool: Pool, reservation: int, spent: Tokens) -> None:
    await pool.execute(
        "UPDATE llm_usage SET input_tokens = $2, output_tokens = $3, reported = true WHERE id = $1",
        *(reservation, *spent),
    )


async def release(pool: Pool, reservation: int) -> None:
    await pool.execute("DELETE FROM llm_usage WHERE id = $1", reservation)
