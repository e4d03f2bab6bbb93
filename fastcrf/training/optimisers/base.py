"""What every optimiser takes and gives."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf._warnings import ConvergenceWarning, warn
from fastcrf.training.data import TrainingData
from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace


class Problem(NamedTuple):
    space: FeatureSpace
    initial: NDArray[np.float64]  # weights; an optimiser may reuse their memory
    counts: Counts  # too large to keep
    tokens: int
    vocabulary: Vocabulary
    options: Mapping[str, Any]


class Step(NamedTuple):
    """The state after an iteration. `weights` holds until there is a next step, if ever."""

    weights: NDArray[np.float64]
    loss: float
    active_features: int
    details: dict[str, float]  # for the log


class Optimiser(Protocol):
    """Made from a `Problem`. Its methods come in this order."""

    is_noisy: bool = False
    """Whether the loss rises and falls, so that the fit should keep the step with the lowest."""

    def compile(self, data: TrainingData, num_threads: int) -> None:
        """Keep just what is needed of the data."""

    def steps(self) -> Iterator[Step]:
        """The start, then each iteration, until the stopping rule holds."""

    def judge(self, weights: NDArray[np.float64], logged_loss: float) -> None:
        """Warn if the weights that the fit keeps show that it failed."""
        return


def warn_unconverged(loss: float, why: str) -> None:
    warn(f"training stopped at loss {loss:.6g} without converging, {why}", ConvergenceWarning)
