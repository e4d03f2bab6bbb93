"""A partition of the corpus, as the worker that read it has encoded it."""

import zlib
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.corpus.findings import Findings
from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.encoding.knowledge import Knowledge
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.targets import UNKNOWN, Label, LabelIndex, TargetReader, Targets


class Outline(NamedTuple):
    """What the client learns of a partition."""

    labels: list[Label]
    layout: Layout
    sequences: int
    tokens: int
    is_labelled: bool
    checksum: int
    findings: Findings | None = None  # if it is from a file


@dataclass(frozen=True)
class Partition:
    """Its attributes are numbered by its own vocabulary, and its tags by its own outline."""

    data: Labelled
    vocabulary: Vocabulary
    outline: Outline

    def __sizeof__(self) -> int:
        return size_of(self.data) + 40 * len(self.vocabulary)

    def retagged(self, expected: Outline, labels: list[Label]) -> Labelled:
        """The data, under the tags of the whole corpus."""
        if self.outline != expected:
            raise ValueError(
                "a partition had to be read again and gave other data: the corpus must not change "
                "during a fit, and a bag that shuffles or samples needs a fixed seed"
            )
        index = LabelIndex(labels)
        new = np.array([index[label] for label in expected.labels], np.int16)
        tags, candidates = self.data.targets.tags.copy(), self.data.targets.candidates.copy()
        tags[tags >= 0] = new[tags[tags >= 0]]
        candidates[:, 1] = new[candidates[:, 1]]
        return self.data._replace(targets=Targets(tags, candidates))


def read_pairs(
    pairs: Iterable[Any], knowledge: Knowledge | None, index: LabelIndex, layout: Layout
) -> Partition:
    """Encode ``(x, y)`` pairs, from the labels and the layout that are known so far."""
    vocabulary, layout = Vocabulary(), replace(deepcopy(layout), knowledge=knowledge)
    tokens = Reader(vocabulary, layout, learn=True, name="x")
    labels = TargetReader(LabelIndex(index, closed=index.closed))
    for number, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            problem = TypeError(f"expected a pair of tokens and labels, (x, y), got {brief(pair)}")
            raise error_at(problem, Place("data", number))
        labels.add(pair[1], tokens.add(pair[0]))
    data = Labelled(tokens.finish(), labels.finish(), np.ones(len(tokens.lengths)))
    layout.knowledge = None  # the client has it
    return Partition(data, vocabulary, _outline(data, vocabulary, list(labels.index), layout))


def _outline(
    data: Labelled, vocabulary: Vocabulary, labels: list[Label], layout: Layout
) -> Outline:
    examples, tags = data.examples, data.targets.tags
    # Blind to the order of a token's attributes, which may be a set's and differ by process.
    unordered = [
        np.frombuffer(vocabulary.buffers()[0], np.uint8),
        examples.tokens.values,
        examples.dense,
    ]
    checksum = sum(int(a.view(f"u{a.itemsize}").sum()) for a in unordered if a is not None) % 2**32
    for array in (examples.lengths, examples.tokens.bounds, tags):
        checksum = zlib.crc32(array.data, checksum)
    is_labelled = bool((tags != UNKNOWN).any())
    return Outline(labels, layout, len(examples.lengths), len(tags), is_labelled, checksum)


def outline_of(partition: Partition) -> Outline:
    return partition.outline


def survey(
    partition: Partition, expected: Outline, labels: list[Label], inspect: Callable[[Labelled], Any]
) -> Any:
    return inspect(partition.retagged(expected, labels))


def renumbering(source: Vocabulary, target: Vocabulary, *, grow: bool) -> NDArray[np.int32]:
    """Each attribute's number in `target`, or -1."""
    return np.frombuffer(target.merge(source, grow), np.int32)


def size_of(arrays: Iterable[Any]) -> int:
    """The bytes of arrays, in tuples too. Dask places tasks and spills data by what we report."""
    return sum(size_of(a) if isinstance(a, tuple) else getattr(a, "nbytes", 0) for a in arrays)
