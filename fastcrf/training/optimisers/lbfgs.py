"""L-BFGS (Nocedal 1980), and OWL-QN when there is an L1 term (Andrew and Gao 2007).

They minimise ``likelihood(w) + c1 |w|_1 + c2 |w|^2``. The penalties are worked out in the passes
that move the weights, which spares a pass over them.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastcrf._native import isa, threads
from fastcrf._native.training.quasi_newton import LbfgsPasses, OwlQnPasses
from fastcrf.training.data import TrainingData
from fastcrf.training.objective.likelihood import Likelihood, split_weights
from fastcrf.training.optimisers.base import Optimiser, Problem, Step, warn_unconverged
from fastcrf.training.optimisers.curvature import Curvature
from fastcrf.training.optimisers.line_search import Trial, search
from fastcrf.training.optimisers.preconditioner import Preconditioner, choose_preconditioner
from fastcrf.training.optimisers.stopping import StoppingRule

# The least history that gets across the plateaus of ill-scaled columns.
ILL_SCALED_MEMORIES = 40
# A failed line search earns a warning only if |scaled gradient|^2 is over this share of the loss.
STEEP = 1e-10


class Lbfgs(Optimiser):
    def __init__(self, problem: Problem, data: TrainingData) -> None:
        self.problem = problem
        self.preconditioner = choose_preconditioner(problem, data)
        self.likelihood = data.compile(problem.space, problem.num_threads)

    def steps(self) -> Iterator[Step]:
        rule = StoppingRule(self.problem.options, self.problem.magnitudes.ill_scaled)
        state = _QuasiNewton(self.problem, self.likelihood, self.preconditioner)
        if not math.isfinite(state.loss + state.scaled_gradient_norm):
            raise ValueError("the loss at the start is not finite: values or weights are too large")
        yield state.report()
        while not rule.is_flat(state.gradient_norm, state.weight_norm) and state.iterate():
            yield state.report()
            if rule.holds_after(state.gain, state.loss):
                return


class _QuasiNewton:
    """A point in the preconditioner's coordinates, and the way on from it."""

    def __init__(
        self, problem: Problem, likelihood: Likelihood, preconditioner: Preconditioner
    ) -> None:
        self.likelihood, self.preconditioner = likelihood, preconditioner
        self.options, size = problem.options, problem.space.size
        self.c1, self.c2 = self.options["c1"], self.options["c2"]
        self.ranges = split_weights(size, problem.num_threads)
        self.point, self.gradient = problem.initial, np.zeros(size)
        preconditioner.to_coordinates(self.point)
        self.trial_point, self.trial_gradient = np.zeros(size), np.zeros(size)

        least = ILL_SCALED_MEMORIES if problem.magnitudes.ill_scaled else 0
        memories = max(self.options["num_memories"], least)
        self.curvature = Curvature(memories)
        passes = OwlQnPasses if self.c1 else LbfgsPasses
        self.passes = passes(isa.kernels, self.c1, self.c2, preconditioner.scale, memories)
        # Under L1, weights stop at 0, so a step is not along a line and has no slope to test.
        self.line_search = "Armijo" if self.c1 else self.options["linesearch"]
        self.step, self.trials, self.slope = 0.0, 0, 0.0
        self.restart()

    def report(self) -> Step:
        details = {
            "feature_norm": self.weight_norm,
            "error_norm": self.gradient_norm,
            "linesearch_trials": self.trials,
            "linesearch_step": self.step,
        }
        weights = self.preconditioner.to_weights(self.point)
        active = self.active if weights is self.point else int(np.count_nonzero(weights))
        return Step(weights, self.loss, active, details)

    def iterate(self) -> bool:
        """Take one step, or return False if no step lowers the loss."""
        while self.scaled_gradient_norm > 0:
            has_history = bool(self.curvature.pairs)
            (self.slope,) = self.in_parts(self.passes.set_direction, self.curvature.coefficients())
            step = 1.0 if has_history else 1 / self.scaled_gradient_norm
            is_measurable = -self.slope * step > self.likelihood.noise * (self.loss + 1)
            descends = self.slope < 0  # which NaN does not
            if is_measurable:
                origin = Trial(0, self.loss, self.slope, 0)
                found, self.trials = search(
                    self.attempt, origin, step, self.line_search, self.options["max_linesearch"]
                )
                if found:
                    self.step, self.gain = found.step, self.loss - found.loss
                    self.accept(found)
                    return True
            if self.likelihood.refine():
                self.restart()
            elif has_history and (is_measurable or not descends):
                self.curvature.pairs.clear()  # it may have misled, so try straight downhill
            else:
                is_steep = self.scaled_gradient_norm**2 > STEEP * (self.loss + 1)
                if is_measurable and is_steep:
                    why = f"as the line search found no lower loss in {self.trials} trials"
                    warn_unconverged(self.loss, f"{why}. Raise max_linesearch or c2")
                break
        return False

    def restart(self) -> None:
        """Evaluate the current point afresh."""
        self.passes.forget_direction()  # which may have overflowed
        trial = self.attempt(0)
        self.gradient[:] = self.trial_gradient
        self.accept(trial)
        # The two are equal. Swap back, or trials would overwrite the weights that were reported.
        self.point, self.trial_point = self.trial_point, self.point

    def attempt(self, step: float) -> Trial:
        point, gradient = self.trial_point, self.trial_gradient
        square, active, absolute, change = self.in_parts(self.passes.move, self.point, point, step)
        self.trial_norm, self.trial_active = math.sqrt(square), int(active)
        loss = self.likelihood(self.preconditioner.to_weights(point), gradient)
        self.preconditioner.to_coordinates(gradient)
        (slope,) = self.in_parts(self.passes.add_l2_gradient, point, gradient)
        promised = change if self.c1 else step * self.slope
        return Trial(step, loss + self.c1 * absolute + self.c2 * square, slope, promised)

    def accept(self, trial: Trial) -> None:
        """Move to the last trial, and learn the curvature along the way there."""
        vectors = self.point, self.gradient, self.trial_point, self.trial_gradient
        pair = self.curvature.make_room()
        plain, scaled, *products = self.in_parts(
            self.passes.remember, *vectors, pair, self.curvature.written
        )
        self.curvature.add(pair, products)
        self.trial_point, self.trial_gradient, self.point, self.gradient = vectors
        self.loss, self.weight_norm, self.active = trial.loss, self.trial_norm, self.trial_active
        self.gradient_norm, self.scaled_gradient_norm = math.sqrt(plain), math.sqrt(scaled)

    def in_parts(self, method: Callable[..., Any], *arguments: Any) -> list[float]:
        """Make a pass over all the weights, and add up what its parts return."""
        ranges = self.ranges
        parts = threads.run_parts(
            lambda part: method(ranges[part], ranges[part + 1], *arguments), len(ranges) - 1
        )
        return [sum(values) for values in zip(*parts, strict=True)]
