"""A cheap stand-in M for the Hessian, from which L-BFGS starts at every step.

Most features are rare and have little to do with each other, so each weight just gets a scale from
its count. The weights that matter most to each other are bundled, and take Newton's step together:

- The few hundred that the most doubtful tokens share, with their Hessian on a sample (`sample.py`).
- The columns (`columns.py`). They join that bundle if they fit, and else have one for each label.
- Columns with edge features (`edge_columns.py`), which have one for each pair of labels.

Where bundles overlap, their steps add up.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.training.bundle import Bundle
from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import chunks
from fastcrf.training.data import TrainingData
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.optimisers.base import Problem
from fastcrf.training.preconditioner.columns import Columns, Placed, Places
from fastcrf.training.preconditioner.edge_columns import EdgeColumns
from fastcrf.training.preconditioner.sample import Doubts, Sample
from fastcrf.training.vectors import Vector, dot, highest

# The sample's tokens. They are fewer if their columns and marginals would take more cells.
SAMPLE_TOKENS, SAMPLE_CELLS, LEAST_SAMPLE = 5000, 500_000, 2000
# More would save a few iterations, but the cost of each grows with the square.
SHARED_WEIGHTS = 384
# So many of the columns' weights may join them, and more if there is a valley to follow.
COLUMN_WEIGHTS, VALLEY_WEIGHTS = 128, 512

# Other attributes settle most of the doubt that a feature leaves, so its curvature is only about
# this factor times this power of the variance of its count.
DOUBT, DOUBT_POWER = 0.5, 0.65
# The rare features of a token all move to mend it, so each takes a step this many times shorter.
CROWDING = 6
# L1 has no curvature, but it holds a weight w back as if it had this times c1 / |w|.
L1_DAMPING = 0.3
# Curvature that the sample may have missed: that of some of a token, and a share of a weight's own.
MISSED_TOKENS = 0.1
MISSED_SHARE = 0.01


class Preconditioner:
    """Its vectors have just the bundled weights, which are at `places`, in units of `scale`.

    A weight that is in n bundles has n places, each with `shares` of 1 / n.
    """

    def __init__(
        self, problem: Problem, magnitudes: Magnitudes, occurrences: NDArray[np.float32]
    ) -> None:
        self.space, self.c1, self.c2 = problem.space, problem.options["c1"], problem.options["c2"]
        self.magnitudes = magnitudes
        self.bundles: list[tuple[slice, Bundle]] = []
        self.places, self.shares = np.empty(0, np.int64), np.empty(0)
        self.scale = self._scales(problem.counts.uses, occurrences)

    def _scales(self, uses: NDArray[Any], occurrences: NDArray[np.float32]) -> NDArray[np.float32]:
        """1 / sqrt(M) for each weight, as if it were in no bundle. `uses` are the attributes'."""
        magnitudes, uses = self.magnitudes, uses.astype(np.float32)
        variances = occurrences.copy()  # of each feature's count, if just the attribute were known
        for part, features in self.space.of_attributes():
            variances[part] *= np.maximum(1 - occurrences[part] / (features.repeat(uses) + 1), 0)
        scales = np.empty_like(variances)
        for chunk in chunks(len(variances), 1):
            typical = magnitudes.typical[chunk].astype(np.float64)
            doubt = DOUBT * (variances[chunk] + MISSED_TOKENS) ** DOUBT_POWER
            curvature = typical**2 * doubt * magnitudes.token_weight + self._of_penalties(typical)
            scales[chunk] = np.clip((CROWDING * curvature) ** -0.5, 1e-37, 1e37)
        return scales

    def _of_penalties(self, inverse_weights: Vector) -> Vector:
        """Their curvature, given 1 / |w| for the size that each weight is expected to have."""
        result: Vector = 2 * self.c2 + L1_DAMPING * self.c1 * inverse_weights
        return result

    def take_sample(self, data: TrainingData) -> None:
        magnitudes = self.magnitudes
        width = len(self.space.labels) + len(magnitudes.spread.columns)
        size = max(min(SAMPLE_TOKENS, SAMPLE_CELLS // width), LEAST_SAMPLE)
        chance = min(size / magnitudes.tokens, 1)
        self.sampled = data.sample(chance, magnitudes.spread)
        self.missed = MISSED_TOKENS * magnitudes.token_weight / chance

    def start(self) -> None:
        """The rest of the set-up, which waits until the fit has let go of the whole data."""
        self.columns = columns = Columns(self.magnitudes, self.space.features, self.sampled)
        room = VALLEY_WEIGHTS if columns.has_valley else COLUMN_WEIGHTS
        self.columns_fit = len(columns.panels) == 1 and columns.num_weights <= room
        self.sample = Sample(
            self.sampled, self.magnitudes, self.space, with_columns=self.columns_fit
        )
        self.apart: list[Columns] = [] if self.columns_fit else [columns]  # from the shared bundle
        self.too_wide: list[int] = []  # the attributes whose edge features it serves badly
        edges = self.space.edge_features
        if edges and edges.sizes()[self.magnitudes.spread.columns].any():
            edge_columns = EdgeColumns(self.magnitudes, edges, self.space, self.sampled)
            self.apart.append(edge_columns)
            self.too_wide = edge_columns.too_wide()

    def refresh(self, weights: Vector, gradient: Vector, *, is_cautious: bool = False) -> None:
        """Choose and measure the bundles anew. If it `is_cautious`, even unlikely tags count."""
        self.bundles.clear()
        doubts = self.sample.doubts(weights, is_cautious)
        made = [self._shared_bundle(doubts, weights, gradient)]
        for columns in self.apart:
            made[:0] = columns.bundles(doubts, self.missed, partial(self._column_damping, weights))
        self.places = np.concatenate([places for places, _ in made])
        _, inverse, counts = np.unique(self.places, return_inverse=True, return_counts=True)
        self.shares = 1 / counts[inverse]
        bounds = bounds_of(np.array([len(places) for places, _ in made])).tolist()
        self.bundles = [(slice(*bounds[i : i + 2]), bundle) for i, (_, bundle) in enumerate(made)]

    def _shared_bundle(self, doubts: Doubts, weights: Vector, gradient: Vector) -> Placed:
        sample = self.sample
        is_free = (weights[sample.places] != 0) | (abs(gradient[sample.places]) > self.c1)
        importance = sample.variances(doubts) * is_free
        if self.columns_fit:
            importance[sample.places.searchsorted(self.columns.panels[0].places)] = np.inf
        among = highest(importance, SHARED_WEIGHTS + self.columns_fit * self.columns.num_weights)
        places, hessian = sample.places[among], sample.hessian(doubts, among)

        # A weight may change a score by about 1 in a step, or by as much as it adds to it already.
        typical = self.magnitudes.typical[places].astype(np.float64)
        reach = np.maximum(abs(weights[places]) * typical, 1)
        damping = (self.missed * typical**2 + MISSED_SHARE * hessian.diagonal()) / reach**2
        damping += self._of_penalties(typical / reach)
        if self.columns_fit:  # that would block their valleys, so they are damped along with them
            count, sizes = self.columns.num_weights, self.columns.panels[0].sizes()
            of_token = self.columns.token_hessian(allows_shift=self.c1 > 0)
            hessian[:count, :count] += self.missed * of_token
            damping[:count] = self._column_damping(weights, places[:count], sizes)
        rows = np.arange(len(places), dtype=np.int64)
        return places, Bundle(isa.kernels, hessian, rows, np.ones(len(rows)), damping)

    def _column_damping(self, weights: Vector, places: Places, sizes: Vector) -> Vector:
        """That of the penalties. In a valley, any weight may go as far as the largest has."""
        reach = (abs(weights[places]) * sizes).max(initial=1)
        return self._of_penalties(sizes / reach)

    def smallest_pivot(self) -> float:
        return min((bundle.smallest_pivot for _, bundle in self.bundles), default=1)

    def set_free(self, is_free: NDArray[np.bool_]) -> None:
        """The others are those that L1 holds at 0."""
        for part, bundle in self.bundles:
            bundle.set_free(is_free[part])

    def solve(self, vector: Vector) -> Vector:
        """M^-1 vector"""
        scale = self.scale[self.places]
        result: Vector = vector / scale
        for part, bundle in self.bundles:
            bundle.solve(result[part])
        result /= scale
        return result

    def square(self, vector: Vector, whole_square: float) -> float:
        """v . M^-1 v over all the weights, from the bundled part of v and from v . v."""
        others = max(whole_square - dot(vector, vector * self.shares), 0)
        vector = vector / self.scale[self.places]
        return others + sum(bundle.square(vector[part]) for part, bundle in self.bundles)

    def stop_at_zero(self, weights: Vector, signs: Vector, c1: float, direction: Vector) -> Vector:
        """The nearest direction in which a whole step takes no weight past 0. See `Bundle`."""
        scale = self.scale[self.places]
        step, weights = direction * scale, weights * self.shares
        for part, bundle in self.bundles:
            bundle.stop_at_zero(weights[part], signs[part], c1, step[part])
        step[step == -weights] *= 1 + 1e-6  # so that rounding cannot leave them short of 0
        result: Vector = step / scale
        return result
