"""The coordinates that L-BFGS works in, and their units."""

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.training.shard import matrix_product
from fastcrf.training.data import TrainingData
from fastcrf.training.features.counts import Moments
from fastcrf.training.features.magnitudes import scale_for
from fastcrf.training.optimisers.base import Problem

Vector = NDArray[np.float64]

# Past these, finding the axes and turning the weights would cost more than the iterations saved.
MAX_COLUMNS, MIN_TOKENS_PER_COLUMN = 1024, 8


class Preconditioner:
    """This one takes the weights as they are, each with its own scale."""

    def __init__(self, scale: NDArray[np.float32]) -> None:
        self.scale = scale

    def to_weights(self, point: Vector) -> Vector:
        return point

    def to_coordinates(self, vector: Vector) -> None:
        """In place. The map is orthogonal, so this serves for weights and for their gradient."""


class Rotation(Preconditioner):
    """Takes the weights of dense columns along those columns' principal axes.

    Pixels and embeddings are correlated, which no scale for each weight can undo. Along the axes
    they are not, and a rotation leaves the L2 term, and so the optimum, as it was.
    """

    def __init__(self, problem: Problem, moments: Moments, tokens: int) -> None:
        super().__init__(problem.magnitudes.scale.copy())
        features, products = problem.space.features, moments.products / tokens
        used = np.flatnonzero(products.diagonal())  # the weights of an empty column stay exactly 0
        squares, axes = np.linalg.eigh(products[np.ix_(used, used)])
        self.axes, self.inverse = np.ascontiguousarray(axes), axes.T.copy()
        first = features.bounds[problem.magnitudes.dense_columns[used]]
        self.places = first[:, None] + np.arange(features.num_tags)
        typical = np.sqrt(np.maximum(squares, 1e-10 * squares.max(initial=0)))[:, None]
        self.scale[self.places] = scale_for(moments.tag_weights, typical, problem.options["c2"])

    def to_weights(self, point: Vector) -> Vector:
        self._turn(weights := point.copy(), self.axes)
        return weights

    def to_coordinates(self, vector: Vector) -> None:
        self._turn(vector, self.inverse)

    def _turn(self, vector: Vector, by: Vector) -> None:
        vector[self.places] = matrix_product(isa.kernels, by, vector[self.places])


def choose_preconditioner(problem: Problem, data: TrainingData) -> Preconditioner:
    options, (scale, columns, ill_scaled, _) = problem.options, problem.magnitudes
    is_repaid = 2 <= len(columns) <= min(MAX_COLUMNS, data.tokens // MIN_TOKENS_PER_COLUMN)
    keeps_the_optimum = options["c1"] == 0  # a rotation would change the L1 term
    # Rounding would swamp the small axes of ill-scaled columns, or empty ones without an L2 term.
    is_stable = options["c2"] > 0 and not ill_scaled
    if is_repaid and keeps_the_optimum and is_stable:
        return Rotation(problem, data.moments(columns), data.tokens)
    return Preconditioner(scale)
