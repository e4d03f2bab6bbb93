"""Everything that a model is made of."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.errors import brief
from fastcrf.encoding.examples import Features
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import Label


class Iteration(NamedTuple):
    """One step of training. `loss` is the regularised objective, and `seconds` the time so far."""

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

    def pruned(self) -> Self:
        """Without the features of weight 0, and the attributes that are left with none."""
        kept = self.weights != 0
        sizes = np.diff(bounds_of(kept)[self.features.bounds])
        vocabulary = self.vocabulary
        if np.count_nonzero(sizes) < len(vocabulary):  # which may have grown during the fit
            vocabulary = vocabulary.copy(sizes > 0)
        features = Features(bounds_of(sizes[sizes > 0]), self.features.tags[kept], len(self.labels))
        return replace(self, vocabulary=vocabulary, features=features, weights=self.weights[kept])

    def strongest_features(self, count: int, label: Label | None) -> list[tuple[str, Label, float]]:
        """(attribute, label, weight) in falling order of size, for one label or for all."""
        features, weights = self.features, self.weights
        chosen = np.arange(len(weights))
        if label is not None:
            if label not in self.labels:
                raise ValueError(f"label must be one of {brief(self.labels)}, got {label!r}")
            chosen = np.flatnonzero(features.tags == self.labels.index(label))
        chosen = chosen[np.argsort(-abs(weights[chosen]), kind="stable")[:count]]
        names = self.vocabulary.names(features.attributes()[chosen])
        labels = [self.labels[tag] for tag in features.tags[chosen]]
        return list(zip(names, labels, weights[chosen].tolist(), strict=True))

    def check(self) -> Self:
        """Make sure of all that the compiled scorer relies on, for contents from a file."""
        bounds, tags, _ = self.features
        require(self.chain.num_tags == len(self.labels), "the transitions do not match the labels")
        require(len(bounds) == len(self.vocabulary) + 1, "the features do not match the attributes")
        require(
            len(tags) == len(self.weights) == bounds[-1], "the weights do not match the features"
        )
        require(
            bounds[0] == 0 and (bounds[1:] >= bounds[:-1]).all(), "feature bounds are out of order"
        )
        require((tags < len(self.labels)).all(), "a feature's label is out of range")
        rising = np.ones(len(tags) + 1, bool)
        rising[1:-1] = tags[1:] > tags[:-1]
        rising[bounds] = True
        require(rising.all(), "an attribute's features are out of order")
        require(np.isfinite(self.weights).all(), "a weight is not finite")
        if (bias := self.bias) is not None:
            require(bias.shape == (len(self.labels),), "the bias does not match the labels")
            require(np.isfinite(bias).all(), "a bias is not finite")
        return self


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
