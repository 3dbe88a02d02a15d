"""JSON from outside, within limits that bound the memory and the stack that it can take."""

import json
from itertools import accumulate

from tenure.events.models import InvalidEvent

# Events are two levels deep. This leaves room for envelopes and for fields that we ignore.
MAX_NESTING = 64
# A full batch has about 15,000 values. Each costs some 80 bytes however short its text is.
MAX_VALUES = 500_000

_SHAPELESS = bytes(byte for byte in range(256) if byte not in b'"[]{},')
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


def decode(body: bytes) -> object:
    """Bytes that are not UTF-8 become U+FFFD: a command's output is often cut mid-character."""
    _check_shape(body)
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise InvalidEvent(f"not JSON: {error}") from None


def _check_shape(body: bytes) -> None:
    """On the bytes, since one emoji makes the text four times their size."""
    if len(body) <= MAX_VALUES and body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return
    marks = _marks(body)
    if len(marks) > MAX_VALUES:
        raise InvalidEvent(f"more than {MAX_VALUES:,} JSON values")
    if max(accumulate(_STEPS[mark] for mark in marks.replace(",", "")), default=0) > MAX_NESTING:
        raise InvalidEvent(f"JSON nested deeper than {MAX_NESTING} levels")


def _marks(body: bytes) -> str:
    """The brackets and commas that are not within a string, exactly as far as the limit."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # With no two quotes side by side, each string that is left stands after a mark.
    shape = unescaped.translate(None, _SHAPELESS).replace(b'""', b"").decode()
    return "".join(shape.split('"', 2 * (MAX_VALUES + 1))[::2])
