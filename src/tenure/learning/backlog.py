"""Mining a backlog of whole sessions, such as an import leaves, on every core."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, asynccontextmanager, suppress

from tenure.core import cores
from tenure.db import Connection
from tenure.learning.mining import StoredEvent, mine_whole
from tenure.learning.progress import Progress
from tenure.learning.store import SessionFindings

# Mining fewer takes about as long as it takes to start the processes.
MIN_EVENTS = 3_000
# A session is sent whole. The longest real ones have 2,000, and a longer one is mined in pages.
MAX_EVENTS_SENT = 5_000

_EVENTS = """
SELECT project, key, type, occurred_at, data::text FROM events
WHERE session_id = $1 AND project IS NOT NULL ORDER BY occurred_at, arrival
"""


@asynccontextmanager
async def miners_for(events: int) -> AsyncIterator[Executor | None]:
    stack = ExitStack()
    miners = stack.enter_context(cores.pool(wanted=events >= MIN_EVENTS))
    try:
        yield miners
    finally:
        if miners:
            await asyncio.to_thread(stack.close)  # It waits for them to end.


def suits(events_seen: int, events_learned: int) -> bool:
    """Mining cannot resume what another process began, so most of the session must be news."""
    return 2 * events_learned < events_seen <= MAX_EVENTS_SENT


async def mine(conn: Connection, ids: Sequence[str], miners: Executor) -> dict[str, Progress]:
    """A session that fails is left out, for `progress.mine` to try again and to report."""
    mined = {}
    room = asyncio.Semaphore(cores.AHEAD * cores.count())

    async def send(session_id: str, rows: list[StoredEvent]) -> None:
        with suppress(Exception):
            found = await asyncio.wrap_future(miners.submit(mine_whole, rows))
            findings = [SessionFindings(session_id, *each) for each in found]
            mined[session_id] = Progress(session_id, findings=findings)
        room.release()

    sending = []
    for session_id in ids:
        await room.acquire()
        rows = [(*row,) for row in await conn.fetch(_EVENTS, session_id)]
        sending.append(asyncio.create_task(send(session_id, rows)))
    await asyncio.gather(*sending)
    return mined
