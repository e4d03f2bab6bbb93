"""Chooses the features, and lays their weights out as one vector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.constraints import Constraints
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.examples import Features
from fastcrf.encoding.targets import Label
from fastcrf.model.contents import Contents
from fastcrf.training.counts import Counts


class Space:
    """The vector holds the state features, then the chosen `cells` of the (K + 2, K) chain scores.

    `start` has the weights that training starts from. `scale` has the units in which the objective
    curves about equally along every weight. `odd_attributes` have values so far from 1 in size that
    an offset or an outlier among them, which no scale removes, may be at work.
    """

    def __init__(
        self,
        counts: Counts,
        labels: Sequence[Label],
        constraints: Constraints | None,
        options: Mapping[str, Any],
        warm: Contents | None,
    ) -> None:
        """The vocabulary behind `counts` must begin with all of `warm`'s attributes."""
        num_attributes, num_tags = len(counts.uses), len(labels)
        self.labels, self.constraints = labels, constraints
        keys, cells = _choose_keys(counts, options), _choose_cells(counts, options)
        old_keys, old_weights, old_chain = _inherit(warm, labels)
        if len(old_keys):
            keys = np.union1d(keys, old_keys)
        cells[:-2] |= old_chain[:-2] != 0

        self.features = Features.from_keys(keys, num_attributes, num_tags)
        self.num_states, self.cells = len(keys), np.flatnonzero(cells)
        self.start = np.zeros(self.num_states + len(self.cells))
        self.start[keys.searchsorted(old_keys)] = old_weights
        self.start[self.num_states :] = old_chain[cells]

        typical = np.ones(num_attributes)  # the root mean square of each attribute's values
        np.divide(counts.squares, counts.uses, out=typical, where=counts.uses > 0)
        self.odd_attributes = np.flatnonzero((typical > 100**2) | (typical < 0.01**2))
        self.has_large_values = bool((typical > 10**2).any())
        self.odd_names: list[str] = []  # of the first few, for a warning
        typical = np.maximum(np.sqrt(typical), 1e-30)[keys // num_tags]
        observed = _look_up(counts.keys, counts.frequencies, keys) / typical
        self.scale = np.concatenate(
            [scale_for(observed, typical, options), scale_for(counts.chain[cells], 1.0, options)]
        )

    def chain(self, weights: NDArray[np.float64], *, constrained: bool = True) -> LinearChain:
        num_tags = self.features.num_tags
        scores = np.zeros((num_tags + 2, num_tags))
        scores.reshape(-1)[self.cells] = weights[self.num_states :]
        constraints = self.constraints if constrained else None
        return LinearChain(scores[:-2], scores[-2], scores[-1], constraints=constraints)


def _choose_keys(counts: Counts, options: Mapping[str, Any]) -> NDArray[np.int64]:
    """As CRFsuite does: a pair that never occurs has frequency 0, which min_freq may rule out."""
    num_tags = counts.chain.shape[1]
    every_tag = counts.is_dense | (options["all_possible_states"] and options["min_freq"] == 0)
    keys: NDArray[np.int64] = counts.keys[counts.frequencies >= options["min_freq"]]
    if every_tag.any():
        whole_rows = np.flatnonzero(every_tag)[:, None].astype(np.int64) * num_tags
        whole_rows = whole_rows + np.arange(num_tags)
        others = keys[~every_tag[keys // num_tags]]
        keys = np.sort(np.concatenate([whole_rows.ravel(), others]), kind="stable")
    return keys


def _choose_cells(counts: Counts, options: Mapping[str, Any]) -> NDArray[np.bool_]:
    cells: NDArray[np.bool_] = counts.chain >= options["min_freq"]
    if not options["all_possible_transitions"]:
        cells &= counts.chain > 0
    cells[-2:] = options["start_end"]
    return cells


def _inherit(
    warm: Contents | None, labels: Sequence[Label]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """An earlier model's keys, their weights and its chain scores, under the new tags."""
    chain = np.zeros((len(labels) + 2, len(labels)))
    if warm is None:
        return np.empty(0, np.int64), np.empty(0), chain
    tag_of = {label: tag for tag, label in enumerate(labels)}
    if lost := [label for label in warm.labels if label not in tag_of]:
        raise ValueError(f"the labels must include those of the warm start, but lack {lost[:5]}")
    tags, old = np.array([tag_of[label] for label in warm.labels]), warm.chain
    chain[np.ix_(np.append(tags, [-2, -1]), tags)] = np.vstack(
        [old.transitions, old.start, old.end]
    )
    return warm.features.attributes() * len(labels) + tags[warm.features.tags], warm.weights, chain


def _look_up(
    keys: NDArray[np.int64], values: NDArray[np.float64], wanted: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The values of the wanted keys, or 0."""
    if len(keys) == 0:
        return np.zeros(len(wanted))
    at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0)


def scale_for(
    observed: NDArray[np.float64], typical: Any, options: Mapping[str, Any]
) -> NDArray[np.float32]:
    """1 / sqrt(curvature), estimated from each feature's count and the size of its values.

    A model is soon sure of frequent features, so their curvature grows only like the root of the
    count. The count itself does worse than no scaling.
    """
    curvature = 2 * options.get("c2", 0) + typical**2 * np.sqrt(observed + 1) / 2
    result: NDArray[np.float32] = np.clip(curvature**-0.5, 1e-37, 1e37).astype(np.float32)
    return result
