"""Counts attributes in each partition, and merges the counts."""

from typing import NamedTuple

import numpy as np

from fastcrf._native.encoding import Vocabulary
from fastcrf.dask._partitions import Outline, Partition, renumbering
from fastcrf.encoding.targets import Label
from fastcrf.training.counts import Counts, count


class Tally(NamedTuple):
    vocabulary: Vocabulary
    counts: Counts


def tally(partition: Partition, expected: Outline, labels: list[Label]) -> Tally:
    data, vocabulary = partition.retagged(expected, labels), partition.vocabulary
    return Tally(vocabulary, count(data, len(vocabulary), len(labels)))


def merge(*tallies: Tally, first: Vocabulary | None = None) -> Tally:
    """Attributes keep their order of appearance, after those of `first`, as on one machine."""
    vocabulary, num_tags = Vocabulary(), tallies[0].counts.chain.shape[1]
    if first is not None:
        renumbering(first, vocabulary, grow=True)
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
    chain = np.sum([each.counts.chain for each in tallies], axis=0)
    return Tally(vocabulary, Counts(keys, frequencies, is_dense, uses, squares, chain))


def conclude(whole: Tally, inherited: Vocabulary, min_freq: float) -> Tally:
    """Put a warm start's attributes first, and drop those that can have no feature.

    Rare attributes grow with the corpus, so they must not reach the client.
    """
    if len(inherited):
        whole = merge(whole, first=inherited)
    if min_freq == 0:
        return whole
    counts, num_tags = whole.counts, whole.counts.chain.shape[1]
    attributes, tags = np.divmod(counts.keys, num_tags)
    kept = counts.is_dense.copy()
    kept[: len(inherited)] = kept[attributes[counts.frequencies >= min_freq]] = True

    vocabulary, pairs = Vocabulary(), kept[attributes]
    vocabulary.merge(whole.vocabulary, np.flatnonzero(kept), True)
    keys = (kept.cumsum() - 1)[attributes[pairs]] * num_tags + tags[pairs]
    by_attribute = counts.is_dense[kept], counts.uses[kept], counts.squares[kept]
    return Tally(vocabulary, Counts(keys, counts.frequencies[pairs], *by_attribute, counts.chain))
