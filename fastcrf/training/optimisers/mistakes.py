"""ap, pa and arow. _native/training/mistakes.pyx has their rules."""

import math
from collections.abc import Iterator

import numpy as np

from fastcrf._native.training import mistakes
from fastcrf.encoding.errors import Place, error_at
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.optimisers.base import Step
from fastcrf.training.optimisers.online import Online


class MistakeDriven(Online):
    def check(self, data: Labelled, algorithm: str) -> None:
        examples, targets, weights = data
        if len(partial := np.flatnonzero(targets.tags < 0)):
            error = ValueError(f"{algorithm} needs every label; lbfgs and l2sgd take partial ones")
            raise error_at(error, Place("y", *locate(examples.lengths, partial[0])))
        if algorithm != "ap" and not np.isin(weights, (0, 1)).all():
            raise ValueError(
                f"{algorithm} sizes its own steps, so a sample_weight must be 0 or 1; "
                "lbfgs, l2sgd and ap take any"
            )

    def steps(self) -> Iterator[Step]:
        options, values, learner = self.options, self.values, self._learner()
        algorithm, memory = options["algorithm"], np.asarray(learner.memory)
        averages = options.get("averaging", algorithm == "ap")
        yield self.report(values, self.run(learner, self.order, learn=False))
        for _ in range(options["max_iterations"]):
            loss = self.run(learner, self.rng.permutation(self.order), learn=True)
            yield self.report(values - memory / (learner.visits + 1) if averages else values, loss)
            mean = loss / len(self.order)
            if mean < options["epsilon"] or (algorithm == "arow" and mean == options["epsilon"]):
                return

    def _learner(self) -> mistakes.MistakeLearner:
        options = self.options
        if options["algorithm"] == "ap":
            return mistakes.Perceptron(self.weights)
        if options["algorithm"] == "arow":
            return mistakes.Arow(self.weights, options["variance"], options["gamma"])
        cap = options["c"] if options["pa_type"] == 1 else math.inf
        slack = 1 / (2 * options["c"]) if options["pa_type"] == 2 else 0
        return mistakes.PassiveAggressive(self.weights, cap, slack, options["error_sensitive"])
