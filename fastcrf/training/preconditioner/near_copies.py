"""Valleys too narrow for the preconditioner: columns that agree in their first six digits.

The products of two columns square their difference, which rounding then loses. The columns
themselves still show it, so a fit can at least tell that it has missed something, and where.
"""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.preconditioner import Preconditioner
from fastcrf.training.vectors import Vector

# Widths of a valley, relative to the columns' size. Below the first there is only rounding.
NARROWEST, TOO_NARROW = 1e-13, 1e-6


def step_along_narrow_valleys(
    preconditioner: Preconditioner, gradient: Vector
) -> tuple[Vector, NDArray[np.int64]]:
    """Newton's step if each token's tag had the largest variance, 1/4, and the columns it moves."""
    columns, magnitudes = preconditioner.columns, preconditioner.magnitudes
    total_weight = magnitudes.token_weight * magnitudes.tokens
    damping, step = 2 * preconditioner.c2 + preconditioner.c1, np.zeros(len(gradient))
    for panel in columns.panels:
        tokens = np.arange(len(columns.sample.dense), dtype=np.int64)
        values = columns.sample.matrix(panel.columns, tokens)
        values *= np.sqrt(total_weight / 4 / max(len(values), 1))
        penalties = np.sqrt(damping) * np.eye(len(panel.columns))
        triangle = np.linalg.qr(np.vstack([values, penalties]), "r")
        valleys_of = cache(partial(_narrow_valleys, triangle))  # most tags have the same columns
        for tag in np.unique(panel.tags):
            places = panel.places[panel.tags == tag]
            valleys = valleys_of(tuple(panel.rows[panel.tags == tag]))
            step[places] -= valleys @ gradient[places] @ valleys
    moves = abs(step) * magnitudes.typical
    moved = preconditioner.space.features.attributes()[np.flatnonzero(moves > moves.max() / 100)]
    return step, np.unique(moved)


def _narrow_valleys(matrix: Any, columns: tuple[int, ...]) -> NDArray[np.float64]:
    """As rows: combinations of those columns that nearly cancel, scaled up to a length of 1."""
    sizes = np.linalg.norm(matrix[:, columns], axis=0)
    _, widths, directions = np.linalg.svd(matrix[:, columns] / sizes, full_matrices=False)
    is_narrow = (widths > NARROWEST) & (widths < TOO_NARROW)
    result: NDArray[np.float64] = directions[is_narrow] / widths[is_narrow, None] / sizes
    return result
