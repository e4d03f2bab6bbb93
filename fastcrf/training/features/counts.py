"""How often attributes, tags and their pairs occur in training data."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding import sums
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import ChainArrays, bounds_of
from fastcrf.encoding.edges import Contexts, contexts_of
from fastcrf.encoding.examples import Examples, Tokens, ranges
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import UNKNOWN

KeysAndSums = tuple[NDArray[np.int64], NDArray[np.float64]]


class Frequencies(NamedTuple):
    """Of the features that occur."""

    keys: NDArray[np.int64]  # attribute * num_tags + tag, sorted
    sums: NDArray[np.float64]  # of |value|
    num_tags: int  # K, or K * K for edge features

    def of(self, keys: NDArray[np.int64]) -> NDArray[np.float64]:
        """0 for a feature that never occurs."""
        if len(self.keys) == 0:
            return np.zeros(len(keys))
        at = self.keys.searchsorted(keys)
        occurs = self.keys.take(at, mode="clip") == keys
        frequencies = self.sums.take(at, mode="clip")
        frequencies *= occurs
        return frequencies

    def renumbered(self, new: NDArray[Any]) -> KeysAndSums:
        """The keys and the sums, if attribute a is to be ``new[a]``, or is dropped for -1."""
        attributes, tags = np.divmod(self.keys, self.num_tags)
        kept = new[attributes] >= 0
        return (new[attributes].astype(np.int64) * self.num_tags + tags)[kept], self.sums[kept]


class Counts(NamedTuple):
    """Sums over sequences, times their weights. Candidate tags share their token equally."""

    states: Frequencies
    edges: Frequencies
    is_dense: NDArray[np.bool_]  # (A,)
    powers: NDArray[np.float64]  # (A, 3) unweighted sums of value != 0, value and value^2
    chain: ChainArrays

    @property
    def uses(self) -> NDArray[np.float64]:
        return self.powers[:, 0]

    def typical_values(self) -> NDArray[np.float64]:
        """The root mean square of each attribute's values, or 1 if it has none."""
        squares = np.ones(len(self.uses))
        np.divide(self.powers[:, 2], self.uses, out=squares, where=self.uses > 0)
        return np.maximum(np.sqrt(squares), 1e-30)

    def of_tags(self) -> NDArray[np.float64]:
        result: NDArray[np.float64] = self.chain.start + self.chain.transitions.sum(axis=0)
        return result


class _Observations(NamedTuple):
    """Every (token, tag) that the labels name, in order of token."""

    tokens: NDArray[np.int64]
    tags: NDArray[np.int16]
    shares: NDArray[np.float64]  # of the token
    weights: NDArray[np.float64]  # that, times the sequence's weight


def count(data: Labelled, vocabulary: Vocabulary, layout: Layout, num_tags: int) -> Counts:
    examples, seen, num_attributes = data.examples, _observe(data), len(vocabulary)
    states = _count_states(examples, seen, num_attributes, num_tags)
    edges = Frequencies(*sums_by_key([]), num_tags**2)
    if prefixes := layout.edge_prefixes.all:
        contexts = contexts_of(examples, layout.starting_with(vocabulary, prefixes))
        edges = _count_edges(contexts, seen, num_tags)

    dense, columns = examples.dense, examples.dense_attributes
    is_dense, powers = np.zeros(num_attributes, bool), np.zeros((num_attributes, 3))
    is_dense[columns] = True
    sums.sum_powers(examples.tokens, powers)
    powers[columns, 0] += np.count_nonzero(dense, axis=0)
    powers[columns, 1] += dense.sum(axis=0, dtype=float)
    powers[columns, 2] += np.einsum("td,td->d", dense, dense, dtype=float)
    chain = _count_chain(examples, seen, num_tags)
    unlabelled = np.count_nonzero(data.targets.tags == UNKNOWN)
    chain.transitions[:] += unlabelled / num_tags**2  # any transition may be there
    return Counts(states, edges, is_dense, powers, chain)


def sums_by_key(parts: Sequence[KeysAndSums]) -> KeysAndSums:
    """With each key once, in rising order."""
    all_keys = np.concatenate([np.empty(0, np.int64), *(keys for keys, _ in parts)])
    keys, places = np.unique(all_keys, return_inverse=True)
    terms = np.concatenate([np.empty(0), *(terms for _, terms in parts)])
    return keys, np.bincount(places, terms).astype(np.float64)


