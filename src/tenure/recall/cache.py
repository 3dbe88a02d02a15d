"""What a process remembers of the served patterns, and reading through it."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from tenure.db import Connection
from tenure.patterns.served import serve_to

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# What an entry costs besides its value, so that empty ones fill a cache too.
_OVERHEAD_BYTES = 500


class Cache:
    """When it is full, the oldest entries make room."""

    def __init__(self, max_bytes: int) -> None:
        self.values: dict[Hashable, Any] = {}
        self.size = 0
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._max_bytes = max_bytes

    def keep(self, key: Hashable, value: object, size: int) -> None:
        self._drop(key)
        if (size := size + _OVERHEAD_BYTES) <= self._max_bytes:
            self.values[key], self._sizes[key] = value, size
            self.size += size
        while self.size > self._max_bytes:
            self._drop(next(iter(self._sizes)))

    def _drop(self, key: Hashable) -> None:
        self.values.pop(key, None)
        self.size -= self._sizes.pop(key, 0)


class Lookup:
    """One caller's reads. With no cache each goes to `conn`, for the token that it serves."""

    def __init__(
        self, conn: Connection, cache: Cache | None = None, agent_token: str | None = None
    ) -> None:
        self.conn, self._cache, self._token = conn, cache, agent_token
        self._serves_token = cache is None

    async def each(
        self,
        what: Hashable,
        keys: Sequence[Key],
        read: Callable[[list[Key]], Awaitable[Mapping[Key, Value]]],
        size_of: Callable[[Value], int],
        *,
        alike_for_all: bool = False,
    ) -> list[Value]:
        """The value of each key. `read` is given those that are not remembered.

        What is `alike_for_all` does not depend on the token, and is remembered once.
        """
        known = self._cache.values if self._cache else {}
        whose = None if alike_for_all else self._token
        with suppress(KeyError):
            return [known[whose, what, key] for key in keys]
        found = {key: known[at] for key in keys if (at := (whose, what, key)) in known}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            if not (self._serves_token or alike_for_all):
                await serve_to(self.conn, self._token, shared=True)
                self._serves_token = True
            found |= await read(missing)
            if self._cache:
                for key in missing:
                    at = whose, what, key
                    self._cache.keep(at, found[key], size_of(found[key]) + len(repr(at)))
        return [found[key] for key in keys]
