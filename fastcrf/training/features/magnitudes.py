"""How large the attributes' values are, and how sharply the objective curves along each weight."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace

# Attributes are judged by the root mean square of their values. Above this they are large.
LARGE = 10
# At this many times 1, or that part of it, an offset or an outlier may be at work, which no scale
# removes.
ILL_SCALED = 100


class Magnitudes(NamedTuple):
    scale: NDArray[np.float32]  # units that give every weight about the same curvature
    dense_columns: NDArray[np.intp]  # their attributes
    ill_scaled: list[str]  # the first few such attributes
    has_large_values: bool


def magnitudes_of(
    counts: Counts, space: FeatureSpace, vocabulary: Vocabulary, options: Mapping[str, Any]
) -> Magnitudes:
    squares = np.ones(len(counts.uses))  # the mean for each attribute
    np.divide(counts.squares, counts.uses, out=squares, where=counts.uses > 0)
    is_ill_scaled = (squares > ILL_SCALED**2) | (squares < ILL_SCALED**-2)

    attributes, states = space.features.attributes(), space.sections.states
    observed, typical = np.empty(space.size), np.ones(space.size)
    typical[states] = np.maximum(np.sqrt(squares), 1e-30)[attributes]
    observed[states] = counts.frequencies_of(attributes * len(space.labels) + space.features.tags)
    space.put_chain(observed, counts.chain)
    scale = scale_for(observed / typical, typical, options.get("c2", 0))
    names = vocabulary.names(np.flatnonzero(is_ill_scaled)[:5])
    return Magnitudes(
        scale, np.flatnonzero(counts.is_dense), names, bool((squares > LARGE**2).any())
    )


def scale_for(observed: NDArray[np.float64], typical: Any, c2: float) -> NDArray[np.float32]:
    """1 / sqrt(curvature), estimated from each feature's count and the size of its values.

    A model is soon sure of frequent features, so their curvature grows only like the root of the
    count. The count itself does worse than no scaling.
    """
    curvature = 2 * c2 + typical**2 * np.sqrt(observed + 1) / 2
    result: NDArray[np.float32] = np.clip(curvature**-0.5, 1e-37, 1e37).astype(np.float32)
    return result
