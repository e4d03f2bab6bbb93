"""A vector of numbers for each word, kept in half precision."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.encoding.errors import brief
from fastcrf.encoding.examples import chunks

MAX_SIZE = 4096  # numbers in a vector
BLOCK = 1000  # words that are taken in at a time; the first block sets the scale
# The penalties treat vectors of about this length as they do a token's other attributes. Those of a
# third of it, as when they were normalised, lost 2 to 3 points of F1 on WNUT-17.
TYPICAL_LENGTH = 3

Block = tuple[Sequence[str], NDArray[np.floating[Any]]]


class WordVectors(NamedTuple):
    words: Vocabulary
    rows: NDArray[np.float16]  # (words, size)

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> Self:
        """A word that comes again keeps its first vector."""
        vocabulary, data, scale, size = Vocabulary(), bytearray(), 1.0, 0
        for words, rows in blocks:
            if not size:
                check_size(size := rows.shape[1])
                scale = _scale_for(rows)
            with np.errstate(over="ignore"):
                halves = (rows * scale).astype(np.float16)
            if not (is_fit := np.isfinite(halves).all(axis=1)).all():
                raise ValueError(
                    f"the vector of {brief(words[int(is_fit.argmin())])} has a number that is not "
                    "finite, or is over 10,000 times as large as the first words' vectors"
                )
            known = len(vocabulary)
            numbers = np.frombuffer(vocabulary.numbers(words, True), np.int32)
            numbers, firsts = np.unique(numbers, return_index=True)
            data += halves[firsts[numbers >= known]].tobytes()
        if not size:
            raise ValueError("there are no vectors")
        return cls(vocabulary, np.frombuffer(data, np.float16).reshape(-1, size))

    def check(self) -> Self:
        """For those from a file."""
        rows = self.rows
        if not (rows.ndim == 2 and len(rows) == len(self.words) > 0 and 1 <= self.size <= MAX_SIZE):
            raise ValueError("the vectors do not match their words")
        if not all(np.isfinite(rows[chunk]).all() for chunk in chunks(*rows.shape)):
            raise ValueError("a vector is not finite")
        return self

    @property
    def size(self) -> int:
        return int(self.rows.shape[1])

    def look_up(self, words: list[str]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
        """Some vectors, and each word's row among them. A word that has none gets zeros."""
        numbers = np.frombuffer(self.words.numbers(words, False), np.int32)
        missing = np.flatnonzero(numbers < 0)
        lowered = [words[index].lower() for index in missing.tolist()]
        numbers[missing] = np.frombuffer(self.words.numbers(lowered, False), np.int32)
        distinct, rows = np.unique(numbers, return_inverse=True)
        vectors = self.rows[distinct].astype(np.float32)
        vectors[distinct < 0] = 0
        return vectors, rows


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise ValueError(f"a vector must have from 1 to {MAX_SIZE:,} numbers, got {size:,}")


def _scale_for(rows: NDArray[np.floating[Any]]) -> float:
    """A power of two, which loses no digits."""
    lengths = np.hypot.reduce(rows.astype(np.float64), axis=1, initial=0)
    lengths = lengths[np.isfinite(lengths) & (lengths > 1e-300)]
    return 2.0 ** round(math.log2(TYPICAL_LENGTH / np.median(lengths))) if len(lengths) else 1.0
