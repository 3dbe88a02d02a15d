"""The served patterns, a page at a time."""

import asyncio
import math
from collections.abc import Hashable, Sequence
from functools import partial
from time import monotonic
from uuid import UUID
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from tenure.core.paging import Paging
from tenure.core.pattern import SERVED_COLUMNS, Pattern
from tenure.core.text import Identifier, Name, Project
from tenure.db import Connection, Pool, plans, shared, snapshot
from tenure.patterns.served import (
    DEFAULT_MIN_CONFIDENCE,
    LISTED_CONFIDENCE,
    VERSION_COLUMNS,
    Version,
    serve_to,
)
from tenure.recall import list_order
from tenure.recall.cache import Cache
from tenure.recall.list_order import MAX_FILTERED_IN_MEMORY, Filter, Order, Runs, row_keys

# Scores move with every outcome, so a page may show them this late. Nothing else may be late.
SCORES_LAG_SECONDS = 1
# About 15,000 rows, with their places in a few orders.
MAX_CACHED_BYTES = 32_000_000
# About 90 first pages. Putting one together again is a fifth of the cost of a read.
MAX_PAGE_BYTES = 4_000_000
# Half a million pointers to the places that orders hold.
MAX_MERGED_BYTES = 4_000_000
# Whoever reads past the first page is likely to read on, and a miss costs as much as 50 rows.
ROWS_READ_TOGETHER = 256
_POINTER_BYTES = 8

_VERSION = f"SELECT {VERSION_COLUMNS}"
_ROWS = f"""
SELECT {SERVED_COLUMNS.replace("p.confidence", LISTED_CONFIDENCE)}
FROM learned_patterns p WHERE id = ANY($1)
"""
_PAGE = b'{"patterns":[%b],"total_returned":%d,"limit":%d,"offset":%d}'


class PatternQuery(Paging):
    project: Project | None = Field(None, description="Adds this project's to the global patterns.")
    domain: Name | None = Field(None, max_length=50)
    language: Name | None = Field(None, max_length=50, description="One of a pattern's keywords.")
    session_id: Identifier | None = Field(None, description="Hides what is withheld from it.")
    min_confidence: float = Field(
        DEFAULT_MIN_CONFIDENCE, ge=0, le=1, description="Up to 0.7, approved patterns always pass."
    )


class PatternPage(BaseModel):
    patterns: list[Pattern]
    total_returned: int
    limit: int
    offset: int