def _observe(data: Labelled) -> _Observations:
    tags, candidates = data.targets
    known = np.flatnonzero(tags >= 0)
    tokens = np.concatenate([known, candidates[:, 0]])
    order = tokens.argsort(kind="stable")
    tokens = tokens[order]
    named = np.concatenate([tags[known], candidates[:, 1].astype(np.int16)])[order]
    shares = 1 / np.bincount(tokens)[tokens]
    weights = shares * data.sample_weights.repeat(data.examples.lengths)[tokens]
    return _Observations(tokens, named, shares, weights)


def _by_tag(seen: _Observations, num_tags: int) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
    """Each tag, with the tokens and the weights of its observations."""
    order = seen.tags.argsort(kind="stable")
    bounds = bounds_of(np.bincount(seen.tags, minlength=num_tags))
    for tag in range(num_tags):
        own = order[bounds[tag] : bounds[tag + 1]]
        yield tag, seen.tokens[own], seen.weights[own]


def _count_states(
    examples: Examples, seen: _Observations, num_attributes: int, num_tags: int
) -> Frequencies:
    """One tag at a time, so that nothing of the size of attributes x tags is needed."""
    totals, is_seen = np.zeros(num_attributes), np.zeros(num_attributes, bool)
    keys, frequencies = [], []
    for tag, tokens, weights in _by_tag(seen, num_tags):
        sums.sum_by_attribute(examples.tokens, tokens, weights, totals, is_seen)
        sizes = abs(examples.dense[tokens])
        totals[examples.dense_attributes] += np.einsum("t,td->d", weights, sizes)
        is_seen[examples.dense_attributes] = True
        attributes = np.flatnonzero(is_seen).astype(np.int64, copy=False)
        keys.append(attributes * num_tags + tag)
        frequencies.append(totals[attributes])
        totals[attributes], is_seen[attributes] = 0, False
    all_keys = np.concatenate(keys)
    order = all_keys.argsort(kind="stable")  # which merges the sorted runs
    return Frequencies(all_keys[order], np.concatenate(frequencies)[order], num_tags)


def _count_edges(contexts: Contexts, seen: _Observations, num_tags: int) -> Frequencies:
    """One previous tag at a time. A sequence's first token has no context, so it adds nothing."""
    # Token t has the observations from bounds[t], and there is one more token, with none.
    bounds = bounds_of(np.bincount(seen.tokens, minlength=len(contexts.of_tokens) + 1))
    parts = []
    for previous, tokens, weights in _by_tag(seen, num_tags):
        sizes = bounds[tokens + 2] - bounds[tokens + 1]
        after = ranges(bounds[tokens + 1], sizes)
        keys = contexts.of_tokens[seen.tokens[after]].astype(np.int64) * num_tags + seen.tags[after]
        keys, totals = sums_by_key([(keys, weights.repeat(sizes) * seen.shares[after])])

        which, tags = np.divmod(keys, num_tags)
        entries = contexts.attributes.at(which)
        sizes = np.diff(entries.bounds)
        keys = (entries.attributes.astype(np.int64) * num_tags + previous) * num_tags
        terms = totals.repeat(sizes) * abs(entries.all_values())
        parts.append(sums_by_key([(keys + tags.repeat(sizes), terms)]))
    return Frequencies(*sums_by_key(parts), num_tags**2)


def _count_chain(examples: Examples, seen: _Observations, num_tags: int) -> ChainArrays:
    """One tag at a time too: two neighbours with many candidates each make very many pairs."""
    num_tokens = len(examples.dense)
    is_first = np.zeros(num_tokens + 1, bool)
    is_first[bounds_of(examples.lengths)] = True
    # A token's candidates are summed as if they were its attributes, with their shares as values.
    bounds = bounds_of(np.bincount(seen.tokens, minlength=num_tokens))
    candidates = Tokens(bounds, seen.tags.astype(np.int32), seen.shares)

    chain, is_seen = ChainArrays.zeros(num_tags), np.zeros(num_tags, bool)
    for tag, tokens, weights in _by_tag(seen, num_tags):
        is_last = is_first[tokens + 1]
        following = tokens[~is_last] + 1
        sums.sum_by_attribute(
            candidates, following, weights[~is_last], chain.transitions[tag], is_seen
        )
        chain.start[tag], chain.end[tag] = weights[is_first[tokens]].sum(), weights[is_last].sum()
    return chain
