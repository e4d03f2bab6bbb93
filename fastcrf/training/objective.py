"""The summed loss of the training data and its gradient, over threads."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, threads
from fastcrf.encoding.examples import bounds_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.forbidden import raise_if_forbidden
from fastcrf.training.shard import Failure, Shard
from fastcrf.training.space import Space

# Multiply-adds of one evaluation that repay another thread, and weights that do in one pass.
WORK_PER_THREAD = 4_000_000
WEIGHTS_PER_THREAD = 16_384

FLOAT32_NOISE, FLOAT64_NOISE = 1e-7, 1e-15


class Objective(Protocol):
    """What the optimiser minimises, before regularisation."""

    noise: float
    """The error of a loss, relative to its size."""

    def __call__(self, weights: NDArray[np.float64], gradient: NDArray[np.float64]) -> float:
        """Fill `gradient` and return the loss, which is not finite if the scores overflow."""

    def refine(self) -> bool:
        """Lower the noise from now on, if that is possible."""


class Likelihood:
    """Works in float32, which is twice as fast, until the optimiser asks for more."""

    def __init__(self, data: Labelled, space: Space, num_threads: int) -> None:
        self.space, self.noise, self.checked = space, FLOAT32_NOISE, False
        lengths, num_tags = data.examples.lengths, space.features.num_tags
        sequences = np.flatnonzero(lengths)
        tokens, columns = data.examples.dense.shape
        work = tokens * (num_tags * (num_tags + columns) + 1024)
        parts = max(min(num_threads, len(sequences), work // WORK_PER_THREAD), 1)
        # Runs of neighbours share rare attributes, which keeps each shard's table small.
        starts = bounds_of(lengths[sequences])
        runs = np.split(sequences, starts.searchsorted(np.arange(1, parts) * tokens / parts))
        self.shards = threads.run_parts(lambda part: Shard(data, runs[part], space.features), parts)
        self.ranges = split_weights(space.num_states, parts)
        self.cuts = [shard.features.searchsorted(self.ranges).tolist() for shard in self.shards]

    def __call__(self, weights: NDArray[np.float64], gradient: NDArray[np.float64]) -> float:
        space, shards = self.space, self.shards
        if not np.isfinite(weights[space.num_states :]).all():
            return math.inf
        parameters, num_tags = space.chain(weights)._parameters, space.features.num_tags
        failures: list[tuple[Shard, Failure]] = []

        def evaluate(part: int) -> NDArray[np.float64]:
            shard, counts = shards[part], np.zeros((num_tags + 2, num_tags))
            failed = shard.kernel.evaluate(parameters, weights, counts, threads.gets_signals())
            failures.extend([(shard, failure) for failure in failed])
            return counts.reshape(-1)[space.cells]

        def gather(part: int) -> None:
            gradient[self.ranges[part] : self.ranges[part + 1]] = 0
            for shard, cuts in zip(shards, self.cuts, strict=True):
                shard.kernel.add_gradient(gradient, cuts[part], cuts[part + 1])

        gradient[space.num_states :] = sum(threads.run_parts(evaluate, len(shards), self.cancel))
        if not self.checked:  # later, only a wild trial step can rule a path out
            self.checked = True
            raise_if_forbidden(failures, space)
        threads.run_parts(gather, len(self.ranges) - 1)
        return sum(float((shard.losses * shard.weights).sum()) for shard in shards)

    def refine(self) -> bool:
        if self.noise == FLOAT64_NOISE:
            return False
        for shard in self.shards:
            shard.use_precision(np.float64)
        self.noise = FLOAT64_NOISE
        return True

    def cancel(self) -> None:
        for shard in self.shards:
            shard.kernel.cancel()


def split_weights(size: int, num_threads: int) -> list[int]:
    """The bounds of each thread's range. Inner ones fall between the optimiser's pieces."""
    parts = max(min(num_threads, size // WEIGHTS_PER_THREAD), 1)
    piece = engine.WEIGHTS_PER_PIECE
    return [size * part // parts // piece * piece for part in range(parts)] + [size]
