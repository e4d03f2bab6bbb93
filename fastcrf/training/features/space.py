"""Chooses the features, and lays their weights out as one vector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._warnings import warn
from fastcrf.chain.arrays import ChainArrays
from fastcrf.chain.constraints import Constraints, constraints_for
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.edges import EdgeWeights
from fastcrf.encoding.errors import brief
from fastcrf.encoding.examples import Features
from fastcrf.encoding.frames import KnownColumns
from fastcrf.encoding.labelled import Encoding
from fastcrf.encoding.targets import Label
from fastcrf.model.contents import Contents
from fastcrf.training.features.counts import Counts, Frequencies
from fastcrf.training.settings import Settings

# A fit takes about 100 bytes for each.
MAX_EDGE_FEATURES = 1 << 28


class Sections(NamedTuple):
    """The parts of a vector of weights. The last three have just the scores that are learnt."""

    states: slice  # one for each of the `Features`
    edges: slice  # likewise
    transitions: slice
    start: slice
    end: slice

    @property
    def of_chain(self) -> tuple[slice, slice, slice]:
        return self.transitions, self.start, self.end


@dataclass(frozen=True)
class FeatureSpace:
    labels: list[Label]
    constraints: Constraints | None
    features: Features
    edge_features: Features | None
    is_learnt: ChainArrays  # the other scores stay 0

    @cached_property
    def sections(self) -> Sections:
        sizes = [len(self.features.tags), len(self.edge_features.tags) if self.edge_features else 0]
        sizes += [int(each.sum()) for each in self.is_learnt]
        return Sections(*starmap(slice, pairwise(accumulate(sizes, initial=0))))

    @property
    def size(self) -> int:
        return int(self.sections.end.stop)

    @property
    def first_of_chain(self) -> int:
        return int(self.sections.transitions.start)

    def chain(self, weights: NDArray[np.float64], *, constrained: bool = True) -> LinearChain:
        constraints = self.constraints if constrained else None
        arrays = self.chain_arrays(weights[self.first_of_chain :])
        return LinearChain(*arrays, constraints=constraints)

    def edges(self, weights: NDArray[np.float64]) -> EdgeWeights | None:
        if self.edge_features is None:
            return None
        return EdgeWeights(self.edge_features, weights[self.sections.edges], len(self.labels))

    def of_attributes(self) -> list[tuple[slice, Features]]:
        """The sections whose weights belong to attributes, with their features."""
        edges = [(self.sections.edges, self.edge_features)] if self.edge_features else []
        return [(self.sections.states, self.features), *edges]

    def chain_arrays(self, values: NDArray[Any], *, missing: int = 0) -> ChainArrays:
        """From the chain's sections of a vector. Scores that are not learnt are `missing`."""
        arrays = [np.full(each.shape, missing, values.dtype) for each in self.is_learnt]
        parts = self.sections.of_chain
        for array, is_learnt, part in zip(arrays, self.is_learnt, parts, strict=True):
            array[is_learnt], values = np.split(values, [part.stop - part.start])
        assert not len(values)
        return ChainArrays(*arrays)

    def put_chain(self, vector: NDArray[Any], chain: Sequence[NDArray[Any]]) -> None:
        """Fill the chain's sections of a vector from `ChainArrays`."""
        parts = self.sections.of_chain
        for array, is_learnt, part in zip(chain, self.is_learnt, parts, strict=True):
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
    old_states, old_edges, old_chain = _inherit(warm, labels)

    state_keys = _with(_state_keys(counts, encoding, options), old_states.keys)
    old_edges = _still_wanted(old_edges, encoding)
    edge_keys = _with(_edge_keys(counts, encoding, options), old_edges.keys)
    _warn_if_idle(encoding, edge_keys, options["min_freq"])
    is_common = counts.chain.transitions >= options["min_freq"]
    is_wanted = (counts.chain.transitions > 0) | options["all_possible_transitions"]
    transitions = (is_common & is_wanted & layout.has_transitions) | (old_chain.transitions != 0)
    ends = np.full(len(labels), options["start_end"])
    num_attributes, num_tags = len(counts.uses), len(labels)
    features = Features.from_keys(state_keys, num_attributes, num_tags)
    edges = Features.from_keys(edge_keys, num_attributes, num_tags**2) if len(edge_keys) else None
    space = FeatureSpace(labels, constraints, features, edges, ChainArrays(transitions, ends, ends))

    initial = np.zeros(space.size)
    initial[state_keys.searchsorted(old_states.keys)] = old_states.weights
    initial[space.sections.edges][edge_keys.searchsorted(old_edges.keys)] = old_edges.weights
    space.put_chain(initial, old_chain)
    return space, initial


