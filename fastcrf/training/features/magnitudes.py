"""How often each feature occurs, and how large its values are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace


class Magnitudes(NamedTuple):
    """Nothing here changes with an attribute's units or a factor in every sample weight, but for
    `typical` and `token_weight`."""

    observed: NDArray[np.float32]  # for each weight, the tokens that have its feature
    variances: NDArray[np.float32]  # of that count, if just the attribute were known
    typical: NDArray[np.float32]  # and the size of its attribute's values
    token_weight: float  # the mean sample weight
    tokens: int


def magnitudes_of(counts: Counts, space: FeatureSpace, tokens: int) -> Magnitudes:
    attributes, states = space.features.attributes(), space.sections.states
    observed, typical = np.empty(space.size), np.ones(space.size, np.float32)
    typical[states] = counts.typical_values()[attributes]
    observed[states] = counts.frequencies_of(attributes * len(space.labels) + space.features.tags)
    space.put_chain(observed, counts.chain)
    token_weight = float(counts.of_tags().sum()) / tokens
    observed = observed / typical / token_weight
    variances = observed.astype(np.float32)
    variances[states] *= np.maximum(1 - observed[states] / (counts.uses[attributes] + 1), 0)
    return Magnitudes(observed.astype(np.float32), variances, typical, token_weight, tokens)
