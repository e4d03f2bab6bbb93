"""What the algorithms share that update the weights after each sequence. An iteration is a pass."""

import math

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.training.online import Learner, OnlineWeights
from fastcrf.chain.constraints import Constraints
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.data import LocalData, TrainingData
from fastcrf.training.objective.shard import Shard, raise_if_forbidden
from fastcrf.training.optimisers.base import Optimiser, Problem, Step
from fastcrf.training.vectors import dot


class Online(Optimiser):
    """Weight i of the space is ``values[slots[i]]``, and `order` has the sequences as they came."""

    def __init__(self, problem: Problem) -> None:
        self.space, self.options, self.initial = problem.space, problem.options, problem.initial
        self.rng = np.random.default_rng(self.options["random_state"])

    def compile(self, data: TrainingData, num_threads: int) -> None:
        assert isinstance(data, LocalData)  # Dask refuses these algorithms before it reads
        space, labelled = self.space, data.labelled
        self.check(labelled, self.options["algorithm"])
        sequences = np.flatnonzero(labelled.examples.lengths)
        self.shard = shard = Shard(labelled, sequences, space, online=True)
        self.order = shard.sequences.argsort().astype(np.int64)

        K = len(space.labels)
        allowed = space.constraints or Constraints(np.ones((K, K), bool))
        unused = np.delete(np.arange(space.sections.states.stop), shard.used_features)
        self.weights = weights = OnlineWeights(
            shard.kernel, len(unused), allowed.transitions, allowed.start, allowed.end
        )
        self.slots = np.empty(space.size, np.intp)
        self.slots[shard.used_features] = shard.slots
        self.slots[unused] = weights.first_other + np.arange(len(unused))
        transitions = weights.first_transition + np.arange(K * K).reshape(K, K)
        ends = [first + np.arange(K) for first in (weights.first_start, weights.first_end)]
        space.put_chain(self.slots, [transitions, *ends])

        self.values = np.asarray(weights.values)
        self.values[self.slots], np.asarray(weights.is_feature)[self.slots] = self.initial, 1

    def check(self, data: Labelled, algorithm: str) -> None:
        """Raise if the algorithm cannot learn from such data."""

    def run(self, learner: Learner, order: NDArray[np.int64], *, learn: bool) -> float:
        """The summed loss of one pass, which is infinite if the scores overflow."""
        loss, failures = learner.run(order, learn)
        if not learn:
            raise_if_forbidden([(self.shard, failures)], self.space)
        return np.inf if failures else loss

    def report(self, values: NDArray[np.float64], loss: float) -> Step:
        weights = values[self.slots]
        square = dot(weights, weights)
        if not math.isfinite(loss + square):
            raise ValueError(
                "training overflowed: standardise the values, or choose options that take smaller "
                "steps"
            )
        loss += self.options.get("c2", 0) * square
        details = {"feature_norm": math.sqrt(square)}
        return Step(weights, loss, int(np.count_nonzero(weights)), details)
