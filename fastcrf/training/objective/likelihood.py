"""The summed loss of the training data and its gradient, over threads."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import threads
from fastcrf._native.chain.scheduler import Scheduler
from fastcrf._native.training.quasi_newton import WEIGHTS_PER_PIECE
from fastcrf.chain.arrays import ChainArrays, bounds_of
from fastcrf.chain.dispatch import run_side_by_side
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.edges import contexts_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.objective.shard import Shard, raise_if_forbidden
from fastcrf.training.vectors import Vector

Wanted = NDArray[np.bool_] | None  # for each weight of the transitions; None stands for all

# Multiply-adds of one evaluation that repay another thread, and weights that do in one pass.
WORK_PER_THREAD = 4_000_000
WEIGHTS_PER_THREAD = 16_384
# What a token costs besides its transitions and dense columns, in multiply-adds.
WORK_PER_TOKEN = 1024

FLOAT32_NOISE, FLOAT64_NOISE = 1e-7, 1e-15
# The kernels take the highest of a chain's scores off the others. On this grid, differences up to
# 32 are exact in float32. Off it, log Z has their rounding error, and the gold path does not.
FLOAT32_GRID = 2.0**-19


class Likelihood(ABC):
    """The objective without its penalties. It works in float32, twice as fast, until refined."""

    noise = FLOAT32_NOISE  # the error of a loss, relative to its size
    is_start = True  # the first call raises for a label that the constraints forbid

    @abstractmethod
    def __call__(self, weights: Vector, gradient: Vector, wanted: Wanted = None) -> float:
        """Fill `gradient` and return the loss, which is not finite if the scores overflow.

        If just some of the transitions are `wanted`, the others' gradient may be wrong.
        """

    def refine(self) -> bool:
        """Work in float64 from now on. Returns whether that is a change."""
        was_coarse, self.noise = self.noise != FLOAT64_NOISE, FLOAT64_NOISE
        return was_coarse


class ThreadedLikelihood(Likelihood):
    def __init__(self, data: Labelled, space: FeatureSpace, num_threads: int) -> None:
        self.space = space
        lengths, num_tags = data.examples.lengths, len(space.labels)
        sequences = np.flatnonzero(lengths)
        tokens, columns = data.examples.dense.shape
        work = tokens * (num_tags * (num_tags + columns) + WORK_PER_TOKEN)
        parts = max(min(num_threads, len(sequences), work // WORK_PER_THREAD), 1)
        # Runs of neighbours share rare attributes, which keeps each shard's weights few.
        starts = bounds_of(lengths[sequences])
        runs = np.split(sequences, starts.searchsorted(np.arange(1, parts) * tokens / parts))
        edges = space.edge_features
        contexts = contexts_of(data.examples, edges.sizes() > 0) if edges else None
        self.shards = threads.run_parts(
            lambda part: Shard(data, runs[part], space, contexts, online=False), parts
        )
        self.tag_pairs = np.argwhere(space.is_learnt.transitions).astype(np.uint16, order="C")
        self.ranges = split_weights(space.first_of_chain, parts)
        self.cuts = [
            shard.used_features.searchsorted(self.ranges).tolist() for shard in self.shards
        ]

    def __call__(self, weights: Vector, gradient: Vector, wanted: Wanted = None) -> float:
        space, shards = self.space, self.shards
        of_chain = weights[space.first_of_chain :]
        if not (abs(of_chain) < 1e300).all():  # or rounding them would overflow
            return math.inf
        if self.noise == FLOAT32_NOISE:
            of_chain = np.round(of_chain / FLOAT32_GRID) * FLOAT32_GRID
        chain = LinearChain(*space.chain_arrays(of_chain), constraints=space.constraints)._prepared
        chain_gradient = ChainArrays.zeros(len(space.labels))
        tag_pairs = self.tag_pairs if wanted is None else self.tag_pairs.compress(wanted, axis=0)
        schedulers = [Scheduler(chain) for _ in shards]

        def evaluate(part: int, counts: Any) -> None:
            shards[part].kernel.evaluate(schedulers[part], weights, tag_pairs, *counts)

        def gather(part: int) -> None:
            gradient[self.ranges[part] : self.ranges[part + 1]] = 0
            for shard, cuts in zip(shards, self.cuts, strict=True):
                shard.kernel.add_gradient(gradient, cuts[part], cuts[part + 1])

        failures = run_side_by_side(schedulers, evaluate, chain_gradient)
        if self.is_start:  # later, only a wild trial step can rule a path out
            self.is_start = False
            raise_if_forbidden(zip(shards, failures, strict=True), space)
        space.put_chain(gradient, chain_gradient)
        threads.run_parts(gather, len(self.ranges) - 1)
        return sum(float((shard.losses * shard.sample_weights).sum()) for shard in shards)

    def refine(self) -> bool:
        if was_coarse := super().refine():
            for shard in self.shards:
                shard.kernel.use_precision(np.float64)
        return was_coarse


def split_weights(size: int, num_threads: int) -> list[int]:
    """The bounds of each thread's range. Inner ones fall between the optimiser's pieces."""
    parts, piece = max(min(num_threads, size // WEIGHTS_PER_THREAD), 1), WEIGHTS_PER_PIECE
    return [size * part // parts // piece * piece for part in range(parts)] + [size]
