"""The limits on JSON count its structure, whatever its strings hold."""

import json
import random

import pytest

from tenure.events import decoding
from tenure.events.decoding import MAX_NESTING, decode
from tenure.events.models import InvalidEvent

_chance = random.Random(0)
TEXTS = ["".join(_chance.choices('"\\[]{},\né', k=length % 9)) for length in range(200)]


def test_no_string_hides_a_level_or_adds_one():
    for text in TEXTS:
        nested = text
        for _ in range(MAX_NESTING // 2):
            nested = [text, {text: nested}]
        assert decode(json.dumps(nested).encode()) == nested
        with pytest.raises(InvalidEvent, match="nested deeper than 64 levels"):
            decode(json.dumps([nested]).encode())


def test_no_string_hides_a_value_or_adds_one(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_VALUES", 10)
    for text in TEXTS:
        assert decode(json.dumps([text] * 9).encode()) == [text] * 9
        for count in (10, 11, 50):
            with pytest.raises(InvalidEvent, match="more than 10 JSON values"):
                decode(json.dumps([text] * count).encode())