class PageCache:
    """One process's orders and rows. Each read first asks Postgres whether they still hold."""

    def __init__(self) -> None:
        self.held = Cache(MAX_CACHED_BYTES)
        self._pages = Cache(MAX_PAGE_BYTES)
        self._merges = Cache(MAX_MERGED_BYTES)
        self._large_scopes: set[str] = set()
        # So that a crowd that misses the same order waits for one query.
        self._reading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(self, pool: Pool, query: PatternQuery, agent_token: str | None = None) -> bytes:
        """A PatternPage as JSON."""
        scopes = ["", query.project] if query.project else [""]
        filters = [Filter(scope, agent_token, query.domain, query.language) for scope in scopes]
        if query.session_id:
            # What is withheld from a session changes with its recalls, and is not in the version.
            return await self._read(pool, query, filters)
        version = Version(*await shared.fetchrow(pool, _VERSION) or ())
        if page := self._from_memory(query, filters, version):
            return page
        missed = filters[-1] if filters[-1].scope in self._large_scopes else filters[-1].lifted
        async with self._reading.setdefault(missed, asyncio.Lock()):
            page = self._from_memory(query, filters, version)
            return page or await self._read(pool, query, filters)

    def _from_memory(
        self, query: PatternQuery, filters: Sequence[Filter], version: Version
    ) -> bytes | None:
        orders = [order for each in filters if (order := self._held(each, version, query))]
        if len(orders) < len(filters):
            return None
        # An order's time tells it from another reading of the same.
        address = *filters, *(order.expires_at for order in orders), *vars(query).values()
        page: bytes | None = self._pages.values.get(address)
        if page is None:
            runs = self._merged(filters, orders)
            keys = row_keys(runs, query.offset, query.limit, query.min_confidence)
            try:
                page = _page(query, [*map(self.held.values.__getitem__, keys)])
            except KeyError:
                return None
            if not query.offset:  # A later page is seldom asked for twice.
                self._pages.keep(address, page, len(page))
        return page

    def _held(self, wanted: Filter, version: Version, query: PatternQuery) -> Order | None:
        """One that is current and deep enough, if it can be had without asking Postgres."""
        order: Order | None = self.held.values.get(wanted)
        if order and _holds(order, version, query):
            return order
        every: Order | None = self.held.values.get(wanted.lifted)
        if every and every.can_be_filtered and _holds(every, version, query):
            return self._keep(wanted, every.filtered(wanted))
        return None

    def _keep(self, wanted: Filter, order: Order) -> Order:
        self.held.keep(wanted, order, order.size)
        return order

    def _merged(self, filters: Sequence[Filter], orders: Sequence[Order]) -> Runs:
        key = *filters, *(order.expires_at for order in orders)
        runs: Runs | None = self._merges.values.get(key)
        if runs is None:
            runs = list_order.merged(orders)
            self._merges.keep(key, runs, _POINTER_BYTES * sum(map(len, runs)))
        return runs

    async def _read(self, pool: Pool, query: PatternQuery, filters: Sequence[Filter]) -> bytes:
        async with snapshot(pool) as conn:
            # Postgres takes every project for a small one, and would sort all of its patterns.
            await plans.by_key(conn)
            await serve_to(conn, filters[0].agent_token)
            version = Version(*await conn.fetchrow(_VERSION) or ())
            orders = [await self._order(conn, query, each, version) for each in filters]
            runs = list_order.merged(orders) if query.session_id else self._merged(filters, orders)
            keys = row_keys(runs, query.offset, query.limit, query.min_confidence)
            start = query.offset - query.offset % ROWS_READ_TOGETHER
            nearby = row_keys(runs, start, ROWS_READ_TOGETHER * bool(query.offset), 0)
            rows = await self._rows(conn, [*keys, *nearby])
        return _page(query, list(filter(None, map(rows.get, keys))))

    async def _order(
        self, conn: Connection, query: PatternQuery, wanted: Filter, version: Version
    ) -> Order:
        # In steps of eight times, so that paging through all of them costs about one reading.
        depth = min(8 ** math.ceil((query.offset + query.limit).bit_length() / 3), 2**62)
        read = partial(list_order.read, conn, version, monotonic() + SCORES_LAG_SECONDS)
        if query.session_id:
            return await read(wanted, depth, query.session_id)
        if order := self._held(wanted, version, query):
            return order
        self._merges = Cache(MAX_MERGED_BYTES)  # They would keep the old reading alive, uncounted.
        if wanted != wanted.lifted and wanted.scope not in self._large_scopes:
            every = await read(wanted.lifted, MAX_FILTERED_IN_MEMORY)
            if self._keep(wanted.lifted, every).can_be_filtered:
                return every.filtered(wanted)
            self._large_scopes.add(wanted.scope)
        return self._keep(wanted, await read(wanted, depth))

    async def _rows(self, conn: Connection, keys: Sequence[bytes]) -> dict[bytes, bytes | None]:
        rows = {key: self.held.values.get(key) for key in keys}
        if missing := {UUID(bytes=key[:16]): key for key, row in rows.items() if not row}:
            for row in await conn.fetch(_ROWS, list(missing)):
                key = missing[row["id"]]
                rows[key] = as_json = Pattern(**row).model_dump_json().encode()
                self.held.keep(key, as_json, len(as_json))
        return rows


def _holds(order: Order, version: Version, query: PatternQuery) -> bool:
    is_recent = monotonic() < order.expires_at
    is_current = order.version == version or (order.version.major == version.major and is_recent)
    return is_current and (query.offset + query.limit <= order.depth or order.is_whole)


def _page(query: PatternQuery, rows: Sequence[bytes]) -> bytes:
    return _PAGE % (b",".join(rows), len(rows), query.limit, query.offset)
