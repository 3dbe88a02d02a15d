"""Scores of a ranking, what a shuffled corpus would score, and when a gate means anything."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Literal, get_args

Metric = Literal["hit@1", "hit@3", "hit@10", "recall@10", "mrr", "ndcg"]
METRICS: tuple[Metric, ...] = get_args(Metric)

# An agent reads no further than this.
DEPTH = 10
_HITS = (1, 3, DEPTH)
# Above this, a shuffle gets most questions right, and a score says more of the corpus's size.
MAX_FLOOR = 0.5
# The usual standard: luck may pass a gate once in twenty runs.
MAX_LUCK = 0.05


def score(ranking: Sequence[Hashable], gold: Collection[Hashable]) -> dict[str, float]:
    """Relevance is binary, a repeat counts once, and nothing below DEPTH counts."""
    ranks = [n for n, each in enumerate(dict.fromkeys(ranking[:DEPTH]), 1) if each in gold]
    first, wanted = min(ranks, default=math.inf), len(set(gold))
    return {
        **{f"hit@{k}": float(first <= k) for k in _HITS},
        "recall@10": len(ranks) / wanted,
        "mrr": 1 / first,
        "ndcg": _gain(ranks) / _best_gain(wanted),
    }


def chance(size: int, gold: int) -> dict[str, float]:
    """The exact mean of `score` over every order of `size` documents, of which `gold` are."""
    ranks = range(1, min(DEPTH, size) + 1)

    def none_within(k: int) -> float:
        return math.comb(size - gold, min(k, size)) / math.comb(size, min(k, size))

    return {
        **{f"hit@{k}": 1 - none_within(k) for k in _HITS},
        "recall@10": len(ranks) / size,
        "mrr": sum((none_within(rank - 1) - none_within(rank)) / rank for rank in ranks),
        "ndcg": gold / size * _gain(ranks) / _best_gain(gold),
    }


def obstacle_to_gating(least: float, floor: float, questions: int) -> str | None:
    """Why passing this gate would show nothing, if it would not."""
    if floor > MAX_FLOOR:
        return f"The corpus is too small to fail: a shuffle scores {floor:.2f}."
    if least <= floor:
        return f"It asks for no more than a shuffle's {floor:.2f}."
    if _luck(least, floor, questions) > MAX_LUCK:
        return f"With so few questions ({questions}), a shuffle could pass it by luck."
    return None


def sign_test(better: int, worse: int) -> float:
    """How often fair coins would split at least this unevenly."""
    changed = better + worse
    tail = sum(math.comb(changed, k) for k in range(min(better, worse) + 1))
    return min(1.0, 2 * tail / (1 << changed))


def _luck(least: float, floor: float, questions: int) -> float:
    """Hoeffding's bound on a mean of scores between 0 and 1, in its relative-entropy form."""
    pairs = ((least, floor), (1 - least, 1 - floor))
    return math.exp(-questions * sum(p * math.log(p / q) for p, q in pairs if p))


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _best_gain(gold: int) -> float:
    return _gain(range(1, min(gold, DEPTH) + 1))
