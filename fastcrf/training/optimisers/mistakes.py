"""ap, pa and arow. _native/training/mistakes.pyx has their rules."""

import math
from collections.abc import Iterator

import numpy as np

from fastcrf._native.training import mistakes
from fastcrf.encoding.errors import Place, error_at
from fastcrf.encoding.examples import locate
from fastcrf.training.data import LocalData, TrainingData
from fastcrf.training.optimisers.base import Optimiser, Problem, Step
from fastcrf.training.optimisers.online import Online


class MistakeDriven(Online, Optimiser):
    def __init__(self, problem: Problem, data: TrainingData) -> None:
        assert isinstance(data, LocalData)
        self.name, (examples, targets, weights) = problem.options["algorithm"], data.labelled
        if len(partial := np.flatnonzero(targets.tags < 0)):
            error = ValueError(f"{self.name} needs every label; lbfgs and l2sgd take partial ones")
            raise error_at(error, Place("y", *locate(examples.lengths, partial[0])))
        if self.name != "ap" and not np.isin(weights, (0, 1)).all():
            raise ValueError(
                f"{self.name} sizes its own steps, so a sample_weight must be 0 or 1; "
                "lbfgs, l2sgd and ap take any"
            )
        super().__init__(problem, data.labelled)

    def steps(self) -> Iterator[Step]:
        options, values, learner = self.options, self.values, self._learner()
        averages, memory = options.get("averaging", self.name == "ap"), np.asarray(learner.memory)
        yield self.report(values, self.run(learner, self.order, learn=False))
        for _ in range(options["max_iterations"]):
            loss = self.run(learner, self.rng.permutation(self.order), learn=True)
            yield self.report(values - memory / (learner.visits + 1) if averages else values, loss)
            mean = loss / len(self.order)
            if mean < options["epsilon"] or (self.name == "arow" and mean == options["epsilon"]):
                return

    def _learner(self) -> mistakes.MistakeLearner:
        options = self.options
        if self.name == "ap":
            return mistakes.Perceptron(self.weights)
        if self.name == "arow":
            return mistakes.Arow(self.weights, options["variance"], options["gamma"])
        cap = options["c"] if options["pa_type"] == 1 else math.inf
        slack = 1 / (2 * options["c"]) if options["pa_type"] == 2 else 0
        return mistakes.PassiveAggressive(self.weights, cap, slack, options["error_sensitive"])
