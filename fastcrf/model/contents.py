"""Everything that a model is made of."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import MAX_TAGS, bounds_of
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.edges import EdgeWeights
from fastcrf.encoding.errors import brief
from fastcrf.encoding.examples import Features
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import Label


class Iteration(NamedTuple):
    """One step of training, as a named tuple.

    Attributes
    ----------
    iteration : int
    loss : float
        The objective, with its penalties.
    seconds : float
        The time so far.
    active_features : int
        How many weights are not 0.
    dev_loss, dev_accuracy : float or None
        On the held-out data, if there is any.
    """

    iteration: int
    loss: float
    seconds: float
    active_features: int
    dev_loss: float | None = None
    dev_accuracy: float | None = None


@dataclass(frozen=True)
class Contents:
    labels: list[Label]
    vocabulary: Vocabulary
    features: Features
    weights: NDArray[np.float64]  # one for each feature
    chain: LinearChain
    layout: Layout
    options: dict[str, Any] = field(default_factory=dict)
    history: list[Iteration] = field(default_factory=list)
    bias: NDArray[np.float64] | None = None  # added to every token's score for each label
    edges: EdgeWeights | None = None  # if there is any edge feature

    def pruned(self) -> Self:
        """Without the features of weight 0, and the attributes that are left with none."""
        features, weights = _without_zeros(self.features, self.weights)
        is_used, edges = features.sizes() > 0, None
        if self.edges and self.edges.weights.any():
            of_edges, edge_weights = _without_zeros(self.edges.features, self.edges.weights)
            is_used |= of_edges.sizes() > 0
            edges = EdgeWeights(of_edges.among(is_used), edge_weights, len(self.labels))
        vocabulary = self.vocabulary
        if np.count_nonzero(is_used) < len(vocabulary):  # which may have grown during the fit
            vocabulary = vocabulary.copy(is_used)
        features = features.among(is_used)
        return replace(self, vocabulary=vocabulary, features=features, weights=weights, edges=edges)

    def names(self, attributes: Iterable[int] | None = None) -> list[str]:
        return self.vocabulary.names(attributes, self.layout.syntax.encoding)

    def strongest_features(self, count: int, label: Label | None) -> list[tuple[str, Label, float]]:
        """(attribute, label, weight) in falling order of size, for one label or for all."""
        found = self._strongest(self.features, self.weights, count, label)
        return [(name, self.labels[tag], weight) for name, tag, weight in found]

    def strongest_edge_features(
        self, count: int, label: Label | None
    ) -> list[tuple[str, Label, Label, float]]:
        """Likewise (attribute, from, to, weight). `label` is the one that they lead to."""
        edges, labels = self.edges, self.labels
        found = self._strongest(edges.features, edges.weights, count, label) if edges else []
        return [
            (name, labels[pair // len(labels)], labels[pair % len(labels)], weight)
            for name, pair, weight in found
        ]

    def _strongest(
        self, features: Features, weights: NDArray[np.float64], count: int, label: Label | None
    ) -> list[tuple[str, int, float]]:
        chosen = np.arange(len(weights))
        if label is not None:
            if label not in self.labels:
                raise ValueError(f"label must be one of {brief(self.labels)}, got {label!r}")
            chosen = np.flatnonzero(features.tags % len(self.labels) == self.labels.index(label))
        chosen = chosen[np.argsort(-abs(weights[chosen]), kind="stable")[:count]]
        names = self.names(features.attributes()[chosen])
        return list(
            zip(names, features.tags[chosen].tolist(), weights[chosen].tolist(), strict=True)
        )

    def check(self) -> Self:
        """Make sure of all that the compiled scorer relies on, for contents from a file."""
        require(self.chain.num_tags == len(self.labels), "the transitions do not match the labels")
        _check_features(self.features, self.weights, len(self.vocabulary))
        if self.edges:
            _check_features(self.edges.features, self.edges.weights, len(self.vocabulary))
        if (bias := self.bias) is not None:
            require(bias.shape == (len(self.labels),), "the bias does not match the labels")
            require(np.isfinite(bias).all(), "a bias is not finite")
        return self


def _without_zeros(
    features: Features, weights: NDArray[np.float64]
) -> tuple[Features, NDArray[np.float64]]:
    kept = weights != 0
    bounds = bounds_of(kept)[features.bounds]
    return Features(bounds, features.tags[kept], features.num_tags), weights[kept]


def _check_features(features: Features, weights: NDArray[np.float64], num_attributes: int) -> None:
    bounds, tags, num_tags = features
    require(len(bounds) == num_attributes + 1, "the features do not match the attributes")
    require(len(tags) == len(weights) == bounds[-1], "the weights do not match the features")
    require(bounds[0] == 0 and (bounds[1:] >= bounds[:-1]).all(), "feature bounds are out of order")
    require(int(tags.max(initial=0)) < num_tags, "a feature's label is out of range")
    rising = np.ones(len(tags) + 1, bool)
    rising[1:-1] = tags[1:] > tags[:-1]
    rising[bounds] = True
    require(rising.all(), "an attribute's features are out of order")
    require(np.isfinite(weights).all(), "a weight is not finite")


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def check_label_count(count: int) -> None:
    """Of another program's model."""
    require(count > 0, "the model has no labels; was it trained on no data?")
    require(count <= MAX_TAGS, f"a model may have {MAX_TAGS:,} labels, and this has {count:,}")
