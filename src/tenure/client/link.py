"""The thread that talks to the service. Callers only wait for it, so any wait can be cut short."""

import asyncio
import json
import os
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

# These blame the events or the token, so sending them again would block the queue for good.
_FINAL = (400, 401, 403, 413, 422)


class Refused(Exception):
    def __init__(self, status: int, reply: bytes) -> None:
        super().__init__(f"the service answered {status}: {reply[:300].decode(errors='replace')}")
        self.status = status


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
        self._loop = asyncio.SelectorEventLoop()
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
        wait = FIRST_WAIT_SECONDS
        while True:
            self._news.clear()
            with self._lock:
                batch = list(islice(self._queue, BATCH_EVENTS))
            if not batch:
                self._empty.set()
                await self._news.wait()
            elif await self._send(batch):
                wait = FIRST_WAIT_SECONDS
                with self._lock:
                    for _ in range(min(len(batch), len(self._queue))):
                        self._queue.popleft()
            else:
                await asyncio.sleep(wait)
                wait = min(2 * wait, LONGEST_WAIT_SECONDS)

    async def _send(self, batch: list[str]) -> bool:
        """Whether these are done with. A repeat is safe, since the service knows their ids."""
        try:
            async with asyncio.timeout(SEND_SECONDS):
                receipt = await self.post("/events", f"[{','.join(batch)}]")
            if rejected := receipt["rejected"]:
                self.drop(len(rejected), f"the service rejected an event: {rejected[0]['reason']}")
        except Exception as error:
            self.last_error = in_words(error)
            if not (isinstance(error, Refused) and error.status in _FINAL):
                return False
            self.drop(len(batch), self.last_error)
        return True


def in_words(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "the service did not answer in time"
    return str(error) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
