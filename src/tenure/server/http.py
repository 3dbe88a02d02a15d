"""Uvicorn as one part of the service, rather than its owner."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tenure.core.errors import TenureError
from tenure.web.access import HAS_HUNG_UP

# Requests in flight get this long to finish; supervisors commonly kill after ten seconds.
GRACE_SECONDS = 5
# Those of a borrowed service were made by its command, which has been interrupted.
BRIEF_GRACE_SECONDS = 1


class _Server(uvicorn.Server):
    """Uvicorn takes up to 0.2 s to stop, which every command that borrows a service would wait."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = asyncio.Event()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())  # which keeps the Date header current
        try:
            await self.stop.wait()
        finally:
            ticking.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.connections or self.server_state.tasks:
            return await super().shutdown(sockets)
        for server in self.servers:
            server.close()
        await self.lifespan.shutdown()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the service, which has more than HTTP to stop."""
        yield


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise TenureError(
            f"Cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}. "
            "Is Tenure already running? Choose another port with --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def serving(
    app: FastAPI, listener: socket.socket, proxies: Sequence[object], *, brief: bool = False
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http=BoundedHttp,
        log_config=None,
        access_log=False,
        ws="none",
        forwarded_allow_ips=list(map(str, proxies)) or None,
        timeout_graceful_shutdown=BRIEF_GRACE_SECONDS if brief else GRACE_SECONDS,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    while not (server.started or task.done()):  # noqa: ASYNC110 (uvicorn offers only this flag)
        await asyncio.sleep(0.005)
    try:
        yield
    finally:
        server.stop.set()
        await task


# Proxies commonly allow a half or less. The longest of ours holds a search and some cookies.
MAX_HEAD_BYTES = 64 * 1024


class BoundedHttp(HttpToolsProtocol):
    # Received since the parser last got anywhere. One read from the socket may go past the limit.
    _pending = 0

    def data_received(self, data: bytes) -> None:
        self._pending += len(data)
        super().data_received(data)
        if self._pending > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES // 1024} KB.")

    def on_headers_complete(self) -> None:
        self._pending = 0
        # Starlette's own way to ask takes a tenth of a recall's time.
        self.scope["state"][HAS_HUNG_UP] = self.transport.is_closing
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending = 0
        super().on_body(body)
