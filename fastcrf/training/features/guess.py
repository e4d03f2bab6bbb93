"""Weights that follow from the counts alone. They are about as good as a pass of AdaGrad.

A feature gets some of log(observed / expected), where the expected count is what it would have if
its attribute told nothing about the label. The transitions also carry the labels' frequencies.
"""

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.features.counts import Counts
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.features.space import FeatureSpace

# A token's attributes tell much the same, so all together they count as so many witnesses.
WITNESSES = 3.5
# Attributes also tell much of what the previous label does.
TRANSITION_SHARE = 0.3


def guess_weights(
    counts: Counts,
    space: FeatureSpace,
    magnitudes: Magnitudes,
    occurrences: NDArray[np.float32],
    c2: float,
) -> NDArray[np.float32] | None:
    """None if most weights belong to numeric columns, about which counts say little."""
    features, states = space.features, space.sections.states
    of_columns = features.of(magnitudes.spread.columns)
    if 2 * len(of_columns) >= len(features.tags):
        return None
    tokens, token_weight = magnitudes.tokens, magnitudes.token_weight
    # Added to both counts, so that rare features and heavy penalties give small weights.
    smoothing = max(c2 / token_weight, 1)
    of_tags = counts.of_tags() / token_weight + smoothing
    prior = of_tags / of_tags.sum()

    uses, totals, squares = counts.powers.T
    # 1 / value if that is constant, and less as it varies: 0 if it is as often negative.
    inverse_values = totals / np.maximum(squares, 1e-60)
    witnesses = (inverse_values * totals * (1 - uses / tokens)).sum() / tokens
    factors = inverse_values * (WITNESSES / max(witnesses, WITNESSES))

    observed, guess = occurrences[states], np.zeros(space.size, np.float32)
    expected = features.repeat(np.bincount(features.attributes(), observed, len(uses)))
    expected *= prior[features.tags]
    expected += smoothing
    guess[states] = np.log(np.divide(observed + np.float64(smoothing), expected, out=expected))
    guess[states] *= features.repeat(factors)
    guess[of_columns] = 0

    pairs, (before, after) = counts.chain.transitions, np.nonzero(space.is_learnt.transitions)
    expected = pairs.sum() / token_weight * prior[before] * prior[after]
    surprise = np.log((pairs[before, after] / token_weight + smoothing) / (expected + smoothing))
    half_bias = (np.log(prior) - np.log(prior).mean()) / 2
    guess[space.sections.transitions] = (
        TRANSITION_SHARE * surprise + half_bias[before] + half_bias[after]
    )
    return guess
