"""Valleys too narrow for the preconditioner: columns that agree in their first seven digits.

The products of two columns square their difference, which rounding then loses. The columns
themselves still show it, so a fit can at least tell that it has missed something, and where.
"""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.preconditioner.columns import Columns

Array = NDArray[np.float64]

# Widths of a valley, relative to the columns' size. Below the first there is only rounding.
NARROWEST, TOO_NARROW = 1e-13, 1e-6


def step_along_narrow_valleys(
    columns: Columns, gradient: Array, total_weight: float, damping: float
) -> Array:
    """Newton's step for all the weights, if each token's tag had the largest variance, 1/4."""
    step = np.zeros(len(gradient))
    for panel in columns.panels:
        values = columns.sample.matrix(panel.columns, np.arange(len(columns.sample.dense)))
        values *= np.sqrt(total_weight / 4 / max(len(values), 1))
        penalties = np.sqrt(damping) * np.eye(len(panel.columns))
        triangle = np.linalg.qr(np.vstack([values, penalties]), "r")
        valleys_of = cache(partial(_narrow_valleys, triangle))  # most tags have the same columns
        for tag in np.unique(panel.tags):
            places = panel.places[panel.tags == tag]
            valleys = valleys_of(tuple(panel.rows[panel.tags == tag]))
            step[places] -= valleys @ gradient[places] @ valleys
    return step


def _narrow_valleys(matrix: Any, columns: tuple[int, ...]) -> Array:
    """As rows: combinations of those columns that nearly cancel, scaled up to a length of 1."""
    sizes = np.linalg.norm(matrix[:, columns], axis=0)
    _, widths, directions = np.linalg.svd(matrix[:, columns] / sizes, full_matrices=False)
    is_narrow = (widths > NARROWEST) & (widths < TOO_NARROW)
    result: Array = directions[is_narrow] / widths[is_narrow, None] / sizes
    return result
