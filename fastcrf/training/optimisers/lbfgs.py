"""L-BFGS (Nocedal 1980), and OWL-QN when there is an L1 term (Andrew and Gao 2007).

They minimise ``likelihood(w) + c1 |w|_1 + c2 |w|^2``. The penalties are worked out in the passes
that move the weights, which spares a pass over them. Most of the speed is due to `Preconditioner`.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa, threads
from fastcrf._native.training.quasi_newton import LbfgsPasses, OwlQnPasses
from fastcrf._warnings import ConvergenceWarning, warn
from fastcrf.encoding.errors import brief
from fastcrf.training.data import TrainingData
from fastcrf.training.features.guess import guess_weights
from fastcrf.training.features.magnitudes import magnitudes_of, occurrences
from fastcrf.training.objective.likelihood import split_weights
from fastcrf.training.optimisers.base import Optimiser, Problem, Step, warn_unconverged
from fastcrf.training.optimisers.curvature import Curvature
from fastcrf.training.optimisers.line_search import Trial, search
from fastcrf.training.optimisers.screening import Screen
from fastcrf.training.optimisers.stopping import MOST_PLATEAUS, StoppingRule
from fastcrf.training.preconditioner import Preconditioner
from fastcrf.training.preconditioner.edge_columns import WIDEST_RANGE
from fastcrf.training.preconditioner.near_copies import TOO_NARROW, step_along_narrow_valleys
from fastcrf.training.vectors import dot

# A fit that can get no further warns if it seems to be this share of the loss from the optimum.
FAR = 1e-3
# The preconditioner is measured again whenever the iterations have doubled, within these gaps,
LEAST_GAP, MOST_GAP = 2, 48
# and with caution after a line search of so many trials, which may have hit an outlier's wall.
TROUBLED_SEARCH = 3
# A bundle with a smaller pivot has a valley that is too narrow to follow in float32.
FLOAT32_PIVOT = 1e-7


class Lbfgs(Optimiser):
    def __init__(self, problem: Problem) -> None:
        self.space, self.vocabulary = problem.space, problem.vocabulary
        self.point, self.options, counts = problem.initial, problem.options, problem.counts
        self.c1, self.c2 = self.options["c1"], self.options["c2"]
        self.rule = StoppingRule(self.options)
        self.screen = Screen(self.space.sections.transitions, self.c1)
        # Under L1, weights stop at 0, so a step is not along a line and has no slope to test.
        self.line_search = "Armijo" if self.c1 else self.options["linesearch"]

        magnitudes = magnitudes_of(counts, self.space, problem.tokens)
        observed = occurrences(counts, self.space, magnitudes)
        self.preconditioner = Preconditioner(problem, magnitudes, observed)
        self.scale, self.guess = self.preconditioner.scale, None
        if not self.point.any():
            self.guess = guess_weights(counts, self.space, magnitudes, observed, self.c2)

    def compile(self, data: TrainingData, num_threads: int) -> None:
        self.ranges = split_weights(self.space.size, num_threads)
        self.likelihood = data.compile(self.space, num_threads)
        self.preconditioner.take_sample(data)

    def steps(self) -> Iterator[Step]:
        self.start()
        yield (last := self.report())
        while not self.rule.is_at_limit() and (self.try_guess() or self.iterate()):
            yield (last := self.report())
        if not math.isclose(self.loss, last.loss, rel_tol=1e-5):  # float64 has put it right since
            yield self.report()

    def judge(self, weights: NDArray[np.float64], logged_loss: float) -> None:
        """Warn of columns that are nearly copies, if their difference would lower the loss."""
        # Early stopping keeps a copy of the weights, and the gradient here may not be theirs.
        if weights is not self.point or self.preconditioner.smallest_pivot() > TOO_NARROW**2:
            return
        gradient = self.gradient + self.c1 * np.sign(self.point)
        step, attributes = step_along_narrow_valleys(self.preconditioner, gradient)
        lowest = min(self.loss, *(self.loss_at(self.point + size * step) for size in (1, 4, 16)))
        if self.loss - lowest > FAR / 10 * (self.loss + 1):
            names = brief(self.vocabulary.names(attributes))
            why = f"as the values of {names} are copies of each other, or constant, to six digits"
            warn_unconverged(self.loss, f"{why}. Subtract what they have in common")

    def loss_at(self, point: NDArray[np.float64]) -> float:
        penalties = self.c1 * float(abs(point).sum()) + self.c2 * dot(point, point)
        return float(self.likelihood(point, self.trial_gradient) + penalties)

    def start(self) -> None:
        self.preconditioner.start()
        if attributes := self.preconditioner.too_wide:
            warn(
                f"the edge attributes {brief(self.vocabulary.names(attributes))} have an outlier "
                f"or an offset of over {WIDEST_RANGE:,} times their usual deviation, which slows a "
                "fit and can stop it short of the optimum; clip or centre their values",
                ConvergenceWarning,
            )
        memories, size = self.options["num_memories"], len(self.point)
        self.gradient, self.trial_point, self.trial_gradient = (np.zeros(size) for _ in range(3))
        self.curvature = Curvature(memories)
        passes = OwlQnPasses if self.c1 else LbfgsPasses
        self.passes = passes(isa.kernels, self.c1, self.c2, self.scale, memories)
        self.direction = np.asarray(self.passes.direction)
        self.step, self.trials, self.slope, self.next_refresh = 0.0, 0, 0.0, 0
        self.restart()
        if not math.isfinite(self.loss + self.scaled_square):
            raise ValueError("the loss at the start is not finite: values or weights are too large")

    def report(self) -> Step:
        details = {
            "feature_norm": self.weight_norm,
            "error_norm": self.gradient_norm,
            "linesearch_trials": self.trials,
            "linesearch_step": self.step,
        }
        return Step(self.point, self.loss, self.active, details)

    def try_guess(self) -> bool:
        """As the first iteration, jump to the guess if that is better."""
        guess, self.guess = self.guess, None
        if guess is None:
            return False
        np.divide(guess, self.scale, out=self.direction)
        # At the start many slopes are exactly c1. Rounding must not decide which weights leave 0.
        steep = 1.001 * self.c1
        self.direction *= (self.gradient >= steep) | (self.gradient <= -steep)  # abs() would copy
        trial = self.attempt(1)
        if not (trial.loss < self.loss and math.isfinite(trial.slope)):  # or it overflowed
            return False
        self.advance(trial, trials=1)
        self.curvature.forget()  # so long a step says little about the curvature at its end
        return True

    def iterate(self) -> bool:
        """Take one step, or return False if the fit is over."""
        rule = self.rule
        if rule.has_given_up():
            warn_unconverged(self.loss, f"after {rule.iterations:,} iterations. Raise c2")
            return False
        has_stalled = rule.has_stalled(self.loss)
        if has_stalled:
            self.make_gradient_whole()
        has_hit_a_wall = self.trials >= TROUBLED_SEARCH and not has_stalled
        if has_stalled or has_hit_a_wall or rule.iterations >= self.next_refresh:
            self.preconditioner.refresh(self.point, self.gradient, is_cautious=has_hit_a_wall)
            self.next_refresh = rule.iterations + min(max(rule.iterations, LEAST_GAP), MOST_GAP)
        if has_stalled:
            self.curvature.forget()
            self.choose_direction()
            if not rule.starts_another_period(-self.slope, self.loss):
                if rule.plateaus > MOST_PLATEAUS:
                    self.warn_if_far("as it kept stalling. Lower delta, or raise c2")
                return False
        return self.descend()

    def descend(self) -> bool:
        """Lower the loss, if need be in float64 or without the history. Returns whether it did."""
        while True:
            steepness = self.choose_direction()
            if self.preconditioner.smallest_pivot() < FLOAT32_PIVOT and self.likelihood.refine():
                self.restart()
                continue
            if self.rule.is_flat(steepness, self.loss):
                if self.make_gradient_whole():
                    continue
                return False
            found, trials = search(
                self.attempt, Trial(0, self.loss, self.slope, 0), self.line_search,
                self.options["max_linesearch"], noise=self.likelihood.noise * (self.loss + 1),
            )  # fmt: skip
            if found:
                self.advance(found, trials)
                return True
            if self.make_gradient_whole():
                continue
            if self.slope < 0 and self.likelihood.refine():
                self.restart()
            elif self.curvature.pairs:
                self.curvature.forget()  # it may have misled
            else:
                why = f"as the line search found no lower loss in {trials} trials"
                has_run_out = trials == self.options["max_linesearch"]
                self.warn_if_far(f"{why}. Raise {'max_linesearch or ' * has_run_out}c2")
                return False

    def make_gradient_whole(self) -> bool:
        """Only then can it show convergence. Returns whether that took an evaluation."""
        if was_stale := self.screen.is_stale:
            self.screen.lift()
            self.restart()
        return was_stale

    def warn_if_far(self, why: str) -> None:
        """An optimum may lie against the wall that an outlier makes, which only caution sees."""
        self.preconditioner.refresh(self.point, self.gradient, is_cautious=True)
        self.choose_direction()
        if not abs(self.slope) < FAR * (self.loss + 1):
            warn_unconverged(self.loss, why)

    def advance(self, trial: Trial, trials: int) -> None:
        """End an iteration at the last of its trials."""
        self.step, self.trials = trial.step, trials
        self.rule.add(self.loss - trial.loss)
        self.accept(trial)
        self.screen.choose(self.point, self.gradient, self.rule.iterations)

    def choose_direction(self) -> float:
        """Set the direction and its slope. Returns the steepness g . M^-1 g.

        The passes treat every weight as one that only has a scale, so the bundled weights' part is
        taken out of their results and worked out again here.
        """
        preconditioner = self.preconditioner
        places, shares = preconditioner.places, preconditioner.shares
        rows = self.passes.history_at(places, 1 + 2 * self.curvature.written)
        weights, gradient = self.point[places], rows[0]
        preconditioner.set_free((weights != 0) | (gradient != 0) | (self.c1 == 0))
        steepness = preconditioner.square(gradient, self.scaled_square)

        self.curvature.update_gamma(rows, preconditioner)
        coefficients, bundled = self.curvature.direction(rows, preconditioner)
        slopes = gradient
        if self.c1:
            signs = np.sign(np.where(weights != 0, weights, -gradient))
            c1 = self.c1 * self.curvature.gamma  # as the step is gamma M^-1 times a slope
            bundled = preconditioner.stop_at_zero(weights, signs.copy(), c1, bundled)
            has_changed_sides = (weights == 0) & (signs * bundled < 0)
            other_side = gradient - 2 * self.c1 * signs * self.scale[places]
            slopes = np.where(has_changed_sides, other_side, gradient)
        (slope,) = self.in_parts(self.passes.set_direction, self.point, coefficients)
        self.slope = slope + dot(slopes, bundled) - dot(gradient, self.direction[places] * shares)
        self.direction[places] = 0
        with np.errstate(over="ignore", invalid="ignore"):  # the line search expects wild steps
            np.add.at(self.direction, places, bundled.astype(np.float32))
        return steepness

    def restart(self) -> None:
        """Evaluate the current point afresh."""
        self.direction[:] = 0  # it may have overflowed
        trial = self.attempt(0)
        self.gradient[:] = self.trial_gradient
        self.accept(trial)
        # The two are equal. Swap back, or trials would overwrite the weights that were reported.
        self.point, self.trial_point = self.trial_point, self.point

    def attempt(self, step: float) -> Trial:
        point, gradient = self.trial_point, self.trial_gradient
        *sums, change = self.in_parts(self.passes.move, self.point, point, step)
        centred = self.preconditioner.columns.centre(point, self.c1, self.c2) if step else 0
        square, active, absolute = np.add(sums, centred).tolist()
        self.trial_norm, self.trial_active = math.sqrt(max(square, 0)), int(active)
        loss = self.likelihood(point, gradient, self.screen.wanted)
        self.screen.carry_over(self.gradient, gradient)
        (slope,) = self.in_parts(self.passes.add_l2_gradient, point, gradient)
        promised = change if self.c1 else step * self.slope
        return Trial(step, loss + self.c1 * absolute + self.c2 * square, slope, promised)

    def accept(self, trial: Trial) -> None:
        """Move to the last trial, and learn the curvature along the way there."""
        vectors = self.point, self.gradient, self.trial_point, self.trial_gradient
        pair = self.curvature.make_room()
        square, self.scaled_square, *products = self.in_parts(
            self.passes.remember, *vectors, pair, self.curvature.written
        )
        self.curvature.add(pair, products)
        self.trial_point, self.trial_gradient, self.point, self.gradient = vectors
        self.loss, self.weight_norm, self.active = trial.loss, self.trial_norm, self.trial_active
        self.gradient_norm = math.sqrt(square)

    def in_parts(self, method: Callable[..., Any], *arguments: Any) -> list[float]:
        """Make a pass over all the weights, and add up what its parts return."""
        ranges = self.ranges
        parts = threads.run_parts(
            lambda part: method(ranges[part], ranges[part + 1], *arguments), len(ranges) - 1
        )
        return [sum(values) for values in zip(*parts, strict=True)]
