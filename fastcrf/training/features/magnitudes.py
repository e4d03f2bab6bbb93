"""What optimisers need to know from the counts, which take too much memory to keep."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.features.counts import Counts
from fastcrf.training.features.guess import guess_weights
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.sampling import Spread

# The share of the tokens that have a column, and the share that makes an attribute a bias.
FREQUENT, EVERYWHERE = 1 / 32, 0.9
# Without a bias, frequent flags may add up to one. At most so many are taken for that.
MOST_BIASES = 64
# So many of the rarer attributes whose values vary are columns too.
MOST_RARE_COLUMNS = 32


class Magnitudes(NamedTuple):
    # For each weight:
    typical: NDArray[np.float32]  # the size of its attribute's values
    variances: NDArray[np.float32]  # of its feature's count, if just the attribute were known
    guess: NDArray[np.float32]
    # Of the attributes:
    spread: Spread  # of the columns, which are the most frequent numeric ones
    biases: NDArray[np.intp]  # that can take up the columns' offsets
    token_weight: float  # the mean sample weight
    tokens: int


def magnitudes_of(counts: Counts, space: FeatureSpace, tokens: int, c2: float) -> Magnitudes:
    attributes, states = space.features.attributes(), space.sections.states
    token_weight = float(counts.of_tags().sum()) / tokens
    observed, typical = np.empty(space.size), np.ones(space.size, np.float32)
    typical[states] = counts.typical_values()[attributes]
    observed[states] = counts.frequencies_of(attributes * len(space.labels) + space.features.tags)
    space.put_chain(observed, counts.chain)
    observed /= typical
    observed /= token_weight  # so it counts tokens, whatever their units and weights

    variances = observed.astype(np.float32)
    variances[states] *= np.maximum(1 - observed[states] / (counts.uses[attributes] + 1), 0)
    columns, biases = _columns_and_biases(counts, tokens)
    guess = guess_weights(counts, space, observed[states], tokens, token_weight, c2)
    guess[space.features.of(columns)] = 0  # counts say little about them
    _, means, squares = counts.powers[columns].T / tokens
    deviations = np.sqrt(np.maximum(squares - means**2, 1e-12 * squares + 1e-300))
    spread = Spread(columns, means, deviations)
    return Magnitudes(typical, variances, guess, spread, biases, token_weight, tokens)


def _columns_and_biases(counts: Counts, tokens: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    frequent = np.flatnonzero(counts.uses >= FREQUENT * tokens)
    uses, totals, squares = counts.powers[frequent].T
    is_flag = (totals == uses) & (squares == uses)
    is_bias = is_flag & (uses >= EVERYWHERE * tokens)
    is_column = (counts.is_dense[frequent] | ~is_flag) & ~is_bias
    biases = frequent[is_bias if is_bias.any() else ~is_column]

    uses, totals, squares = counts.powers.T
    rare = np.flatnonzero((uses < FREQUENT * tokens) & (totals**2 < (1 - 1e-14) * uses * squares))
    rare = rare[np.argsort(-uses[rare], kind="stable")[:MOST_RARE_COLUMNS]]
    columns = np.union1d(frequent[is_column], rare)
    return columns, biases[: MOST_BIASES if len(columns) else 0]
