"""The CLI's way to the API: the service that is running, or else one started for this command."""

import json
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import httpx

from tenure.core import home
from tenure.core.errors import Forbidden, TenureError, in_words
from tenure.core.home import Address
from tenure.core.paging import MAX_PAGE
from tenure.core.settings import Settings, is_loopback, load_settings

# Each wait is as long as the service asks. Still refused after this many, others have the token.
RATE_LIMIT_WAITS = 10
NOT_RUNNING = "Not running. Start it with `tenure service install` or `tenure serve`."


class Api:
    """Paths are relative to /api/v1. A refusal is raised with the service's own words."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self.url = str(client.base_url).removesuffix("/api/v1/")

    def get(self, path: str, **params: Any) -> Any:
        given = {name: value for name, value in params.items() if value is not None}
        return self._send("GET", path, params=given)

    def post(self, path: str, body: object) -> Any:
        """Bytes are taken to be JSON already."""
        # Escaped to ASCII, since a transcript's text need not be valid Unicode.
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self._send(
            "POST", path, content=content, headers={"Content-Type": "application/json"}
        )

    def full_id(self, what: str, prefix: str, path: str | None = None) -> str:
        """Of the one item whose id starts so. `path` lists them, if `/what` does not."""
        found = self.get(path or f"/{what}", id_prefix=prefix, limit=1)
        if found["total"] != 1:
            count = found["total"] or "No"
            raise TenureError(f"{count} {what} have an id that starts with {prefix}.")
        return str(found[what][0]["id"])

    def every_pattern(self, **filters: object) -> list[dict[str, Any]]:
        """All pages of the inventory."""
        found: list[dict[str, Any]] = []
        while True:
            page = self.get("/inventory", **filters, limit=MAX_PAGE, offset=len(found))
            found += page["patterns"]
            if len(page["patterns"]) < MAX_PAGE:
                return found

    def readiness(self) -> dict[str, Any]:
        """What /ready says, also when it says no."""
        with self._explained():
            return dict(self._client.get(f"{self.url}/ready").json())

    def download(self, path: str, into: BinaryIO) -> None:
        with self._explained(), self._client.stream("GET", path) as response:
            into.writelines(_checked(response).iter_bytes())

    def _send(self, method: str, path: str, **options: Any) -> Any:
        with self._explained():
            response = self._client.request(method, path, **options)
            for _ in range(RATE_LIMIT_WAITS):
                if response.status_code != 429:
                    break
                time.sleep(min(float(response.headers.get("Retry-After", 1)), 60))
                response = self._client.request(method, path, **options)
            # Its stream refers back to it, and that cycle would keep every batch of an import.
            response.stream = httpx.ByteStream(b"")
            return _checked(response).json()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, ValueError) as error:
            raise TenureError(f"No answer from Tenure at {self.url}: {error}") from None


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        refusal = Forbidden if response.status_code == 403 else TenureError
        raise refusal(in_words(json.loads(response.read())))
    return response


@contextmanager
def connect(timeout: float | None = None, *, demo: bool = False) -> Iterator[Api]:
    """No time-out by default: a sweep after a large import takes as long as it takes.

    Only commands that pass `demo` use a running demo, so real history never ends up in it.
    """
    settings = load_settings()
    with ExitStack() as stack:
        address = find_running(settings, demo=demo)
        if address is None:
            from tenure.server.lifespan import borrowed

            address = stack.enter_context(borrowed(settings))
        yield stack.enter_context(api_at(address, timeout))


def load_service() -> bool:
    """Most of the time that `connect` takes to start one, for a command that is waiting anyway.

    False if there will be no need to.
    """
    settings = load_settings()
    if settings.url or home.running_service(settings.home):
        return False
    import_module("tenure.server.lifespan")
    return True


@contextmanager
def api_at(address: Address, timeout: float | None = None) -> Iterator[Api]:
    with httpx.Client(**client_options(address, timeout)) as client:
        yield Api(client)


def client_options(address: Address, timeout: float | None) -> dict[str, Any]:
    url = urlsplit(address.url)
    is_local = is_loopback(url.hostname or "")
    is_plain = is_local and url.scheme == "http"
    return {
        "base_url": f"{address.url.rstrip('/')}/api/v1",
        "headers": {"Authorization": f"Bearer {address.token}"} if address.token else {},
        "timeout": httpx.Timeout(timeout, connect=5),
        # A proxy must not see local traffic, or the token in it.
        "trust_env": not is_local,
        # Certificates are slow to load. Where none is needed, this context trusts nobody.
        "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
    }


def find_running(settings: Settings, *, demo: bool = False) -> Address | None:
    local = home.running_service(settings.home)
    sample = home.running_service(settings.demo_home)
    if settings.url:
        # The local admin token goes only to the service that it belongs to.
        own = [found.token for found in (local, sample) if found and found.same_as(settings.url)]
        return Address(settings.url, settings.token or settings.admin_token or next(iter(own), ""))
    if sample and not local:
        which = "the running demo" if demo else "your own data, not the running demo"
        print(f"Using {which}.", file=sys.stderr)
    found = local or (sample if demo else None)
    return found and Address(found.url, settings.token or found.token)
