"""One visit to Postgres for all the requests that wait, since it costs much the same for one."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")
Result = TypeVar("Result")

# The first of them waits for the work of the rest: at this size, some tens of milliseconds.
MAX_TOGETHER = 64


class NothingWritten(Exception):
    """A visit failed before it took effect, so each request may be tried again."""


class SharedRoundTrips(Generic[Request, Result]):
    """Makes one visit at a time. Nobody waits for company: it is whoever came during the last."""

    def __init__(self, run: Callable[[Sequence[Request]], Awaitable[Sequence[Result]]]) -> None:
        self._run = run
        self._waiting: list[tuple[Hashable, Request, asyncio.Future[Result]]] = []
        self._runner: asyncio.Task[None] | None = None

    def join(self, request: Request, key: Hashable) -> asyncio.Future[Result]:
        """Those with the same key never go together. Raises NothingWritten if it fails alone."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, request, result))
        if not self._runner or self._runner.done():
            self._runner = asyncio.create_task(self._run_all())
        return result

    async def _run_all(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            together: dict[Hashable, tuple[Request, asyncio.Future[Result]]] = {}
            for key, request, result in waiting:
                if key in together or len(together) == MAX_TOGETHER:
                    self._waiting.append((key, request, result))
                elif not result.cancelled():
                    together[key] = request, result
            if together:
                await self._settle(list(together.values()))

    async def _settle(self, together: Sequence[tuple[Request, asyncio.Future[Result]]]) -> None:
        try:
            values = await self._run([request for request, _ in together])
        except Exception as error:
            for request, result in together:
                if isinstance(error, NothingWritten) and len(together) > 1:
                    await self._settle([(request, result)])
                elif not result.cancelled():
                    result.set_exception(error)
        else:
            for (_, result), value in zip(together, values, strict=True):
                if not result.cancelled():
                    result.set_result(value)
