"""What a model knows of words besides their weights: lexicons and word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastcrf._warnings import warn
from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.errors import brief
from fastcrf.encoding.examples import chunks
from fastcrf.encoding.lexicon import Lexicon
from fastcrf.encoding.templates import Templates, VectorLine
from fastcrf.encoding.word_vectors import WordVectors

_FEW_FOUND = 0.01  # the share of tokens that may have a vector by chance


@dataclass(frozen=True, eq=False)
class Knowledge:
    """It is large and never changes, so copies of a layout share it."""

    lexicons: dict[str, Lexicon] = field(default_factory=dict)
    vectors: WordVectors | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self


def check_named(templates: Templates, knowledge: Knowledge | None) -> None:
    """Raise if the templates name something that is not there."""
    knowledge = knowledge or Knowledge()
    for _, name in templates.lookups:
        if name not in knowledge.lexicons:
            given = ", ".join(knowledge.lexicons) or "none"
            raise ValueError(f"the templates name the lexicon {name!r}, and there is {given}")
    if templates.vector_lines and knowledge.vectors is None:
        raise ValueError("the templates use word vectors, and none were given")


class VectorColumns:
    """Collects the words that lines of templates take vectors of, to make the dense columns."""

    def __init__(self, lines: Sequence[VectorLine], vectors: WordVectors) -> None:
        self.lines, self.vectors = lines, vectors
        self.words: dict[int, list[str]] = {c: [] for line in lines for _, c in line.places}

    def add(self, columns: list[list[str]]) -> None:
        for column, words in self.words.items():
            words += columns[column]

    @cached_property
    def found(self) -> dict[int, tuple[NDArray[np.float32], NDArray[np.intp]]]:
        """What `look_up` gives for each column, once all the words are added."""
        return {column: self.vectors.look_up(words) for column, words in self.words.items()}

    def warn_if_few_found(self) -> None:
        for column, words in self.words.items():
            vectors, rows = self.found[column]
            if words and (share := np.take(vectors.any(axis=1), rows).mean()) < _FEW_FOUND:
                warn(
                    f"{'almost ' * bool(share)}no training token has a vector; they must be plain "
                    f"words like those of the vectors, and the first is {brief(words[0])}"
                )

    def names(self) -> list[str]:
        return [f"{line.name}{j}" for line in self.lines for j in range(self.vectors.size)]

    def matrix(self, lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        """For each line, the mean of the vectors at its places. Outside a sequence they are 0."""
        bounds, count = bounds_of(lengths), int(lengths.sum())
        first, stop = bounds[:-1].repeat(lengths), bounds[1:].repeat(lengths)
        matrix = np.zeros((count, len(self.lines), self.vectors.size), np.float32)
        for chunk in chunks(count, self.vectors.size):
            tokens = np.arange(*chunk.indices(count))
            for index, line in enumerate(self.lines):
                total = matrix[chunk, index]
                for row, column in line.places:
                    (vectors, rows), at = self.found[column], tokens + row
                    values = vectors.take(rows.take(at, mode="clip"), axis=0)
                    values[(at < first[chunk]) | (at >= stop[chunk])] = 0
                    total += values
                total /= len(line.places)
        return matrix.reshape(count, len(self.lines) * self.vectors.size)
