"""Sums over each partition, and how they add up."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import ChainArrays
from fastcrf.dask._partitions import Outline, Partition, renumbering
from fastcrf.encoding.targets import Label
from fastcrf.training.features.counts import Counts, Frequencies, count, sums_by_key


class Tally(NamedTuple):
    vocabulary: Vocabulary
    counts: Counts


def tally(partition: Partition, expected: Outline, labels: list[Label]) -> Tally:
    data, vocabulary = partition.retagged(expected, labels), partition.vocabulary
    return Tally(vocabulary, count(data, vocabulary, expected.layout, len(labels)))


def merge(*tallies: Tally, first: Vocabulary | None = None) -> Tally:
    """Attributes keep their order of appearance, after those of `first`, as on one machine."""
    vocabulary = Vocabulary() if first is None else first.copy()
    numbers = [renumbering(each.vocabulary, vocabulary, grow=True) for each in tallies]

    size = len(vocabulary)
    is_dense, powers = np.zeros(size, bool), np.zeros((size, 3))
    states, edges = [], []
    for new, (_, counts) in zip(numbers, tallies, strict=True):
        is_dense[new] |= counts.is_dense
        powers[new] += counts.powers
        states.append(counts.states.renumbered(new))
        edges.append(counts.edges.renumbered(new))
    arrays = zip(*(each.counts.chain for each in tallies), strict=True)
    chain = ChainArrays(*(reduce(np.add, each) for each in arrays))
    of_states = Frequencies(*sums_by_key(states), len(chain.start))
    of_edges = Frequencies(*sums_by_key(edges), len(chain.start) ** 2)
    return Tally(vocabulary, Counts(of_states, of_edges, is_dense, powers, chain))


def conclude(whole: Tally, inherited: Vocabulary, min_freq: float) -> Tally:
    """Put a warm start's attributes first, and drop those that can have no feature.

    Rare attributes grow with the corpus, so they must not reach the client.
    """
    if len(inherited):
        whole = merge(whole, first=inherited)
    if min_freq == 0:
        return whole
    states, edges, is_dense, powers, chain = whole.counts
    kept = is_dense.copy()
    kept[: len(inherited)] = True
    for keys, sums, num_tags in (states, edges):
        kept[keys[sums >= min_freq] // num_tags] = True

    new = np.where(kept, kept.cumsum() - 1, -1)
    states, edges = (Frequencies(*each.renumbered(new), each.num_tags) for each in (states, edges))
    return Tally(
        whole.vocabulary.copy(kept), Counts(states, edges, is_dense[kept], powers[kept], chain)
    )
