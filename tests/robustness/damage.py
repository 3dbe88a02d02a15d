"""Seeded damage to JSON and to text: a few changes to something valid, so it gets far in."""

import json
import os
import random
from copy import deepcopy

# For a longer run, set TENURE_TEST_ROUNDS and TENURE_TEST_SEED.
ROUNDS = int(os.environ.get("TENURE_TEST_ROUNDS", "500"))
SEED = os.environ.get("TENURE_TEST_SEED", "1")

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, float("nan"), float("inf")),
    *("", " ", "null", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"),
    *([], [[]], [None], [7], ["a"], {}, {"text": 7}, {"type": "text"}),
]
ODD_TEXT = [
    *"\0\ud800\udfff\x1b\r\n\t \u2028\ufeff\u0130ß²日\N{GRINNING FACE}",
    *"'\"`\\$(){}[]<>|&;#=:/.-*%@~",
    *("$(", "<<E\n", "&&", "2>&1", "../", "\x1b[", "9" * 5000, "a" * 300, "(" * 1200, "[" * 1200),
]


def rounds():
    """A source of chance for each round, so that one can be run again alone."""
    return (random.Random(f"{SEED}/{number}") for number in range(ROUNDS))


def garbled(text, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        end = chance.choice((start, start, start + 1, chance.randint(start, len(text))))
        text = text[:start] + chance.choice((*ODD_TEXT, "", text[start:end] * 2)) + text[end:]
    return text


def damaged(document, chance):
    """A copy in which up to three values are dropped, garbled, or replaced by others."""
    document = deepcopy(document)
    for _ in range(chance.randint(1, 3)):
        if places := list(_places(document)):
            holder, key = chance.choice(places)
            other_holder, other_key = chance.choice(places)
            way = chance.random()
            if way < 0.15:
                del holder[key]
            elif way < 0.25:
                holder[key] = deepcopy(other_holder[other_key])
            elif way < 0.65 and isinstance(holder[key], str):
                holder[key] = _damaged_string(holder[key], chance)
            else:
                holder[key] = deepcopy(chance.choice(ODD_VALUES))
    return document


def _damaged_string(text, chance):
    """Several formats keep JSON inside a string."""
    try:
        return (
            json.dumps(damaged(json.loads(text), chance))
            if text[0] == "{"
            else garbled(text, chance)
        )
    except (IndexError, ValueError, RecursionError):
        return garbled(text, chance)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
