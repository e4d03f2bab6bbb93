"""The curvature of the loss on a sample of the data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.training.hessian import add_hessian, add_variances
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.constraints import Constraints
from fastcrf.encoding.edges import in_parts
from fastcrf.encoding.examples import Features, Tokens, chunk_size, emissions_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import UNKNOWN
from fastcrf.training.features.magnitudes import Magnitudes
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.sampling import lots
from fastcrf.training.vectors import highest

# Only so many of the most used attributes may have weights in the Hessian.
MOST_ATTRIBUTES = 2000
# The Hessian is summed over about so many of the sample's tokens, mostly the doubtful ones.
DOUBTFUL_TOKENS = 2500
# Tags that are less likely are left out, which is nearly all of them in a trained model. That also
# lets a column's weights grow once the tag at its outlier is sure.
UNLIKELY = 2e-4
# Where the model is sure and wrong there is no curvature yet, but a step will meet some. So the
# marginals are mixed with this share of the right tag.
GOLD_SHARE = 0.2
# A lower emission is raised to this, so that no tag turns impossible in float32.
LOWEST_SCORE = -1e6


class Doubts(NamedTuple):
    """The sample's marginals, and some tokens that stand for the whole corpus."""

    marginals: NDArray[np.float32]  # their sums may fall short of 1
    chosen: NDArray[np.int64]
    token_weights: NDArray[np.float64]  # of all the corpus's tokens that each stands for


class Sample:
    """It takes tokens one by one, with the labels around each as more of its attributes.

    `places` are those of the weights that it has anything to say about, in rising order.
    """

    def __init__(
        self, data: Labelled, magnitudes: Magnitudes, space: FeatureSpace, *, with_columns: bool
    ) -> None:
        if space.constraints:  # a run may start and end inside a sequence
            space = replace(space, constraints=Constraints(space.constraints.transitions))
        self.examples, self.tags, self.space = data.examples, data.targets.tags, space
        is_labelled = data.targets.tags != UNKNOWN
        self.token_weights = data.sample_weights.repeat(data.examples.lengths) * is_labelled
        self.extremeness = magnitudes.spread.extremeness(data.examples)

        columns, features = magnitudes.spread.columns, space.features
        entries = data.examples.entries(without=columns[:0] if with_columns else columns)
        used, which = np.unique(entries[1], return_inverse=True)
        uses = np.bincount(which, self.token_weights[entries[0]]).astype(np.float64)
        uses *= features.sizes()[used] > 0
        uses[np.isin(used, columns) | np.isin(used, magnitudes.biases)] = np.inf
        used = used[np.sort(highest(uses, MOST_ATTRIBUTES))]
        is_kept = np.isin(entries[1], used)
        rows, attributes, values = (each[is_kept] for each in entries)
        of_states = features.of(used)
        self.places = np.r_[of_states, space.first_of_chain : space.size]

        sizes, tags, of_chain = _chain_features(space)
        sizes = np.r_[features.sizes()[used], sizes]
        tags = np.r_[features.tags[of_states], tags].astype(np.uint16)
        self.features = Features(bounds_of(sizes), tags, features.num_tags)
        self.indices = np.r_[: len(of_states), len(of_states) + of_chain].astype(np.int32)

        more_rows, around = _labels_around(data, features.num_tags)
        rows, attributes = np.r_[rows, more_rows], used.searchsorted(attributes)
        order = rows.argsort(kind="stable")
        self.tokens = Tokens(
            bounds_of(np.bincount(rows, minlength=len(is_labelled))),
            np.r_[attributes, len(used) + around][order].astype(np.int32),
            None if (values == 1).all() else np.r_[values, np.ones(len(around))][order],
        )

    def doubts(self, point: NDArray[np.float64], is_cautious: bool) -> Doubts:
        marginals = self._marginals(point)
        known = np.flatnonzero(self.tags >= 0)
        marginals *= np.where(self.tags >= 0, 1 - GOLD_SHARE, 1).astype(np.float32)[:, None]
        marginals[known, self.tags[known]] += GOLD_SHARE
        doubt = self.token_weights * np.maximum(1 - np.einsum("tk,tk->t", marginals, marginals), 0)
        # Each token is chosen with a chance that follows its doubt, and counts for 1 / chance.
        # An extreme token's chance is higher, since a little doubt there makes much curvature.
        chances = np.ones(len(doubt))
        if len(doubt) > DOUBTFUL_TOKENS:
            chances = doubt * DOUBTFUL_TOKENS / max(doubt.sum(), 1e-300)
            excess = self.extremeness - 1
            chances = np.minimum(chances + excess * min(DOUBTFUL_TOKENS / (excess.sum() + 1), 1), 1)
        chosen = np.flatnonzero(lots(np.arange(1, len(doubt) + 1)) < chances).astype(np.int64)
        marginals *= marginals > (0 if is_cautious else UNLIKELY)
        return Doubts(marginals, chosen, self.token_weights[chosen] / chances[chosen])

    def _marginals(self, point: NDArray[np.float64]) -> NDArray[np.float32]:
        """A few sequences at a time, since with many tags the emissions take much memory."""
        space, (count, columns) = self.space, self.examples.dense.shape
        chain, edges = space.chain(point), space.edges(point)
        marginals = np.empty((count, chain.num_tags), np.float32)
        for rows, some in self.examples.parts(chunk_size(chain.num_tags + columns)):
            scores = emissions_of(some, space.features, point)
            scores -= scores.max(axis=1, keepdims=True)  # so that float32 holds their differences
            emissions = np.maximum(scores, LOWEST_SCORE, out=scores).astype(np.float32)
            for within, scored in in_parts(some, emissions, edges):
                marginals[rows][within] = scored.apply(chain.marginals)
        return marginals

    def variances(self, doubts: Doubts) -> NDArray[np.float64]:
        """For each of the `places`, its curvature if its values were 1."""
        out = np.zeros(len(self.places))
        add_variances(self.tokens, self.features, self.indices, *doubts, out)
        return out

    def hessian(self, doubts: Doubts, among: NDArray[np.intp]) -> NDArray[np.float64]:
        """Of the weights at ``places[among]``."""
        rows = np.full(len(self.places), -1, np.int32)
        rows[among] = np.arange(len(among))
        rows = rows[self.indices]
        kept = np.flatnonzero(rows >= 0)
        bounds, tags, num_tags = self.features
        features = Features(bounds_of(rows >= 0)[bounds], tags[kept], num_tags)
        hessian = np.zeros((len(among), len(among)))
        add_hessian(self.tokens, features, rows[kept], *doubts, hessian)
        return hessian


def _labels_around(data: Labelled, num_tags: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Tokens, and their attributes: after each tag, first, before each tag, and last."""
    tags, bounds = data.targets.tags.astype(np.intp), bounds_of(data.examples.lengths)
    around = np.stack([np.roll(tags, 1), np.roll(tags, -1)])
    around[0, bounds[:-1]] = around[1, bounds[1:] - 1] = num_tags
    sides, tokens = np.nonzero(around >= 0)
    return tokens, sides * (num_tags + 1) + around[sides, tokens]


def _chain_features(space: FeatureSpace) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """How many features those attributes have, their tags, and which of the chain's weights."""
    num_tags = len(space.labels)
    numbers = np.arange(space.size - space.first_of_chain, dtype=np.int32)
    transitions, start, end = space.chain_arrays(numbers, missing=-1)
    indices = np.vstack([transitions, start, transitions.T, end])
    attributes, tags = np.nonzero(indices >= 0)
    return np.bincount(attributes, minlength=2 * num_tags + 2), tags, indices[attributes, tags]
