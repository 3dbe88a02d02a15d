"""Checks made before any route runs: where a request comes from, and how large it is."""

import math
import re
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenure.core.errors import TenureError
from tenure.core.settings import is_loopback

MEGABYTE = 1024 * 1024
# Room for one runaway command's whole output, of which the head and tail are then kept.
MAX_EVENTS_BODY = 64 * MEGABYTE
# Other routes read their body before they check the token, so strangers get less room.
MAX_BODY = MEGABYTE
# The longest source, at the six bytes that JSON may take to write a character.
MAX_SOURCE_BODY = 6 * MEGABYTE
_LIMITS = {
    "/api/v1/events": MAX_EVENTS_BODY,
    "/api/v1/sources": MAX_SOURCE_BODY,
    # A file of 1 MB in pieces, or the paths that a history has deleted.
    "/api/v1/code": 2 * MAX_SOURCE_BODY,
    "/api/v1/code/tree": MAX_SOURCE_BODY,
    "/api/v1/readings": MAX_SOURCE_BODY,
    "/console/knowledge/add": MAX_SOURCE_BODY,
}
# Each large body is held several times over while it is read. This is what all of them together
# may come to, beyond their first megabyte, so that many at once take no more memory than one.
MAX_IN_FLIGHT = MAX_EVENTS_BODY


class Guard:
    def __init__(self, app: ASGIApp, loopback: bool) -> None:
        self.app = app
        self.loopback = loopback
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Of a header that is repeated, the first counts.
        headers = dict(reversed(scope["headers"]))
        if self.loopback and _is_foreign(
            headers.get(b"host", b"localhost"), headers.get(b"origin")
        ):
            detail = "This service is on loopback and refuses other Host and Origin headers."
            return await JSONResponse({"detail": detail}, 403)(scope, receive, send)
        limit = _LIMITS.get(scope["path"], MAX_BODY)
        declared, received, held = int(headers.get(b"content-length", 0)), 0, 0

        async def receive_within_limits() -> Message:
            nonlocal received, held
            _check_size(declared, limit)
            message = await receive()
            size = len(message.get("body", b""))
            received += size
            _check_size(received, limit)
            if received > MAX_BODY:
                if self._in_flight + size > MAX_IN_FLIGHT:
                    # At once, or the requests that are left would all be refused as well.
                    self._in_flight, held = self._in_flight - held, 0
                    detail = "Other large requests are being read. Try again."
                    raise HTTPException(429, detail, {"Retry-After": "1"})
                self._in_flight, held = self._in_flight + size, held + size
            return message

        try:
            await self.app(scope, receive_within_limits, send)
        finally:
            self._in_flight -= held


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The request is larger than {limit // MEGABYTE} MB.")


@lru_cache(maxsize=16)  # Nearly every request names the same.
def _is_foreign(host: bytes, origin: bytes | None) -> bool:
    """A web page can reach a local port, directly or by pointing its own name at 127.0.0.1."""
    name = re.sub(r":\d+$", "", host.decode("latin-1").lower()).strip("[]")
    return not is_loopback(name) or origin not in (None, b"http://" + host.lower())


class RateLimited(TenureError):
    status_code = 429

    def __init__(self, per_minute: int, retry_after: int) -> None:
        super().__init__(
            f"This token is over its limit of {per_minute:,} requests a minute. "
            f"Try again in {retry_after} s."
        )
        self.headers = {"Retry-After": str(retry_after)}


class RateLimits:
    def __init__(self) -> None:
        # By token: the requests that it had left, and when. Only known tokens get here.
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, token: str, per_minute: int, now: float) -> None:
        """A whole minute's requests may come at once. A refused one costs nothing."""
        left, then = self._buckets.get(token, (per_minute, now))
        left = min(per_minute, left + (now - then) * per_minute / 60)
        if left < 1:
            raise RateLimited(per_minute, math.ceil((1 - left) * 60 / per_minute))
        self._buckets[token] = (left - 1, now)
