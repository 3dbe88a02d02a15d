"""The sieve only saves time: with or without RE2, it keeps every rule that would find something."""

import random

import pytest
import re2

from tenure.capture import secret_rules
from tenure.capture.secret_places import PROGRAMS
from tenure.capture.secret_sieve import Sieve
from tests.capture.secret_shapes import SHAPES
from tests.capture.test_redaction import HEX, PLANTED, noise

TEXTS = [
    *(shown for shown, _ in PLANTED),
    *(shape.replace("§", noise(24)) for shape in SHAPES),
    "tenure" + "_" + noise(48, HEX),
    "dapi" + noise(32, HEX),
    "12345678:" + "AA" + noise(33),
    "XO" + "XB-1-" + noise(24),
    "to\u212aen=" + noise(24),  # The Kelvin sign's lower case is a plain k.
    "ПАРОЛЬ=swordfish",
    "CONTRASEÑA=swordfish",
    "AUTHOR\u0130ZATION\uff1a Basic swordfish",
    "zip\n\u0130zip -P swordfish",
]
NEIGHBOURS = ["", " ", "\n", "\\n", "_", "-", "a", "7", "é", "\u0130", "\ud800", "%2F", '"']


class EveryRule:
    def rules_for(self, text):
        return [rule for _, _, rule in secret_rules._rules()]


class FailingSet:
    def Add(self, hint): ...
    def Compile(self): ...
    def Match(self, text): ...


def sieve_with(hints):
    sieve = Sieve(secret_rules._rules())
    if hints:
        sieve.search_with(hints())
    return sieve


@pytest.mark.parametrize("hints", [None, re2.Set.SearchSet, FailingSet])
def test_the_sieve_loses_no_secret(hints, monkeypatch):
    chance = random.Random(0)
    texts = TEXTS + [
        chance.choice(NEIGHBOURS) + case(text) + chance.choice(NEIGHBOURS)
        for text in TEXTS
        for case in (str, str.upper)
    ]

    def found_with(sieve):
        monkeypatch.setattr(secret_rules, "SIEVE", sieve)
        return {text: sorted(secret_rules.find_secrets(text)) for text in texts}

    assert found_with(sieve_with(hints)) == found_with(EveryRule())


def test_every_program_gets_through():
    sieve = sieve_with(re2.Set.SearchSet)
    assert all(secret_rules._after_programs in sieve.rules_for(f"{name} -") for name, _ in PROGRAMS)


def test_ordinary_text_meets_no_rule():
    text = "ok  github.com/example/project/internal/path_mapping 0.2s"
    assert sieve_with(re2.Set.SearchSet).rules_for(text) == []
