"""Chooses the features, and lays their weights out as one vector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import ChainArrays
from fastcrf.chain.constraints import Constraints, constraints_for
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.examples import Features
from fastcrf.encoding.frames import KnownColumns
from fastcrf.encoding.labelled import Encoding
from fastcrf.encoding.targets import Label
from fastcrf.model.contents import Contents
from fastcrf.training.features.counts import Counts
from fastcrf.training.settings import Settings


class Sections(NamedTuple):
    """The parts of a vector of weights. The last three have just the scores that are learnt."""

    states: slice  # one for each of the `Features`
    transitions: slice
    start: slice
    end: slice


@dataclass(frozen=True)
class FeatureSpace:
    labels: list[Label]
    constraints: Constraints | None
    features: Features
    is_learnt: ChainArrays  # the other scores stay 0

    @cached_property
    def sections(self) -> Sections:
        sizes = [len(self.features.tags), *(int(each.sum()) for each in self.is_learnt)]
        return Sections(*starmap(slice, pairwise(accumulate(sizes, initial=0))))

    @property
    def size(self) -> int:
        return int(self.sections.end.stop)

    def chain(self, weights: NDArray[np.float64], *, constrained: bool = True) -> LinearChain:
        constraints = self.constraints if constrained else None
        arrays = self.chain_arrays(weights[self.sections.states.stop :])
        return LinearChain(*arrays, constraints=constraints)

    def chain_arrays(self, values: NDArray[Any], *, missing: int = 0) -> ChainArrays:
        """From the chain's sections of a vector. Scores that are not learnt are `missing`."""
        arrays = [np.full(each.shape, missing, values.dtype) for each in self.is_learnt]
        for array, is_learnt, part in zip(arrays, self.is_learnt, self.sections[1:], strict=True):
            array[is_learnt], values = np.split(values, [part.stop - part.start])
        assert not len(values)
        return ChainArrays(*arrays)

    def put_chain(self, vector: NDArray[Any], chain: Sequence[NDArray[Any]]) -> None:
        """Fill the chain's sections of a vector from `ChainArrays`."""
        for array, is_learnt, part in zip(chain, self.is_learnt, self.sections[1:], strict=True):
            vector[part] = array[is_learnt]


def choose_features(
    counts: Counts, encoding: Encoding, settings: Settings
) -> tuple[FeatureSpace, NDArray[np.float64]]:
    """The space, and the weights to start from. A warm start's features stay, however rare."""
    (vocabulary, _, layout), labels = encoding, list(encoding.labels)
    options, warm = settings.options, settings.warm
    if layout.frame_columns and layout.templates is None:
        is_in_use = counts.uses > 0
        is_in_use[: len(warm.vocabulary) if warm else 0] = True
        KnownColumns(vocabulary, layout.frame_columns).warn_of_both_kinds(is_in_use)
    constraints = constraints_for(labels, settings.constraints)
    old_keys, old_weights, old_chain = _inherit(warm, labels)

    keys = _state_keys(counts, options)
    keys = np.union1d(keys, old_keys) if len(old_keys) else keys
    is_common = counts.chain.transitions >= options["min_freq"]
    is_wanted = (counts.chain.transitions > 0) | options["all_possible_transitions"]
    transitions = (is_common & is_wanted & layout.has_transitions) | (old_chain.transitions != 0)
    ends = np.full(len(labels), options["start_end"])
    features = Features.from_keys(keys, len(counts.uses), len(labels))
    space = FeatureSpace(labels, constraints, features, ChainArrays(transitions, ends, ends))

    initial = np.zeros(space.size)
    initial[keys.searchsorted(old_keys)] = old_weights
    space.put_chain(initial, old_chain)
    return space, initial


def _state_keys(counts: Counts, options: Mapping[str, Any]) -> NDArray[np.int64]:
    """As CRFsuite does: a pair that never occurs has frequency 0, which min_freq may rule out."""
    num_tags = len(counts.chain.start)
    every_tag = counts.is_dense | (options["all_possible_states"] and options["min_freq"] == 0)
    keys: NDArray[np.int64] = counts.keys[counts.frequencies >= options["min_freq"]]
    if every_tag.any():
        whole_rows = np.flatnonzero(every_tag)[:, None].astype(np.int64) * num_tags
        whole_rows = whole_rows + np.arange(num_tags)
        others = keys[~every_tag[keys // num_tags]]
        keys = np.sort(np.concatenate([whole_rows.ravel(), others]), kind="stable")
    return keys


def _inherit(
    warm: Contents | None, labels: Sequence[Label]
) -> tuple[NDArray[np.int64], NDArray[np.float64], ChainArrays]:
    """An earlier model's keys, their weights and its chain's scores, under the new tags."""
    chain = ChainArrays.zeros(len(labels))
    if warm is None:
        return np.empty(0, np.int64), np.empty(0), chain
    tag_of = {label: tag for tag, label in enumerate(labels)}
    if lost := [label for label in warm.labels if label not in tag_of]:
        raise ValueError(f"the labels must include those of the warm start, but lack {lost[:5]}")
    tags = np.array([tag_of[label] for label in warm.labels])
    chain.transitions[np.ix_(tags, tags)] = warm.chain.transitions
    chain.start[tags], chain.end[tags] = warm.chain.start, warm.chain.end
    return warm.features.attributes() * len(labels) + tags[warm.features.tags], warm.weights, chain
