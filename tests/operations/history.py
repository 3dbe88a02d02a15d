"""A little of everything that Tenure stores, and ways to look at all of it."""

from tenure.db import connected
from tenure.db.backup import TRANSIENT
from tenure.db.catalog import tables_of
from tests.support import SIGNED, ended, event, injected, pipeline, ran

FIX = "If `make test` fails"


def cured(session, **data):
    """A session that shows a fix and a test command."""
    error = "ModuleNotFoundError: No module named 'yaml'"
    return [
        event("prompt.submitted", session_id=session, text=f"Work on {session}", **data),
        ran(session, "make test", 2, error, **data),
        ran(session, "pip install pyyaml", **data),
        ran(session, "make test", 0, "12 passed", **data),
        ended(session, "success", **data),
    ]


async def live_a_little(tenure):
    """Returns the events that were sent."""
    events = [each for session in ("s1", "s2", "s3") for each in cured(session)]
    await tenure.send(*events)
    await tenure.sweep()
    note = await tenure.add("Tabs\tand \\N, 日本語 and a\nline break.")
    later = [injected("s4", note), ended("s4", "success"), pipeline(session_id="s4")]
    await tenure.send(*later)
    await tenure.post(f"/patterns/{note}/pin", SIGNED)
    await tenure.decide("disable", await tenure.propose())
    await tenure.bearer("read")
    await tenure.sweep()
    return events + later


async def all_rows(url):
    async with connected(url) as conn:
        return {
            table: [r[0] for r in await conn.fetch(f"SELECT t::text FROM {table} t ORDER BY 1")]
            for table in await tables_of(conn)
            if table not in TRANSIENT
        }


async def tables_that_hold(url, text):
    return {name for name, rows in (await all_rows(url)).items() if any(text in r for r in rows)}
