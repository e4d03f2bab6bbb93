"""Columns that have edge features.

To them each pair of tags is a tag, and its transition is the bias that can take up their offsets.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import Features
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.preconditioner.columns import Columns, Placed, Places
from fastcrf.training.preconditioner.sample import Doubts
from fastcrf.training.vectors import Vector

# Outliers and offsets of more than so many deviations tie the pairs to each other and to the state
# features, which bundles for one pair each cannot follow.
WIDEST_RANGE = 1000


class EdgeColumns(Columns):
    def __init__(
        self, magnitudes: Magnitudes, edges: Features, space: FeatureSpace, sample: Labelled
    ) -> None:
        # One more attribute, which every token has, owns the transitions. Their weights come next.
        constant, pairs = len(edges.bounds) - 1, np.flatnonzero(space.is_learnt.transitions)
        bounds = np.r_[edges.bounds, edges.bounds[-1] + len(pairs)]
        features = Features(bounds, np.r_[edges.tags, pairs], edges.num_tags)
        examples = sample.examples
        examples = examples._replace(
            dense=np.c_[examples.dense, np.ones(len(examples.dense), examples.dense.dtype)],
            dense_attributes=np.r_[examples.dense_attributes, constant].astype(np.int32),
        )
        has_edges, spread, biases = edges.sizes() > 0, magnitudes.spread, magnitudes.biases
        magnitudes = magnitudes._replace(
            spread=spread._replace(columns=spread.columns[has_edges[spread.columns]]),
            biases=np.r_[biases[has_edges[biases]], constant],
        )
        super().__init__(magnitudes, features, sample._replace(examples=examples))
        self.numeric = magnitudes.spread.columns
        self.first_place = space.sections.edges.start
        self.has_edge = np.ones(len(examples.dense), bool)
        self.has_edge[bounds_of(examples.lengths)[:-1][examples.lengths > 0]] = False

    def bundles(
        self, doubts: Doubts, missed: float, damping_at: Callable[[Places, Vector], Vector]
    ) -> Iterator[Placed]:
        def moved(places: Places, sizes: Vector) -> Vector:
            return damping_at(places + self.first_place, sizes)

        for places, bundle in super().bundles(doubts, missed, moved):
            yield places + self.first_place, bundle

    def too_wide(self) -> list[int]:
        """The columns whose largest value is past `WIDEST_RANGE`. No sample misses an outlier."""
        found, tokens = [], np.flatnonzero(self.has_edge).astype(np.int64)
        by_column = self.sample.matrix(self.numeric, tokens).T
        for column, values in zip(self.numeric, by_column, strict=True):
            if len(values := values[values != 0]):
                middle = np.median(values)
                deviation = np.median(abs(values - middle)) or abs(middle)
                if abs(values).max() > WIDEST_RANGE * deviation:
                    found.append(int(column))
        return found

    def chances(self, doubts: Doubts, tokens: NDArray[np.int64]) -> NDArray[Any]:
        """As if each token's tag had nothing to do with the previous one."""
        before, own = super().chances(doubts, tokens - 1), super().chances(doubts, tokens)
        before *= self.has_edge[tokens, None]
        return np.reshape(before[:, :, None] * own[:, None, :], (len(tokens), self.num_tags))
