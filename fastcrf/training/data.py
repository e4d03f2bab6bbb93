"""What a fit asks of its data, and the data of a fit on this machine."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastcrf.encoding.coverage import Coverage
from fastcrf.encoding.labelled import Encoding, Labelled, read_labelled
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.targets import UNKNOWN, HeldOutIndex, TargetReader
from fastcrf.training.features.counts import Counts, count
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.objective.likelihood import Likelihood, ThreadedLikelihood
from fastcrf.training.sampling import Spread, sample_of
from fastcrf.training.settings import Settings

T = TypeVar("T")


class TrainingData(Protocol):
    """Encoded sequences, in one part here or in many on a cluster. Methods come in this order."""

    sequences: int
    tokens: int

    def survey(self, function: Callable[[Labelled], T]) -> list[T]:
        """What a function makes of each part's labels and lengths."""

    def count(self, min_freq: float) -> tuple[Encoding, Counts]:
        """The attributes, which need not include those that are too rare for any feature."""

    def compile(self, space: FeatureSpace, num_threads: int) -> Likelihood:
        """The result needs this object no more."""

    def sample(self, chance: float, spread: Spread) -> Labelled:
        """What `sample_of` gives, which is the same however the data is divided."""


class LocalData:
    """`TrainingData` in this process."""

    def __init__(self, labelled: Labelled, encoding: Encoding) -> None:
        self.labelled, self.encoding = labelled, encoding
        self.sequences, self.tokens = len(labelled.sample_weights), len(labelled.targets.tags)

    def survey(self, function: Callable[[Labelled], T]) -> list[T]:
        return [function(self.labelled)]

    def count(self, min_freq: float) -> tuple[Encoding, Counts]:
        if (self.labelled.targets.tags == UNKNOWN).all():
            raise ValueError("there is no training data: X and y hold no labelled token")
        vocabulary, labels, layout = self.encoding
        return self.encoding, count(self.labelled, vocabulary, layout, len(labels))

    def compile(self, space: FeatureSpace, num_threads: int) -> Likelihood:
        return ThreadedLikelihood(self.labelled, space, num_threads)

    def sample(self, chance: float, spread: Spread) -> Labelled:
        return sample_of(self.labelled, np.arange(self.sequences), chance, spread)


def read_training(
    X: Any, y: Any, encoding: Encoding, sample_weight: ArrayLike | None = None
) -> LocalData:
    """The encoding grows with what is read."""
    tokens = Reader(encoding.vocabulary, encoding.layout, learn=True)
    labelled = read_labelled(X, y, tokens, TargetReader(encoding.labels), sample_weight)
    tokens.warn_of_idle_knowledge()
    return LocalData(labelled, encoding)


def read_held_out(X_dev: Any, y_dev: Any, encoding: Encoding) -> Labelled:
    tokens = Reader(encoding.vocabulary, encoding.layout, learn=False, name="X_dev")
    labels = TargetReader(HeldOutIndex(encoding.labels, closed=True), "y_dev")
    held_out = read_labelled(X_dev, y_dev, tokens, labels)
    (coverage := Coverage()).add(held_out.examples)
    coverage.warn_if_blind("X_dev")
    return held_out


def held_out_reader(
    X_dev: Any, y_dev: Any, settings: Settings
) -> Callable[[Encoding], Labelled] | None:
    """For `fit`, from the arguments of `train`."""
    if (X_dev is None) != (y_dev is None):
        raise ValueError("pass both X_dev and y_dev, or neither")
    if X_dev is None and "early_stopping" in settings.options:
        raise ValueError("early_stopping needs X_dev and y_dev")
    return None if X_dev is None else partial(read_held_out, X_dev, y_dev)
