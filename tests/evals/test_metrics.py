"""Small cases, worked out by hand or by trying every order."""

from itertools import permutations
from math import log2
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure.evals.metrics import METRICS, chance, obstacle_to_gating, score, sign_test


@pytest.mark.parametrize(
    ("ranking", "gold", "expected"),
    [
        ("abc", "a", (1, 1, 1, 1, 1, 1)),
        # 1 / log2(4) is a half.
        ("xya", "a", (0, 1, 1, 1, 1 / 3, 0.5)),
        # (0.6309 + 0.4307) / (1 + 0.6309 + 0.5)
        ("xayb", "abc", (0, 1, 1, 2 / 3, 1 / 2, 0.4982)),
        ("012345678a", "a", (0, 0, 1, 1, 1 / 10, 1 / log2(11))),
        ("0123456789a", "a", (0, 0, 0, 0, 0, 0)),
        ("", "a", (0, 0, 0, 0, 0, 0)),
        # A repeat earns nothing: 1 / (1 + 0.6309).
        ("aaa", "ab", (1, 1, 1, 1 / 2, 1, 0.6131)),
    ],
)
def test_a_ranking_scores_what_was_worked_out(ranking, gold, expected):
    wanted = dict(zip(METRICS, expected, strict=True))
    assert score(ranking, set(gold)) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("size", "gold"), [(1, 1), (3, 3), (5, 2), (13, 1), (13, 3)])
def test_the_floor_is_the_mean_over_every_order(size, gold):
    scores = []
    for places in permutations(range(size), gold):
        scores.append(score(range(size), set(places)))
    means = {name: fmean(each[name] for each in scores) for name in METRICS}
    assert chance(size, gold) == pytest.approx(means)


@given(st.lists(st.integers(0, 30)), st.sets(st.integers(0, 30), min_size=1, max_size=10))
def test_no_ranking_beats_the_gold_in_front(ranking, gold):
    assert score([*gold, *ranking], gold) == pytest.approx(dict.fromkeys(METRICS, 1))
    found = score(ranking, gold)
    assert all(0 <= value <= 1 + 1e-9 for value in found.values())
    assert found["hit@1"] <= found["hit@3"] <= found["hit@10"] >= found["recall@10"]


def test_a_gate_is_refused_where_luck_could_pass_it():
    assert "too small to fail" in obstacle_to_gating(1, chance(19, 1)["hit@10"], 1000)
    assert obstacle_to_gating(1, chance(21, 1)["hit@10"], 1000) is None
    assert "no more than" in obstacle_to_gating(0.3, 0.3, 1000)
    # Four coins all land heads once in 16 times, and five once in 32.
    assert "by luck" in obstacle_to_gating(1, 0.5, 4)
    assert obstacle_to_gating(1, 0.5, 5) is None


def test_the_sign_test_counts_both_tails():
    assert [sign_test(*split) for split in [(0, 0), (3, 3), (6, 0), (1, 5)]] == [
        1,
        1,
        2 / 64,
        14 / 64,
    ]
    assert sign_test(1000, 1000) == 1
