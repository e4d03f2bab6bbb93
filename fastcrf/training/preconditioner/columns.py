"""Columns: the numeric attributes that many tokens have, whether in arrays or in dicts.

Columns with an offset, or nearly equal ones, make a narrow valley. No scale for each weight widens
it, and the way along it is known only from how the columns vary together.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.products import matrix_product
from fastcrf._native.training.bundle import Bundle
from fastcrf.encoding.examples import Features
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.preconditioner.sample import Doubts
from fastcrf.training.vectors import Vector

Places = NDArray[np.int64]  # in the vector of weights
Placed = tuple[Places, Bundle]

# More columns are divided into panels: a bundle's memory grows with the square, and time the cube.
PANEL = 1024
# Without a valley, a bundle only saves time, so its size is kept to what the corpus's tokens repay.
LEAST_BUNDLE = 64
# A value this many times its column's median is an outlier, which a model soon becomes sure of.
OUTLIER = 10
# A column is in a valley if the others explain all but this share of its square.
VALLEY = 0.02
# The medians are those of so many tokens.
MEDIAN_TOKENS = 512


class _Panel(NamedTuple):
    columns: NDArray[np.intp]
    products: NDArray[np.float64]  # the mean for each two columns
    places: Places  # of their weights, in rising order
    rows: NDArray[np.int64]  # of each weight's column in `products`
    tags: NDArray[np.uint16]
    is_in_valley: NDArray[np.bool_]

    def sizes(self) -> Vector:
        """For each weight, the root mean square of its column, on which outliers tell little."""
        result: Vector = np.sqrt(self.products.diagonal())[self.rows]
        return result


class Columns:
    """The columns in panels. Each panel also has the biases, which can take up their offsets."""

    def __init__(self, magnitudes: Magnitudes, features: Features, sample: Labelled) -> None:
        numeric, biases = magnitudes.spread.columns, magnitudes.biases
        parts = _split(numeric, PANEL)
        self.panels = [_panel(np.union1d(part, biases), features, sample) for part in parts]
        self.num_tags = features.num_tags
        self.bundle_size = max(2 * math.isqrt(magnitudes.tokens), LEAST_BUNDLE)
        self.num_weights = sum(len(panel.places) for panel in self.panels)
        self.has_valley = any(panel.is_in_valley.any() for panel in self.panels)
        self.sample, columns = sample.examples, np.union1d(numeric, biases)
        is_whole = features.sizes()[columns] == self.num_tags
        self.whole_rows = features.of(columns[is_whole]).reshape(-1, self.num_tags)

    def token_hessian(self, *, allows_shift: bool) -> NDArray[np.float64]:
        """Of the first panel's weights, for an average token that has any tag in full doubt.

        Adding the same to every tag's score changes nothing. Only if it `allows_shift` does the
        result say so: without L1, `centre` sees to that direction.
        """
        _, products, _, rows, tags, _ = self.panels[0]
        covariances = (tags[:, None] == tags) - allows_shift / self.num_tags
        result: NDArray[np.float64] = products[np.ix_(rows, rows)] * covariances
        return result

    def bundles(
        self, doubts: Doubts, missed: float, damping_at: Callable[[Places, Vector], Vector]
    ) -> Iterator[Placed]:
        """One for each panel and tag. Each weight has its own curvature, but the correlations are
        the same for all tags."""
        for panel in self.panels:
            (columns, products, places, rows, tags, is_in_valley), sizes = panel, panel.sizes()
            curvatures = self._curvatures(columns, doubts)[tags, rows]
            scales = np.sqrt(curvatures / sizes**2 + missed)
            order = tags.argsort(kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(tags[order])) + 1):
                if len(in_valley := own[is_in_valley[own]]):  # unequal scales would turn it
                    scales[in_valley] = scales[in_valley].mean()
                for part in [own] if len(in_valley) else _split(own, self.bundle_size):
                    damping = damping_at(places[part], sizes[part])
                    bundle = Bundle(isa.kernels, products, rows[part], scales[part], damping)
                    yield places[part], bundle

    def _curvatures(self, columns: NDArray[np.intp], doubts: Doubts) -> NDArray[np.float64]:
        """For each tag and column."""
        total = np.zeros((self.num_tags, len(columns)))
        for chunk, values in self.sample.matrices(columns, doubts.chosen, self.num_tags):
            p = self.chances(doubts, doubts.chosen[chunk])
            variances = (p * (1 - p)).T * doubts.token_weights[chunk]
            total += matrix_product(isa.kernels, np.ascontiguousarray(variances), values**2)
        return total

    def chances(self, doubts: Doubts, tokens: NDArray[np.int64]) -> NDArray[Any]:
        """Of each tag, at some of the sample's tokens."""
        marginals = doubts.marginals[tokens].astype(np.float64)
        marginals /= np.maximum(marginals.sum(axis=1, keepdims=True), 1e-300)
        return marginals

    def centre(
        self, weights: NDArray[np.float64], c1: float, c2: float
    ) -> tuple[float, int, float]:
        """Add to all of a column's weights what gives the least penalty. No probability changes.

        Returns the changes in |w|^2, in the number of weights that are not 0, and in |w|_1.
        """
        if not (self.whole_rows.size and c1 + c2):
            return 0, 0, 0
        old, count = weights[self.whole_rows], self.num_tags
        # The best level is one of the weights, or where the slope is 0 with j of them below it. Of
        # all these it is the median (Li and Osher 2009).
        pull = c1 * (1 - 2 * np.arange(count + 1) / count)
        with np.errstate(all="ignore"):
            flat = np.nan_to_num(old.mean(axis=1, keepdims=True) * (c2 > 0) + pull / (2 * c2))
            levels = np.partition(np.hstack([old, flat]), count, axis=1)[:, count, None]
            weights[self.whole_rows] = new = old - levels
            active = int(np.count_nonzero(new) - np.count_nonzero(old))
            return float((new**2 - old**2).sum()), active, float((abs(new) - abs(old)).sum())


