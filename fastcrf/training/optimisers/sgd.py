"""l2sgd, and the choice of its learning rate. _native/training/sgd.pyx has its rule."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.training.sgd import GradientDescent
from fastcrf.training.optimisers.base import Problem, Step, warn_unconverged
from fastcrf.training.optimisers.online import Online
from fastcrf.training.vectors import dot

# Losses within this share of each other, or within one nat, may differ by the order of visits.
NOISE = 0.01
# Attributes of ordinary size learn little at a lower rate, and calibrate to 0.001 or more.
SLOW_RATE = 1e-5
LARGE_VALUE = 10
# Halvings enough for the largest values and sample weights that are accepted.
EXTRA_TRIALS = 250


class StochasticDescent(Online):
    is_noisy = True  # the loss of a pass is summed while the weights change

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        has_features = problem.space.features.sizes() > 0
        self.has_large_values = (problem.counts.typical_values()[has_features] > LARGE_VALUE).any()

    def steps(self) -> Iterator[Step]:
        options, period = self.options, self.options["period"]
        self.penalty = 2 * options["c2"] / len(self.order)
        start = self._measure()
        self.first_loss = start.loss
        yield start
        sample = self.rng.permutation(self.order)[: options["calibration_samples"]]
        self.rate = self._calibrate(sample)
        learner, losses = GradientDescent(self.weights, self.rate, self.penalty), []
        for _ in range(options["max_iterations"]):
            loss = self.run(learner, self.rng.permutation(self.order), learn=True)
            yield (step := self.report(self.values, loss))
            losses.append(step.loss)
            gain = losses[-1 - period] - step.loss if 0 < period < len(losses) else math.inf
            if gain < options["delta"] * step.loss:
                return

    def judge(self, weights: NDArray[np.float64], logged_loss: float) -> None:
        """A pass's loss may hide where it ended, so the weights are measured again."""
        self.values[self.slots] = weights
        reached, first, rate = max(logged_loss, self._measure().loss), self.first_loss, self.rate
        is_slow = rate < SLOW_RATE <= self.options["calibration_eta"]
        if _is_clearly_below(first, reached):
            why = f"above the {first:.6g} that it started from, as l2sgd's steps were too large"
            warn_unconverged(reached, f"{why}. Standardise the values, or use lbfgs")
        elif is_slow and self.has_large_values:
            why = f"as large values held l2sgd to a rate of {rate:.2g}, too slow for the others"
            warn_unconverged(reached, f"{why}. Standardise them, or use lbfgs")

    def _measure(self) -> Step:
        loss = self.run(GradientDescent(self.weights, 1, self.penalty), self.order, learn=False)
        return self.report(self.values, loss)

    def _calibrate(self, sample: NDArray[np.int64]) -> float:
        """The first learning rate that gives the lowest loss in a pass over the sample.

        Rates rise from calibration_eta while they do better than not learning, and then fall. If
        the trials run out while each lower rate is still clearly better, they go on falling.
        """
        options, start = self.options, self.values.copy()

        def attempt(rate: float, *, learn: bool = True) -> float:
            loss = self.run(GradientDescent(self.weights, rate, self.penalty), sample, learn=learn)
            loss += self.penalty / 2 * len(sample) * dot(self.values, self.values)
            self.values[:] = start
            return loss if math.isfinite(loss) else math.inf

        first, factor = options["calibration_eta"], options["calibration_rate"]
        rate, rising, successes, baseline = first, True, 0, attempt(first, learn=False)
        losses: dict[float, float] = {}
        for _ in range(options["calibration_max_trials"] - 1):
            losses[rate] = attempt(rate)
            improves = losses[rate] < baseline
            successes += improves
            enough = successes == options["calibration_candidates"]
            if rising and (enough or not improves):
                rate, rising, successes = first, False, 0
            elif enough:
                break
            rate = rate * factor if rising else rate / factor

        def is_still_too_high() -> bool:
            lowest, above = (losses[each] for each in sorted(losses)[:2])
            return lowest == math.inf or _is_clearly_below(lowest, above)

        for _ in range(EXTRA_TRIALS):
            if len(losses) < 2 or not is_still_too_high():
                break
            rate = min(losses) / factor
            losses[rate] = attempt(rate)
        return min(losses, key=losses.__getitem__, default=float(first))


def _is_clearly_below(loss: float, other: float) -> bool:
    return loss * (1 + NOISE) + 1 < other
