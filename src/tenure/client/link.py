"""The thread that talks to the service. Callers only wait for it, so any wait can be cut short."""

import asyncio
import json
import os
import socket
import ssl
import threading
from collections import deque
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import aclosing
from itertools import islice
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

# The service takes this many in some tens of milliseconds.
BATCH_EVENTS = 100
# Nobody waits for a batch, so it gets long enough for a busy database.
SEND_SECONDS = 30
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.1, 5
# Several times the ranking of 1,000 units. Whatever sends more is not Tenure.
MAX_REPLY_BYTES = 10_000_000

# These blame an event or the token, so sending the same again would block the queue for good.
_BAD_EVENT, _BAD_TOKEN = (400, 413, 422), (401, 403)


class Refused(Exception):
    def __init__(self, status: int, reply: bytes) -> None:
        super().__init__(f"the service answered {status}: {reply[:300].decode(errors='replace')}")
        self.status = status


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, *args: Any, **options: Any) -> Any:
        """On this thread, since a program that is ending has no thread pool to flush through."""
        return socket.getaddrinfo(*args, **options)


class Link:
    def __init__(self, url: str, token: str, queue_size: int) -> None:
        self.pid = os.getpid()
        self.dropped = 0
        self.last_error: str | None = None
        self._url, self._token, self._queue_size = url, token, queue_size
        # An event stays here until the service has answered for it.
        self._queue: deque[str] = deque()
        self._lock = threading.Lock()
        self._closed = False
        self._http: httpx.AsyncClient | None = None
        self._news, self._empty, self._stop = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._loop = _Loop()
        threading.Thread(target=self._run, name="tenure.client", daemon=True).start()

    def put(self, event: str) -> None:
        with self._lock:
            if not self._closed and len(self._queue) < self._queue_size:
                self._queue.append(event)
                if len(self._queue) == 1:
                    self._loop.call_soon_threadsafe(self._news.set)
                return
        self.drop(1, "the client is closed" if self._closed else "the queue is full")

    def drop(self, count: int, reason: str) -> None:
        with self._lock:
            self.dropped += count
        self.last_error = reason

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if not self._closed:
                return asyncio.run_coroutine_threadsafe(work, self._loop)
        work.close()
        raise RuntimeError("the client is closed")

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self.dropped += len(self._queue)
                self._queue.clear()
                self._loop.call_soon_threadsafe(self._stop.set)

    async def drained(self) -> bool:
        while self._queue:
            self._empty.clear()
            await self._empty.wait()
        return True

    async def post(self, route: str, body: str) -> Any:
        request = self._connection().build_request("POST", route, content=body)
        async with aclosing(await self._connection().send(request, stream=True)) as response:
            reply = bytearray()
            async for chunk in response.aiter_raw():
                reply += chunk
                if len(reply) > MAX_REPLY_BYTES:
                    raise ValueError("the reply is too long to be Tenure's")
        if response.status_code != 200:
            raise Refused(response.status_code, bytes(reply))
        return json.loads(reply)

    def _connection(self) -> httpx.AsyncClient:
        if self._http is None:
            # An HTTP library quotes the header that it refuses.
            if not (self._token.isascii() and self._token.isprintable()):
                raise ValueError("the token holds a character that no token has")
            headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
            # Reading the system's certificates is slow, and a plain URL needs none.
            secure = self._url.lower().startswith("https:")
            trust = (
                ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            )
            self._http = httpx.AsyncClient(
                base_url=f"{self._url.rstrip('/')}/api/v1",
                headers=headers
                | ({"Authorization": f"Bearer {self._token}"} if self._token else {}),
                timeout=None,
                verify=trust,
                trust_env=False,
            )
        return self._http

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped())

    async def _until_stopped(self) -> None:
        sending = asyncio.create_task(self._send_queued())
        await self._stop.wait()
        sending.cancel()
        if self._http:
            await self._http.aclose()

    async def _send_queued(self) -> None:
        wait, most = FIRST_WAIT_SECONDS, BATCH_EVENTS
        while True:
            self._news.clear()
            with self._lock:
                batch = list(islice(self._queue, most))
            if not batch:
                self._empty.set()
                await self._news.wait()
                continue
            try:
                await self._send(batch)
            except Exception as error:
                self.last_error = in_words(error)
                status = error.status if isinstance(error, Refused) else None
                if status in _BAD_EVENT and len(batch) > 1:
                    # Halving finds the event at fault, so that it takes no other with it.
                    most = len(batch) // 2
                    continue
                if status not in (*_BAD_EVENT, *_BAD_TOKEN):
                    await asyncio.sleep(wait)
                    wait = min(2 * wait, LONGEST_WAIT_SECONDS)
                    continue
                self.drop(len(batch), self.last_error)
            wait, most = FIRST_WAIT_SECONDS, min(2 * most, BATCH_EVENTS)
            with self._lock:
                for _ in range(min(len(batch), len(self._queue))):
                    self._queue.popleft()

    async def _send(self, batch: list[str]) -> None:
        """A repeat is safe, since the service knows their ids."""
        async with asyncio.timeout(SEND_SECONDS):
            receipt = await self.post("/events", f"[{','.join(batch)}]")
        if rejected := receipt["rejected"]:
            self.drop(len(rejected), f"the service rejected an event: {rejected[0]['reason']}")


def in_words(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "the service did not answer in time"
    return str(error) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
