"""What the algorithms share that update the weights after each sequence. An iteration is a pass."""

import math

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.training.online import Learner, OnlineWeights
from fastcrf.chain.constraints import Constraints
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.objective.forbidden import raise_if_forbidden
from fastcrf.training.objective.shard import Shard
from fastcrf.training.optimisers.base import Problem, Step


class Online:
    """Weight i of the space is ``values[slots[i]]``, and `order` has the sequences as they came."""

    def __init__(self, problem: Problem, data: Labelled) -> None:
        space = problem.space
        self.space, self.options = space, problem.options
        self.rng = np.random.default_rng(self.options["random_state"])
        sequences = np.flatnonzero(data.examples.lengths)
        self.shard = shard = Shard(data, sequences, space.features, lambda cells: range(len(cells)))
        self.order = shard.sequences.argsort().astype(np.int64)

        K = len(space.labels)
        allowed = space.constraints or Constraints(np.ones((K, K), bool))
        unused = np.delete(np.arange(space.blocks.states.stop), shard.features)
        self.weights = weights = OnlineWeights(
            shard.kernel, len(unused), allowed.transitions, allowed.start, allowed.end
        )
        self.slots = np.empty(space.size, np.intp)
        self.slots[shard.features] = shard.slots
        self.slots[unused] = weights.first_other + np.arange(len(unused))
        transitions = weights.first_transition + np.arange(K * K).reshape(K, K)
        ends = [first + np.arange(K) for first in (weights.first_start, weights.first_end)]
        space.put_chain(self.slots, [transitions, *ends])

        self.values = np.asarray(weights.values)
        self.values[self.slots], np.asarray(weights.is_feature)[self.slots] = problem.start, 1

    def run(self, learner: Learner, order: NDArray[np.int64], *, learn: bool) -> float:
        """The summed loss of one pass, which is infinite if the scores overflow."""
        loss, failures = learner.run(order, learn)
        if not learn:
            raise_if_forbidden([(self.shard, failures)], self.space)
        return np.inf if failures else loss

    def report(self, values: NDArray[np.float64], loss: float) -> Step:
        weights = values[self.slots]
        square = square_of(weights)
        if not math.isfinite(loss + square):
            raise ValueError(
                "training overflowed: standardise the values, or choose options that take smaller "
                "steps"
            )
        loss += self.options.get("c2", 0) * square
        details = {"feature_norm": math.sqrt(square)}
        return Step(weights, loss, int(np.count_nonzero(weights)), details)


def square_of(weights: NDArray[np.float64]) -> float:
    """Not by BLAS, whose sum depends on its number of threads."""
    return float(np.einsum("i,i->", weights, weights))
