"""Reads sequences and their labels side by side."""

from collections.abc import Sequence, Sized
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import ONE_WEIGHT_EACH, as_numbers, bounds_of, check_shape, refuse_where
from fastcrf.encoding.errors import sequences_of
from fastcrf.encoding.examples import Examples, Tokens, ranges
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.targets import LabelIndex, TargetReader, Targets

_MISSING = object()


class Encoding(NamedTuple):
    """How a fit numbers attributes and labels, and the forms of input that it has met."""

    vocabulary: Vocabulary
    labels: LabelIndex
    layout: Layout


class Labelled(NamedTuple):
    examples: Examples
    targets: Targets
    sample_weights: NDArray[np.float64]  # one for each sequence

    def runs(
        self, starts: NDArray[np.int64], lengths: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> "Labelled":
        """Some runs of tokens, in rising order, as sequences with these weights."""
        (_, tokens, dense, columns), (tags, candidates) = self.examples, self.targets
        chosen = ranges(starts, lengths)
        candidates = candidates[np.isin(candidates[:, 0], chosen)]
        candidates[:, 0] = chosen.searchsorted(candidates[:, 0])
        examples = Examples(lengths, tokens.at(chosen), dense[chosen], columns)
        return Labelled(examples, Targets(tags[chosen], candidates), weights)

    @classmethod
    def joined(cls, parts: Sequence["Labelled"]) -> "Labelled":
        """One or more, end to end, with 0 in the dense columns that a part lacks."""
        examples, targets, weights = zip(*parts, strict=True)
        starts = bounds_of(np.array([len(each.tags) for each in targets]))
        columns = np.unique(np.concatenate([each.dense_attributes for each in examples]))
        dtype = np.result_type(*{each.dense.dtype for each in examples})
        dense = np.zeros((starts[-1], len(columns)), dtype)
        for each, rows in zip(examples, np.split(dense, starts[1:-1]), strict=True):
            rows[:, columns.searchsorted(each.dense_attributes)] = each.dense
        lengths = np.concatenate([each.lengths for each in examples])
        tokens = Tokens.joined([each.tokens for each in examples])

        tags = np.concatenate([each.tags for each in targets])
        candidates = np.concatenate(
            [each.candidates + np.array([at, 0]) for each, at in zip(targets, starts, strict=False)]
        )
        whole = Examples(lengths, tokens, dense, columns)
        return cls(whole, Targets(tags, candidates), np.concatenate(weights))


def read_labelled(
    X: Any, y: Any, tokens: Reader, labels: TargetReader, sample_weight: ArrayLike | None = None
) -> Labelled:
    """Go through `X` and `y` once. A sequence of weight 0 is read as an empty one."""
    pairs = zip_longest(
        sequences_of(X, tokens.name), sequences_of(y, labels.name), fillvalue=_MISSING
    )
    mismatch = f"{tokens.name} and {labels.name} must have as many sequences"
    if isinstance(X, Sized) and isinstance(y, Sized) and len(X) != len(y):
        raise ValueError(f"{mismatch}, got {len(X)} and {len(y)}")
    weights = None if sample_weight is None else checked_weights(sample_weight)
    weightless = set() if weights is None else set(np.flatnonzero(weights == 0).tolist())

    for index, (sequence, truth) in enumerate(pairs):
        if sequence is _MISSING or truth is _MISSING:
            shorter = tokens.name if sequence is _MISSING else labels.name
            raise ValueError(f"{mismatch}, but {shorter} ends after {index}")
        if index in weightless:
            sequence, truth = [], []
        labels.add(truth, tokens.add(sequence))

    if weights is None:
        weights = np.ones(len(tokens.lengths))
    check_shape(weights, (len(tokens.lengths),), "sample_weight", ONE_WEIGHT_EACH)
    return Labelled(tokens.finish(), labels.finish(), weights)


def checked_weights(sample_weight: ArrayLike) -> NDArray[np.float64]:
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be {ONE_WEIGHT_EACH}, got shape {weights.shape}")
    outside = ~((weights >= 0) & (weights <= 1e12))
    refuse_where(outside, weights, "sample_weight", "values from 0 to 1e12")
    return weights
