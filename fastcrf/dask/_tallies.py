"""Sums over each partition, and how they add up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import ChainArrays
from fastcrf.dask._partitions import Outline, Partition, renumbering
from fastcrf.encoding.targets import Label
from fastcrf.training.features.counts import Counts, Moments, count, moments_of


class Tally(NamedTuple):
    vocabulary: Vocabulary
    counts: Counts


def tally(partition: Partition, expected: Outline, labels: list[Label]) -> Tally:
    data, vocabulary = partition.retagged(expected, labels), partition.vocabulary
    return Tally(vocabulary, count(data, len(vocabulary), len(labels)))


def merge(*tallies: Tally, first: Vocabulary | None = None) -> Tally:
    """Attributes keep their order of appearance, after those of `first`, as on one machine."""
    vocabulary = Vocabulary() if first is None else first.copy()
    num_tags = len(tallies[0].counts.chain.start)
    numbers = [renumbering(each.vocabulary, vocabulary, grow=True) for each in tallies]

    size = len(vocabulary)
    is_dense, uses, squares = np.zeros(size, bool), np.zeros(size, np.int64), np.zeros(size)
    all_keys = []
    for new, (_, counts) in zip(numbers, tallies, strict=True):
        is_dense[new] |= counts.is_dense
        uses[new] += counts.uses
        squares[new] += counts.squares
        attributes, tags = np.divmod(counts.keys, num_tags)
        all_keys.append(new[attributes].astype(np.int64) * num_tags + tags)
    keys, places = np.unique(np.concatenate(all_keys), return_inverse=True)
    frequencies = np.zeros(len(keys))
    np.add.at(frequencies, places, np.concatenate([each.counts.frequencies for each in tallies]))
    chain = ChainArrays(*_sums([each.counts.chain for each in tallies]))
    return Tally(vocabulary, Counts(keys, frequencies, is_dense, uses, squares, chain))


def conclude(whole: Tally, inherited: Vocabulary, min_freq: float) -> Tally:
    """Put a warm start's attributes first, and drop those that can have no feature.

    Rare attributes grow with the corpus, so they must not reach the client.
    """
    if len(inherited):
        whole = merge(whole, first=inherited)
    if min_freq == 0:
        return whole
    counts, num_tags = whole.counts, len(whole.counts.chain.start)
    attributes, tags = np.divmod(counts.keys, num_tags)
    kept = counts.is_dense.copy()
    kept[: len(inherited)] = kept[attributes[counts.frequencies >= min_freq]] = True

    vocabulary, pairs = whole.vocabulary.copy(kept), kept[attributes]
    keys = (kept.cumsum() - 1)[attributes[pairs]] * num_tags + tags[pairs]
    by_attribute = counts.is_dense[kept], counts.uses[kept], counts.squares[kept]
    return Tally(vocabulary, Counts(keys, counts.frequencies[pairs], *by_attribute, counts.chain))


def moments(
    partition: Partition, expected: Outline, labels: list[Label], columns: Vocabulary
) -> Moments:
    data = partition.retagged(expected, labels)
    places = renumbering(partition.vocabulary, columns, grow=False)[data.examples.dense_attributes]
    return moments_of(data, places, len(columns), len(labels))


def add_moments(*parts: Moments) -> Moments:
    return Moments(*_sums(parts))


def _sums(records: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Field by field."""
    return [sum(field) for field in zip(*records, strict=True)]
