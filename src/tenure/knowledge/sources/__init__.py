"""What pages are made from."""

from tenure.db import Pool
from tenure.settings import Settings


async def work_pending(pool: Pool, settings: Settings) -> None:
    pass
