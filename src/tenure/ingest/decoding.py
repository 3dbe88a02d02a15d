"""JSON from outside, within limits that bound the memory and the stack that it can take."""

import json
import re
from itertools import accumulate

from tenure.events import InvalidEvent

# Events are two levels deep. This leaves room for envelopes and for fields that we ignore.
MAX_NESTING = 64
# A full batch has about 15,000 values. Each costs some 80 bytes however short its text is.
MAX_VALUES = 500_000

JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BRACKET = re.compile(r"[\[\]{}]")


def decode(body: bytes) -> object:
    """Bytes that are not UTF-8 become U+FFFD: a command's output is often cut mid-character."""
    text = body.decode("utf-8-sig", errors="replace")
    _check_shape(text)
    try:
        return json.loads(text)
    except ValueError as error:
        raise InvalidEvent(f"not JSON: {error}") from None


def _check_shape(text: str) -> None:
    if len(text) <= MAX_VALUES and text.count("[") + text.count("{") <= MAX_NESTING:
        return
    skeleton, strings = JSON_STRING.subn("", text, count=2 * MAX_VALUES)
    if strings == 2 * MAX_VALUES or sum(map(skeleton.count, ",[]{}")) > MAX_VALUES:
        raise InvalidEvent(f"more than {MAX_VALUES:,} JSON values")
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(skeleton))
    if max(depths, default=0) > MAX_NESTING:
        raise InvalidEvent(f"JSON nested deeper than {MAX_NESTING} levels")
