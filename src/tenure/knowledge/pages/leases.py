"""Whose turn it is at a job. A lease, not a lock, since a model takes minutes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from tenure.db import OUTAGES, Connection, Pool, transaction
from tenure.knowledge.pages import jobs

# A dead worker's job is taken up within a minute. A live one can miss three renewals.
LEASE = timedelta(seconds=60)
RENEW_SECONDS = 15

# A project's jobs go strictly in order, so that each writer sees the pages of the one before.
# A turn counts as failed from its start, since a crash has no chance to say so.
_CLAIM = """
UPDATE page_jobs SET claim = gen_random_uuid(), claimed_until = now() + $1, failures = failures + 1
WHERE id = (
    SELECT id FROM (
        SELECT DISTINCT ON (project) * FROM page_jobs WHERE state IN ('writing', 'reviewing')
            AND NOT (kind = 'fix' AND claim IS NULL AND upkeep_is_paused())
        ORDER BY project, claim IS NULL, created_at) first
    WHERE due_at <= now() AND (claimed_until > now()) IS NOT TRUE
      AND ($2::text IS NULL OR coalesce(project, '') = $2)
      AND NOT ($3 AND draft_id IS NULL AND EXISTS (
          SELECT FROM source_tasks WHERE source_id = ANY(source_ids) AND trouble IS NULL))
    ORDER BY due_at LIMIT 1)
RETURNING id, claim, failures
"""
_OURS = "WHERE id = $1 AND claim = $2"
_RELEASE = f"""
UPDATE page_jobs SET claim = NULL, claimed_until = NULL, failures = failures - (NOT $3)::integer,
    due_at = now() + $4, reason = coalesce($5, reason) {_OURS}
"""


class Lease(NamedTuple):
    job_id: UUID
    claim: UUID
    attempt: int


async def take(pool: Pool, scope: str | None, *, after_labels: bool) -> Lease | None:
    """With `after_labels`, a job waits until the judge has tried to label its sources."""
    async with transaction(pool) as conn:
        await jobs.hold_writers(conn)
        row = await conn.fetchrow(_CLAIM, LEASE, scope, after_labels)
    return Lease(*row) if row else None


@asynccontextmanager
async def kept(pool: Pool, lease: Lease) -> AsyncIterator[None]:
    async def renew() -> None:
        query = f"UPDATE page_jobs SET claimed_until = now() + $3 {_OURS}"
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(*OUTAGES):
                await pool.execute(query, lease.job_id, lease.claim, LEASE)

    renewing = asyncio.create_task(renew())
    try:
        yield
    except asyncio.CancelledError:  # the service is stopping, which is not the job's fault
        with suppress(*OUTAGES):
            await release(pool, lease, failed=False)
        raise
    finally:
        renewing.cancel()


async def is_ours(conn: Connection, lease: Lease) -> bool:
    """Holds the writers' lock, so that the answer stays true until the transaction ends."""
    await jobs.hold_writers(conn)
    query = f"SELECT true FROM page_jobs {_OURS}"
    return bool(await conn.fetchval(query, lease.job_id, lease.claim))


async def release(
    pool: Pool, lease: Lease, *, failed: bool, wait: timedelta = timedelta(), why: str | None = None
) -> None:
    await pool.execute(_RELEASE, lease.job_id, lease.claim, failed, wait, why)