def _with(keys: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.union1d(keys, others) if len(others) else keys


def _state_keys(
    counts: Counts, encoding: Encoding, options: Mapping[str, Any]
) -> NDArray[np.int64]:
    """As CRFsuite does: a pair that never occurs has frequency 0, which min_freq may rule out."""
    vocabulary, _, layout = encoding
    is_whole = counts.is_dense | (options["all_possible_states"] and options["min_freq"] == 0)
    keys = _keys(counts.states, is_whole, options["min_freq"])
    if prefixes := layout.edge_prefixes.only:
        keys = keys[~layout.starting_with(vocabulary, prefixes)[keys // counts.states.num_tags]]
    return keys


def _edge_keys(counts: Counts, encoding: Encoding, options: Mapping[str, Any]) -> NDArray[np.int64]:
    (vocabulary, labels, layout), min_freq = encoding, options["min_freq"]
    has_all = options["all_possible_transitions"] and min_freq == 0
    is_whole = layout.starting_with(vocabulary, layout.edge_prefixes.all if has_all else ())
    if (count := int(is_whole.sum())) * len(labels) ** 2 > MAX_EDGE_FEATURES:
        raise ValueError(
            f"{count:,} edge attributes, with every pair of {len(labels):,} labels, make more than "
            f"{MAX_EDGE_FEATURES:,} features; turn all_possible_transitions off, or set min_freq"
        )
    return _keys(counts.edges, is_whole, min_freq)


def _warn_if_idle(encoding: Encoding, edge_keys: NDArray[np.int64], min_freq: float) -> None:
    vocabulary, _, layout = encoding
    starts = layout.edge_attributes
    if idle := [each for each in starts if not vocabulary.has_prefix(layout.syntax.encoded(each))]:
        kept = " that min_freq keeps" if min_freq else ""  # a cluster has dropped the others by now
        warn(
            f"no attribute{kept} starts with {brief(idle)}, so those edge_attributes have no "
            "effect; the first attributes "
            f"are {brief(vocabulary.names(range(min(len(vocabulary), 5))))}"
        )
    elif layout.edge_prefixes.all and not len(edge_keys):
        warn(
            "there is no edge feature, as none occurs min_freq times at two labelled tokens in a "
            "row; set all_possible_transitions, with a min_freq of 0"
        )


def _keys(found: Frequencies, is_whole: NDArray[np.bool_], min_freq: float) -> NDArray[np.int64]:
    """Those that are frequent enough, and all of the attributes that are to be whole."""
    keys: NDArray[np.int64] = found.keys[found.sums >= min_freq]
    if is_whole.any():
        whole_rows = np.flatnonzero(is_whole)[:, None].astype(np.int64) * found.num_tags
        whole_rows = whole_rows + np.arange(found.num_tags)
        others = keys[~is_whole[keys // found.num_tags]]
        keys = np.sort(np.concatenate([whole_rows.ravel(), others]), kind="stable")
    return keys


class _Inherited(NamedTuple):
    keys: NDArray[np.int64] = np.empty(0, np.int64)
    weights: NDArray[np.float64] = np.empty(0)


def _still_wanted(edges: _Inherited, encoding: Encoding) -> _Inherited:
    """New templates or `edge_attributes` may ask for fewer edge features."""
    vocabulary, labels, layout = encoding
    is_wanted = layout.starting_with(vocabulary, layout.edge_prefixes.all)
    is_kept = is_wanted[edges.keys // len(labels) ** 2]
    return _Inherited(edges.keys[is_kept], edges.weights[is_kept])


def _inherit(
    warm: Contents | None, labels: Sequence[Label]
) -> tuple[_Inherited, _Inherited, ChainArrays]:
    """An earlier model's state features, edge features and chain, under the new tags."""
    chain, count = ChainArrays.zeros(len(labels)), len(labels)
    if warm is None:
        return _Inherited(), _Inherited(), chain
    tag_of = {label: tag for tag, label in enumerate(labels)}
    if lost := [label for label in warm.labels if label not in tag_of]:
        raise ValueError(f"the labels must include those of the warm start, but lack {lost[:5]}")
    tags = np.array([tag_of[label] for label in warm.labels])
    chain.transitions[np.ix_(tags, tags)] = warm.chain.transitions
    chain.start[tags], chain.end[tags] = warm.chain.start, warm.chain.end
    states = _Inherited(warm.features.attributes() * count + tags[warm.features.tags], warm.weights)
    if warm.edges is None:
        return states, _Inherited(), chain
    features, pairs = warm.edges.features, (tags[:, None] * count + tags).ravel()
    keys = features.attributes() * count**2 + pairs[features.tags]
    return states, _Inherited(keys, warm.edges.weights), chain
