"""Weights that follow from the counts alone. They are about as good as a pass of AdaGrad.

A feature gets some of log(observed / expected), where the expected count is what it would have if
its attribute told nothing about the label. The transitions also carry the labels' frequencies.
"""

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace

# A token's attributes tell much the same, so all together they count as so many witnesses.
WITNESSES = 3.5
# Attributes also tell much of what the previous label does.
TRANSITION_SHARE = 0.3


def guess_weights(
    counts: Counts,
    space: FeatureSpace,
    observed: NDArray[np.float64],
    tokens: int,
    token_weight: float,
    c2: float,
) -> NDArray[np.float32]:
    """`observed` has the number of tokens with each state feature."""
    # Added to both counts, so that rare features and heavy penalties give small weights.
    smoothing = max(c2 / token_weight, 1)
    of_tags = counts.of_tags() / token_weight + smoothing
    prior = of_tags / of_tags.sum()

    uses, totals, squares = counts.powers.T
    # 1 / value if that is constant, and less as it varies: 0 if it is as often negative.
    inverse_values = totals / np.maximum(squares, 1e-60)
    witnesses = (inverse_values * totals * (1 - uses / tokens)).sum() / tokens
    factors = inverse_values * (WITNESSES / max(witnesses, WITNESSES))

    attributes, states = space.features.attributes(), space.sections.states
    expected = np.bincount(attributes, observed)[attributes] * prior[space.features.tags]
    guess = np.zeros(space.size, np.float32)
    guess[states] = factors[attributes] * np.log((observed + smoothing) / (expected + smoothing))

    pairs = counts.chain.transitions / token_weight
    surprise = np.log((pairs + smoothing) / (pairs.sum() * np.outer(prior, prior) + smoothing))
    half_bias = (np.log(prior) - np.log(prior).mean()) / 2
    transitions = TRANSITION_SHARE * surprise + np.add.outer(half_bias, half_bias)
    guess[space.sections.transitions] = transitions[space.is_learnt.transitions]
    return guess
