"""Sums over each partition, and how they add up."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import ChainArrays
from fastcrf.dask._partitions import Outline, Partition, renumbering
from fastcrf.encoding.targets import Label
from fastcrf.training.features.counts import Counts, count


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
    is_dense, powers = np.zeros(size, bool), np.zeros((size, 3))
    all_keys = []
    for new, (_, counts) in zip(numbers, tallies, strict=True):
        is_dense[new] |= counts.is_dense
        powers[new] += counts.powers
        attributes, tags = np.divmod(counts.keys, num_tags)
        all_keys.append(new[attributes].astype(np.int64) * num_tags + tags)
    keys, places = np.unique(np.concatenate(all_keys), return_inverse=True)
    frequencies = np.zeros(len(keys))
    np.add.at(frequencies, places, np.concatenate([each.counts.frequencies for each in tallies]))
    arrays = zip(*(each.counts.chain for each in tallies), strict=True)
    chain = ChainArrays(*(reduce(np.add, each) for each in arrays))
    return Tally(vocabulary, Counts(keys, frequencies, is_dense, powers, chain))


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
    by_attribute = counts.is_dense[kept], counts.powers[kept]
    return Tally(vocabulary, Counts(keys, counts.frequencies[pairs], *by_attribute, counts.chain))
