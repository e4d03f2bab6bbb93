"""What L-BFGS needs to know from the counts, which take too much memory to keep."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.sampling import Spread

# The share of the tokens that have a column, and the share that makes an attribute a bias.
FREQUENT, EVERYWHERE = 1 / 32, 0.9
# Without a bias, frequent flags may add up to one. At most so many are taken for that.
MOST_BIASES = 64
# So many of the rarer attributes whose values vary are columns too.
MOST_RARE_COLUMNS = 32


class Magnitudes(NamedTuple):
    typical: NDArray[np.float32]  # for each weight, the size of its attribute's values
    spread: Spread  # of the columns, which are the most frequent numeric attributes
    biases: NDArray[np.intp]  # the attributes that can take up the columns' offsets
    token_weight: float  # the mean sample weight
    tokens: int


def magnitudes_of(counts: Counts, space: FeatureSpace, tokens: int) -> Magnitudes:
    typical = np.broadcast_to(np.float32(1), space.size)  # which takes no memory
    if ((of_attributes := counts.typical_values()) != 1).any():
        typical = typical.copy()
        for section, features in space.of_attributes():
            typical[section] = features.repeat(of_attributes.astype(np.float32))
    columns, biases = _columns_and_biases(counts, tokens)
    _, means, squares = counts.powers[columns].T / tokens
    deviations = np.sqrt(np.maximum(squares - means**2, 1e-12 * squares + 1e-300))
    token_weight = float(counts.of_tags().sum()) / tokens
    return Magnitudes(typical, Spread(columns, means, deviations), biases, token_weight, tokens)


def occurrences(counts: Counts, space: FeatureSpace, magnitudes: Magnitudes) -> NDArray[np.float32]:
    """For each weight, how many tokens have its feature, whatever their units and weights."""
    sums = np.empty(space.size)
    sums[space.sections.states] = counts.states.of(space.features.keys())
    if space.edge_features:
        sums[space.sections.edges] = counts.edges.of(space.edge_features.keys())
    space.put_chain(sums, counts.chain)
    sums /= magnitudes.typical
    sums /= magnitudes.token_weight
    return sums.astype(np.float32)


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