def _split(items: NDArray[Any], most: int) -> list[NDArray[Any]]:
    return np.array_split(items, max(-(-len(items) // most), 1))


def _panel(columns: NDArray[np.intp], features: Features, sample: Labelled) -> _Panel:
    products = _mean_products(columns, sample)
    seen = np.flatnonzero(products.diagonal()).astype(np.int64)
    places, sizes = features.of(columns[seen]), features.sizes()[columns[seen]]
    is_in_valley = _are_in_valley(products, seen).repeat(sizes)
    tags = features.tags[places]
    return _Panel(columns, products, places, seen.repeat(sizes), tags, is_in_valley)


def _are_in_valley(products: NDArray[np.float64], rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The diagonal of the inverse of their correlations has 1 / (1 - R^2) for each column."""
    size, scales = len(rows), products.diagonal()[rows] ** -0.5
    correlations = Bundle(isa.kernels, products, rows, scales, np.zeros(size))
    correlations.set_free(np.ones(size, bool))
    if correlations.smallest_pivot > VALLEY:
        return np.zeros(size, bool)
    return np.array([correlations.square(row) * VALLEY > 1 for row in np.eye(size)])


def _mean_products(columns: NDArray[np.intp], data: Labelled) -> NDArray[np.float64]:
    """A token with an outlier is shrunk as a whole, which keeps it in the valley."""
    sample, weights = data.examples, data.sample_weights.repeat(data.examples.lengths)
    products = np.zeros((len(columns), len(columns)))
    if not (len(columns) and weights.any()):
        return products
    tokens = np.arange(len(weights), dtype=np.int64)
    few = tokens[:: len(tokens) // MEDIAN_TOKENS + 1].copy()
    sizes = np.sort(abs(sample.matrix(columns, few)), axis=0)
    middles = (np.count_nonzero(sizes == 0, axis=0) + len(sizes) - 1) // 2
    medians = sizes[middles, np.arange(len(columns))]  # of the values that are not 0
    limits = np.where(medians > 0, OUTLIER * medians, np.inf)
    for chunk, values in sample.matrices(columns, tokens):
        values /= (abs(values) / limits).max(axis=1, initial=1, keepdims=True)
        values *= np.sqrt(weights[chunk, None] / weights.sum())
        products += matrix_product(isa.kernels, values.T.copy(), values)
    return products
