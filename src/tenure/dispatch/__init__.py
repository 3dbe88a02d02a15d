"""Memory for orchestrators, which informs and never blocks."""

from tenure.db import Connection
from tenure.events import Data, Event


async def record(conn: Connection, events: list[Event[Data]]) -> None:
    pass


from tenure.db import Pool  # noqa: E402
from tenure.settings import Settings  # noqa: E402


async def work_pending(pool: Pool, settings: Settings) -> None:
    pass
