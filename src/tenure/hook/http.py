"""One JSON request. `http.client` alone would double the time that the hook takes to start."""

from __future__ import annotations

import _socket  # `socket` spends a fifth of the hook's time on wrapping constants in enums
import json

from tenure.hook.state import Trouble

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenure.capture.transcripts.session import Json

# A receipt or a recall takes a few kilobytes. Whatever sends more is not Tenure.
MAX_ANSWER_BYTES = 1_000_000


class Refused(Trouble):
    def __init__(self, status: int) -> None:
        hint = ": the token is missing, revoked or too narrow" if status in (401, 403) else ""
        super().__init__(f"the service answered {status}{hint}")
        self.status = status


def post(url: str, token: str, route: str, body: object) -> Json:
    """Blocks for as long as the other side likes, so the caller keeps the deadline."""
    scheme, _, rest = url.partition("://")
    authority, slash, base = rest.rstrip("/").partition("/")
    if scheme not in ("http", "https") or not (url + token).isprintable():
        raise Trouble("the URL must start with http:// or https://, and the token be one line")
    content = json.dumps(body)
    request = (
        f"POST {slash}{base}/api/v1{route} HTTP/1.1\r\nHost: {authority}\r\n"
        f"Authorization: Bearer {token}".rstrip()
        + "\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}"
    )
    try:
        return _parse(_exchange(authority, request.encode(), secure=scheme == "https"))
    except OSError as error:
        raise Trouble(f"the service could not be reached: {error.strerror}") from None
    except (ValueError, LookupError):
        raise Trouble("the URL is malformed, or what answers there is not Tenure") from None


def _exchange(authority: str, request: bytes, *, secure: bool) -> bytes:
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        host, port = authority, "443" if secure else "80"
    host = host.strip("[]")
    connection = _connect(host, int(port))
    if secure:
        import socket
        import ssl

        plain = socket.socket(fileno=connection.detach())
        connection = ssl.create_default_context().wrap_socket(plain, server_hostname=host)
    try:
        connection.sendall(request)
        answer = b""
        while len(answer) <= MAX_ANSWER_BYTES and (chunk := connection.recv(65_536)):
            answer += chunk
        return answer
    finally:
        connection.close()


def _connect(host: str, port: int) -> _socket.socket:
    failure = OSError()
    # A name in bytes spares the import of the IDNA codec.
    for family, kind, _, _, address in _socket.getaddrinfo(
        host.encode(), port, 0, _socket.SOCK_STREAM
    ):
        try:
            connection = _socket.socket(family, kind)
            connection.connect(address)
        except OSError as error:
            failure = error
        else:
            return connection
    raise failure


def _parse(answer: bytes) -> Json:
    head, _, body = answer.partition(b"\r\n\r\n")
    if (status := int(head.split(maxsplit=2)[1])) != 200:
        raise Refused(status)
    if b"\r\ntransfer-encoding: chunked" in head.lower():  # as a proxy may send it
        body = _unchunked(body)
    content = json.loads(body)
    if not isinstance(content, dict):
        raise ValueError("not an object")
    return content


def _unchunked(body: bytes) -> bytes:
    parts: list[bytes] = []
    position = 0
    while True:
        start = body.index(b"\r\n", position) + 2
        size = int(body[position:start].partition(b";")[0], 16)
        if size <= 0:
            return b"".join(parts)
        parts.append(body[start : start + size])
        position = start + size + 2
