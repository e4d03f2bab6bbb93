"""Columns: the numeric attributes that many tokens have, whether in arrays or in dicts.

Columns with an offset, or nearly equal ones, make a narrow valley. No scale for each weight widens
it, and the way along it is known only from how the columns vary together.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.training.bundle import Bundle
from fastcrf._native.training.shard import matrix_product
from fastcrf.encoding.examples import Examples, Features
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.preconditioner.sample import Doubts

Places = NDArray[np.int64]  # in the vector of weights
Placed = tuple[Places, Bundle]

# More columns are divided into panels: a bundle's memory grows with the square, and time the cube.
PANEL = 512
# A value this many times its column's median is an outlier, which a model soon becomes sure of.
OUTLIER = 100
# A column is in a valley if the others explain all but this share of its square.
VALLEY = 1e-3
CHUNK_TOKENS = 512


class _Panel(NamedTuple):
    columns: NDArray[np.intp]
    products: NDArray[np.float64]  # the mean for each two columns
    places: Places  # of their weights, in rising order
    rows: NDArray[np.int64]  # of each weight's column in `products`
    tags: NDArray[np.uint16]
    is_in_valley: NDArray[np.bool_]


class Columns:
    """If there are any, then with the biases, which can take up their offsets."""

    def __init__(self, magnitudes: Magnitudes, features: Features, sample: Examples) -> None:
        self.numeric, biases = magnitudes.columns, magnitudes.biases
        parts = np.array_split(self.numeric, len(self.numeric) // PANEL + 1)
        self.panels = [_panel(np.union1d(part, biases), features, sample) for part in parts]
        self.places, self.num_tags = self.panels[0].places, features.num_tags
        self.num_weights = sum(len(panel.places) for panel in self.panels)
        self.has_valley = any(panel.is_in_valley.any() for panel in self.panels)
        self.sample, columns = sample, np.union1d(self.numeric, biases)
        is_whole = features.bounds[columns + 1] - features.bounds[columns] == self.num_tags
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
        self, doubts: Doubts, missed: float, damping_at: Callable[[Places], NDArray[np.float64]]
    ) -> Iterator[Placed]:
        """One for each panel and tag. Each weight has its own curvature, but the correlations are
        the same for all tags."""
        p = doubts.marginals[doubts.chosen]
        variances = np.ascontiguousarray((p * (1 - p)).T * doubts.shares)
        for columns, products, places, rows, tags, is_in_valley in self.panels:
            squares = self.sample.matrix(columns, doubts.chosen) ** 2
            curvatures = matrix_product(isa.kernels, variances, squares)[tags, rows]
            scales = np.sqrt(curvatures / products.diagonal()[rows] + missed)
            for tag in range(self.num_tags):
                own = np.flatnonzero(tags == tag)
                if len(in_valley := own[is_in_valley[own]]):  # unequal scales would turn it
                    scales[in_valley] = scales[in_valley].mean()
                yield places[own], Bundle(products, rows[own], scales[own], damping_at(places[own]))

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


def _panel(columns: NDArray[np.intp], features: Features, sample: Examples) -> _Panel:
    products = _mean_products(columns, sample)
    seen = np.flatnonzero(products.diagonal()).astype(np.int64)
    places, sizes = features.of(columns[seen]), np.diff(features.bounds)[columns[seen]]
    is_in_valley = (_unexplained_shares(products, seen) < VALLEY).repeat(sizes)
    tags = features.tags[places]
    return _Panel(columns, products, places, seen.repeat(sizes), tags, is_in_valley)


def _unexplained_shares(products: NDArray[np.float64], rows: NDArray[np.int64]) -> NDArray[Any]:
    """1 - R^2 for the regression of each of those columns on the others."""
    size = len(rows)
    correlations = Bundle(products, rows, products.diagonal()[rows] ** -0.5, np.zeros(size))
    correlations.set_free(np.ones(size, bool))
    inverse = np.eye(size)
    for row in inverse:
        correlations.solve(row)
    return 1 / inverse.diagonal()


def _mean_products(columns: NDArray[np.intp], sample: Examples) -> NDArray[np.float64]:
    """A token with an outlier is shrunk as a whole, which keeps it in the valley."""
    products, tokens = np.zeros((len(columns), len(columns))), np.arange(len(sample.dense))
    if not (len(columns) and len(tokens)):
        return products
    chunks = len(tokens) // CHUNK_TOKENS + 1
    sizes = np.sort(abs(sample.matrix(columns, tokens[::chunks])), axis=0)
    middles = (np.count_nonzero(sizes == 0, axis=0) + len(sizes) - 1) // 2
    medians = sizes[middles, np.arange(len(columns))]  # of the values that are not 0
    limits = np.where(medians > 0, OUTLIER * medians, np.inf)
    for chunk in np.array_split(tokens, chunks):
        values = sample.matrix(columns, chunk)
        values /= (abs(values) / limits).max(axis=1, initial=1, keepdims=True)
        products += matrix_product(isa.kernels, values.T.copy(), values) / len(tokens)
    return products
