"""A hashed embedding: no model, and the same bits in every process. Import it on first use."""

import os
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

# The products here take a millisecond or two. On a busy machine, BLAS threads take longer to meet.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DIMENSIONS = 128
# On a grid this coarse, every partial sum of a dot product is exact in 32 bits. So a cosine does
# not depend on the order in which a processor adds, and a length is within 0.003 of one.
_GRID = 2048


def embed(*parts: Sequence[Sequence[str]]) -> Vectors:
    """A vector of unit length for each item. Its parts weigh alike, however many words they have.

    Each word's hash gives it a sign in every dimension, so words never collide outright: unrelated
    texts have a cosine of 0, give or take 0.09. An item with no words is all zeros.
    """
    total = _unit(np.sum([_unit(_sums(bags)) for bags in parts], axis=0))
    return (np.rint(total * _GRID) / _GRID).astype(np.float32)


def _sums(bags: Sequence[Sequence[str]]) -> NDArray[np.float64]:
    sizes = [len(bag) for bag in bags]
    longest = max(sizes, default=0)
    padded = b"".join(b"".join(map(_hash, bag)).ljust(longest * 16, b"\0") for bag in bags)
    bits = np.unpackbits(np.frombuffer(padded, np.uint8)).reshape(len(bags), longest, DIMENSIONS)
    sums: NDArray[np.float64] = 2.0 * bits.sum(axis=1, dtype=np.uint8) - np.array(sizes)[:, None]
    return sums


def _unit(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths: NDArray[np.float64] = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    return rows / np.maximum(lengths, 1e-9)


@lru_cache(maxsize=16_384)
def _hash(word: str) -> bytes:
    return blake2b(word.encode(errors="replace"), digest_size=DIMENSIONS // 8).digest()
