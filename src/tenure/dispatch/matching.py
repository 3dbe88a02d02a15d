"""One project's memories, held as arrays, and the rule that turns them into boosts. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from tenure.dispatch.embedding import DIMENSIONS, Vectors, embed

# isort: split
import numpy as np
from numpy.typing import NDArray

from tenure.dispatch.units import HALF_LIFE
from tenure.dispatch.words import words_of_name

SUCCESS_CONFIDENCE, FAILURE_CONFIDENCE = 0.9, 0.5
# Enough to settle a close call, and too little to overrule a dispatcher's own priorities.
MAX_BOOST = 0.15
# For a memory of another type. Five standard deviations of the cosine of unrelated texts.
MIN_SIMILARITY = 0.45

_name_words = lru_cache(maxsize=4096)(words_of_name)


class Memory(NamedTuple):
    id: UUID
    unit_type: str
    words: Sequence[str]
    description: str
    successes: int
    failures: int
    success_weight: float
    failure_weight: float
    last_at: datetime


class Work(NamedTuple):
    unit_type: str
    words: tuple[str, ...]


class Match(NamedTuple):
    memory: Memory
    similarity: float
    confidence: float


class Boost(NamedTuple):
    amount: float
    success_rate: float
    # What raised the score; then the unit's own memory, if its failures held that back.
    matches: list[Match]


def vectors_of(items: Sequence[Work | Memory]) -> Vectors:
    return embed([_name_words(item.unit_type) for item in items], [item.words for item in items])


class Memories:
    def __init__(self) -> None:
        self._memories: list[Memory] = []
        self._row_of: dict[tuple[str, tuple[str, ...]], int] = {}
        self._type_of: dict[str, int] = {}
        self._shelves: dict[int | None, tuple[NDArray[np.intp], Vectors]] = {}
        self._vectors = np.zeros((0, DIMENSIONS), np.float32)
        # Columns: the type's number, both weights, their time, and the start of the id.
        self._facts = np.zeros((0, 5))

    def __len__(self) -> int:
        return len(self._memories)

    def absorb(self, changed: Sequence[Memory], vectors: Vectors) -> None:
        rows = []
        for memory in changed:
            row = self._row_of.setdefault((memory.unit_type, tuple(memory.words)), len(self))
            if row == len(self):
                self._shelves.pop(self._type_of.get(memory.unit_type), None)
                self._shelves.pop(None, None)
            self._memories[row : row + 1] = [memory]
            rows.append(row)
        if len(self) > len(self._vectors):
            spare = ((0, len(self) + len(self) // 8 - len(self._vectors)), (0, 0))
            self._vectors, self._facts = np.pad(self._vectors, spare), np.pad(self._facts, spare)
        self._vectors[rows] = vectors
        self._facts[rows] = [self._facts_of(memory) for memory in changed]
        self._weigh()

    def boosts(self, units: Sequence[Work]) -> list[Boost | None]:
        """A unit is compared with its own type's memories, or with all if that type is new."""
        found: list[Boost | None] = [None] * len(units)
        vectors = vectors_of(units)
        for kind, places in self._by_type(units).items():
            rows, memories = self._shelf(kind)
            cosines = vectors.take(places, axis=0) @ memories
            if kind is None:
                cosines *= cosines >= MIN_SIMILARITY
            worth = self._worth.take(rows)
            for place, own_cosines in zip(places, cosines, strict=True):
                found[place] = self._boost(units[place], rows, own_cosines, worth)
        return found

    def _facts_of(self, memory: Memory) -> tuple[float, ...]:
        kind = self._type_of.setdefault(memory.unit_type, len(self._type_of))
        weights = memory.success_weight, memory.failure_weight
        return kind, *weights, memory.last_at.timestamp(), memory.id.int >> 76

    def _weigh(self) -> None:
        """Every factor can only fall when a failure is added, so no failure raises a score."""
        kinds, wins, losses, times, _ = self._facts[: len(self)].T
        self._kinds = kinds.astype(np.intp)
        # By the project's newest unit and not the calendar, so that a holiday forgets nothing.
        decay = np.exp2((times - times.max()) / HALF_LIFE.total_seconds())
        own_rate = wins / (wins + losses)
        type_wins = np.bincount(self._kinds, wins * decay)
        type_rate = type_wins / np.bincount(self._kinds, (wins + losses) * decay)
        # Processes hold the rows in different orders. Rounding hides how they were summed.
        self._rate = np.minimum(own_rate, type_rate[self._kinds]).round(6)
        spread = SUCCESS_CONFIDENCE - FAILURE_CONFIDENCE
        self._confidence = (FAILURE_CONFIDENCE + spread * own_rate).round(6)
        self._strength = self._confidence * np.minimum(1, wins * decay).round(6)
        self._worth = (self._strength * self._rate).astype(np.float32)

    def _by_type(self, units: Sequence[Work]) -> dict[int | None, list[int]]:
        places = defaultdict(list)
        for place, unit in enumerate(units):
            places[self._type_of.get(unit.unit_type)].append(place)
        return places

    def _shelf(self, kind: int | None) -> tuple[NDArray[np.intp], Vectors]:
        """A type's rows, or all, with their vectors as columns. The order settles ties by id."""
        if kind not in self._shelves:
            rows = np.arange(len(self)) if kind is None else np.flatnonzero(self._kinds == kind)
            rows = rows[self._facts[rows, 4].argsort()]
            self._shelves[kind] = rows, self._vectors[rows].T.copy()
        return self._shelves[kind]

    def _boost(
        self, unit: Work, rows: NDArray[np.intp], cosines: Vectors, worth: Vectors
    ) -> Boost | None:
        """By the one memory that raises it most."""
        own, most_rate = self._row_of.get(unit), 1.0
        if own is not None:
            # This very work has a record, and what merely resembles it cannot promise more.
            cosines[rows == own], most_rate = 1, self._rate.item(own)
            worth = (self._strength[rows] * self._rate[rows].clip(max=most_rate)).astype(np.float32)
        gains = cosines * worth
        if gains.item(best := gains.argmax()) <= 0:
            return None
        row, similarity = rows.item(best), min(1, cosines.item(best))
        matches = [Match(self._memories[row], round(similarity, 4), self._confidence.item(row))]
        if own is not None and most_rate < self._rate.item(row):
            matches.append(Match(self._memories[own], 1, self._confidence.item(own)))
        rate = min(most_rate, self._rate.item(row))
        return Boost(MAX_BOOST * similarity * self._strength.item(row) * rate, rate, matches)
