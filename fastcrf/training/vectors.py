"""Vectors with a number for each weight, or for some of them."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def dot(a: Vector, b: Vector) -> float:
    """Not by BLAS, whose sum depends on its number of threads."""
    return float(np.einsum("i,i->", a, b))


def highest(values: Vector, count: int) -> NDArray[np.intp]:
    """The indices of up to so many that are above 0, highest first. Ties go to the earlier."""
    least = np.partition(values, -count)[-count] if len(values) > count else 0
    among = np.flatnonzero((values >= least) & (values > 0))
    return among[np.argsort(-values[among], kind="stable")[:count]]
