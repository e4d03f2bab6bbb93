"""Optimises the weights of dense columns along those columns' principal axes.

Pixels and embeddings are correlated, which no scale for each weight can undo. Along the axes they
are not, and a rotation leaves the L2 term, and so the optimum, as it was. It would change L1's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, isa
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.lbfgs import Step
from fastcrf.training.objective import Likelihood
from fastcrf.training.space import Space, scale_for

# Past these, finding the axes and turning the weights would cost more than the iterations saved.
MAX_COLUMNS, MIN_TOKENS_PER_COLUMN = 1024, 8
CHUNK_TOKENS = 2048


def is_worth_rotating(data: Labelled, space: Space, options: Mapping[str, Any]) -> bool:
    """Rounding would swamp the small axes of odd columns, or the empty ones without an L2 term."""
    tokens, columns = data.examples.dense.shape
    fits = 2 <= columns <= min(MAX_COLUMNS, tokens // MIN_TOKENS_PER_COLUMN)
    return fits and options["c1"] == 0 and options["c2"] > 0 and not space.odd_names


class RotatedLikelihood(Likelihood):
    """Of the turned weights. It turns `space.start` and sets `space.scale` to match."""

    def __init__(
        self, data: Labelled, space: Space, options: Mapping[str, Any], num_threads: int
    ) -> None:
        super().__init__(data, space, num_threads)
        dense, num_tags = data.examples.dense, space.features.num_tags
        moments = _second_moments(dense)
        used = np.flatnonzero(moments.diagonal())  # the weights of an empty column stay exactly 0
        squares, axes = np.linalg.eigh(moments[np.ix_(used, used)])
        self.axes, self.inverse = np.ascontiguousarray(axes), axes.T.copy()
        first = space.features.bounds[data.examples.dense_attributes[used]]
        self.places = first[:, None] + np.arange(num_tags)
        self.padded = np.zeros((2, len(used), self.shards[0].width))

        tags, weights = data.targets.tags, data.weights.repeat(data.examples.lengths)
        observed = np.bincount(tags[tags >= 0], weights[tags >= 0], num_tags).astype(np.float64)
        typical = np.sqrt(np.maximum(squares, 1e-10 * squares.max(initial=0)))
        space.scale[self.places] = scale_for(observed, typical[:, None], options)
        self._turn(space.start, self.inverse)

    def __call__(self, weights: NDArray[np.float64], gradient: NDArray[np.float64]) -> float:
        loss = super().__call__(self._turn(weights.copy(), self.axes), gradient)
        self._turn(gradient, self.inverse)
        return loss

    def turn_back(self, step: Step) -> Step:
        weights = self._turn(step.weights.copy(), self.axes)
        return step._replace(weights=weights, active_features=int(np.count_nonzero(weights)))

    def _turn(self, vector: NDArray[np.float64], by: NDArray[np.float64]) -> NDArray[np.float64]:
        """In place. Not with BLAS, whose idle threads would spin against ours."""
        (before, after), num_tags = self.padded, self.places.shape[1]
        before[:, :num_tags] = vector[self.places]
        engine.matrix_product(isa.for_tags(num_tags), by, before, after)
        vector[self.places] = after[:, :num_tags]
        return vector


def _second_moments(dense: NDArray[Any]) -> NDArray[np.float64]:
    total = np.zeros((dense.shape[1], dense.shape[1]))
    for first in range(0, len(dense), CHUNK_TOKENS):
        chunk = dense[first : first + CHUNK_TOKENS].astype(np.float64)
        total += chunk.T @ chunk
    return total / len(dense)
