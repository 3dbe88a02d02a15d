"""Splitting text into terms and chunks, and BM25, for search and the self-check alike."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import Stemmer

from tenure.search import K1, B

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# The vowel signs of Indic scripts are part of their words, but are not letters to `\w`.
_RUNS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_PART_EDGE = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IDEOGRAPHS = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Markdown that programs write has `snake\_case`.
_ESCAPED_UNDERSCORE = "\\_"
# A SHA-256 in hexadecimal fits.
MAX_TERM = 64

STOP_WORDS = frozenset(
    """a about also an and any are as at be been being but by can could did do does for from had has
    have he her him his how i if in into is it its me my of on or our s she should so such t than
    that the their them then there these they this those to was we were what when where which while
    who whom why will with would you your""".split()  # noqa: SIM905
)


def terms(text: str, *, keep_stop_words: bool = False) -> list[str]:
    """Stems of words, identifiers whole and by their parts, and pairs of unspaced characters."""
    plain = text.replace(_ESCAPED_UNDERSCORE, "_")
    if not plain.isascii():
        plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", plain)))
    found: list[str] = []
    for unspaced, word in _RUNS.findall(plain):
        if word:
            found += _of_word(word[:MAX_TERM], keep_stop_words)
        else:
            # These scripts mark no edges between words, so each pair of characters stands for one.
            found += (unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1)))
    return found


def every_term(text: str) -> list[str]:
    """All that a query could ask for: stop words too, and characters that are a word alone."""
    return terms(text, keep_stop_words=True) + _IDEOGRAPHS.findall(text)


@lru_cache(maxsize=20_000)
def _of_word(word: str, keep_stop_words: bool) -> tuple[str, ...]:
    parts = [part.casefold() for part in _PART_EDGE.split(word) if part]
    whole = ["".join(parts)] if len(parts) > 1 else []
    kept = [part for part in parts if keep_stop_words or part not in STOP_WORDS]
    # A stemmer of its own, since one cannot be shared among threads.
    return tuple(Stemmer.Stemmer("english", 0).stemWords(whole + kept))


def chunks(text: str, size: int, step: int) -> Iterator[tuple[int, str]]:
    """Overlapping pieces and where they start. None begins or ends in the middle of a word."""
    start = 0
    while start < len(text):
        end = _edge_before(text, start + size, size // 10)
        yield start, text[start:end]
        start = _edge_before(text, start + step, size // 10) if end < len(text) else end


def _edge_before(text: str, position: int, slack: int) -> int:
    if position >= len(text):
        return len(text)
    space = max(text.rfind(gap, position - slack, position) for gap in " \n")
    return space + 1 if space >= 0 else position


class Passages:
    """BM25 over a few texts in memory."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.terms = [Counter(terms(text)) for text in texts]
        self._lengths = [counts.total() for counts in self.terms]
        self._typical = max(1, sum(self._lengths) / max(1, len(texts)))
        self._having: dict[str, list[int]] = {}
        for number, counts in enumerate(self.terms):
            for term in counts:
                self._having.setdefault(term, []).append(number)

    def best(self, asked: Sequence[str], limit: int) -> list[int]:
        """The positions of the texts that match best, of those that match at all."""
        scores: dict[int, float] = {}
        for term in dict.fromkeys(asked):
            having = self._having.get(term, [])
            rarity = math.log(1 + (len(self.terms) - len(having) + 0.5) / (len(having) + 0.5))
            for number in having:
                count = self.terms[number][term]
                saturation = count + K1 * (1 - B + B * self._lengths[number] / self._typical)
                scores[number] = scores.get(number, 0) + rarity * count / saturation
        return sorted(scores, key=lambda number: (-scores[number], number))[:limit]
