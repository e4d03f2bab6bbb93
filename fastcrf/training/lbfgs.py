"""L-BFGS (Nocedal 1980), and OWL-QN when there is an L1 term (Andrew and Gao 2007).

The two-loop recursion runs on the history's dot products instead of its vectors (Chen, Wang and
Zhou 2014), so an iteration reads the history twice: once for the products, once for the direction.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, isa, threads
from fastcrf._warnings import warn
from fastcrf.training.line_search import Trial, search
from fastcrf.training.objective import Objective, split_weights
from fastcrf.training.space import Space

# An offset or an outlier in a column puts long plateaus in the way, which the usual rules take for
# the optimum. With such columns the history is longer, the rules are stricter by these factors, and
# iterations are limited instead.
ODD_MEMORIES = 40
ODD_DELTA, ODD_PERIODS = 1e-5, 10
ODD_ITERATIONS = 3000


class ConvergenceWarning(UserWarning):
    """Training stopped before it converged, and not at a limit that the caller set."""


class Step(NamedTuple):
    """The state after an iteration. `weights` holds until there is a next step, if ever."""

    weights: NDArray[np.float64]
    loss: float
    active_features: int
    details: dict[str, float]


def minimise(
    objective: Objective, space: Space, options: Mapping[str, Any], num_threads: int
) -> Iterator[Step]:
    """Yield the start, then each iteration, until one of CRFsuite's stopping rules holds.

    `space.start` becomes a working buffer.
    """
    epsilon, delta, period = options["epsilon"], options["delta"], options["period"]
    if space.odd_names:
        epsilon, delta, period = 0, delta * ODD_DELTA, period * ODD_PERIODS
        options = {**options, "num_memories": max(options["num_memories"], ODD_MEMORIES)}
    state = _QuasiNewton(objective, space.start, space.scale, options, num_threads)
    if not math.isfinite(state.loss + state.scaled_slope_norm):
        raise ValueError("the loss at the start is not finite: values or weights are too large")
    gains: list[float] = []  # not the losses, which jump a little when the precision changes
    yield state.report()
    while state.slope_norm > epsilon * max(1, state.norm) and state.iterate():
        gains.append(state.gain)
        yield state.report()
        stalled = 0 < period <= len(gains) and sum(gains[-period:]) < delta * state.loss
        if stalled or len(gains) == options["max_iterations"]:
            return
        if space.odd_names and len(gains) == ODD_ITERATIONS and not options["max_iterations"]:
            cause = f"the values of {space.odd_names} are far from 1 in size"
            why = f"after {ODD_ITERATIONS:,} iterations, and {cause}. Standardise them"
            warn_unconverged(state.loss, why)
            return


def warn_unconverged(loss: float, why: str) -> None:
    warn(f"training stopped at loss {loss:.6g} without converging, {why}", ConvergenceWarning)


class _QuasiNewton:
    def __init__(
        self,
        objective: Objective,
        start: NDArray[np.float64],
        scale: NDArray[np.float32],
        options: Mapping[str, Any],
        num_threads: int,
    ) -> None:
        self.objective, self.options = objective, options
        size, memories = len(start), options["num_memories"]
        self.ranges = split_weights(size, num_threads)
        self.weights, self.gradient = start, np.zeros(size)
        self.trial_weights, self.trial_gradient = np.zeros(size), np.zeros(size)
        self.kernel = engine.QuasiNewtonKernel(
            isa.kernels, options["c1"], options["c2"], scale, memories
        )
        self.slots: list[int] = []  # of the pairs in use, oldest first
        self.slots_written = 0
        self.sy, self.yy = np.zeros((2, memories, memories))  # s[i] . y[j] for i no later than j
        self.step, self.trials, self.slope = 0.0, 0, 0.0
        self.restart()

    def report(self) -> Step:
        details = {
            "feature_norm": self.norm,
            "error_norm": self.slope_norm,
            "linesearch_trials": self.trials,
            "linesearch_step": self.step,
        }
        return Step(self.weights, self.loss, self.active, details)

    def iterate(self) -> bool:
        """Take one step, or return False if no step lowers the loss."""
        method = "Armijo" if self.options["c1"] else self.options["linesearch"]
        while self.scaled_slope_norm > 0:
            (self.slope,) = self.in_parts(self.kernel.aim, self.coefficients())
            step = 1.0 if self.slots else 1 / self.scaled_slope_norm
            measurable = -self.slope * step > self.objective.noise * (self.loss + 1)
            if measurable:
                origin = Trial(0, self.loss, self.slope, 0)
                found, self.trials = search(
                    self.attempt, origin, step, method, self.options["max_linesearch"]
                )
                if found:
                    self.step, self.gain = found.step, self.loss - found.loss
                    self.accept(found)
                    return True
            if self.objective.refine():
                self.restart()
            elif self.slots and (measurable or not self.slope < 0):
                self.slots.clear()
            else:
                if measurable and self.scaled_slope_norm**2 > 1e-10 * (self.loss + 1):
                    why = f"as the line search found no lower loss in {self.trials} trials"
                    warn_unconverged(self.loss, f"{why}. Raise max_linesearch or c2")
                break
        return False

    def restart(self) -> None:
        """Evaluate the current weights afresh."""
        trial = self.attempt(0)
        self.gradient[:] = self.trial_gradient
        self.accept(trial)
        # The two are equal. Swap back, or trials would overwrite the weights that were reported.
        self.weights, self.trial_weights = self.trial_weights, self.weights

    def attempt(self, step: float) -> Trial:
        c1, c2 = self.options["c1"], self.options["c2"]
        weights, gradient = self.trial_weights, self.trial_gradient
        absolute, square, gain, active = self.in_parts(
            self.kernel.move, self.weights, weights, step
        )
        self.trial_norm, self.trial_active = math.sqrt(square), int(active)
        loss = self.objective(weights, gradient) + c1 * absolute + c2 * square
        (slope,) = self.in_parts(self.kernel.regularise, weights, gradient)
        return Trial(step, loss, slope, gain if c1 else step * self.slope)

    def accept(self, trial: Trial) -> None:
        """Move to the last trial, and learn the curvature along the way there."""
        free = set(range(len(self.sy))).difference(self.slots)
        slot = min(free) if free else self.slots.pop(0)
        self.slots_written = count = max(self.slots_written, slot + 1)
        vectors = self.weights, self.gradient, self.trial_weights, self.trial_gradient
        plain, scaled, *products = self.in_parts(self.kernel.remember, *vectors, slot, count)
        self.trial_weights, self.trial_gradient, self.weights, self.gradient = vectors
        self.loss, self.norm, self.active = trial.loss, self.trial_norm, self.trial_active
        self.slope_norm, self.scaled_slope_norm = math.sqrt(plain), math.sqrt(scaled)

        sy, self.sg, yy, self.yg = np.reshape(products, (-1, 4)).T
        self.sy[:count, slot] = sy
        self.yy[:count, slot] = self.yy[slot, :count] = yy
        if sy[slot] > 0 and yy[slot] > 0:
            self.slots.append(slot)

    def coefficients(self) -> NDArray[np.float32]:
        """The two-loop recursion: the direction, in terms of the slope g and each s and y."""
        count, sy = self.slots_written, self.sy
        of_g, of_s, of_y = -1.0, np.zeros(count), np.zeros(count)
        for i in reversed(self.slots):
            of_y[i] = -(of_g * self.sg[i] + sy[i, :count] @ of_y) / sy[i, i]
        alphas = -of_y
        if self.slots:
            newest = self.slots[-1]
            gamma = sy[newest, newest] / self.yy[newest, newest]
            of_g, of_y = gamma * of_g, gamma * of_y
        for i in self.slots:
            along = of_g * self.yg[i] + self.yy[i, :count] @ of_y + sy[:count, i] @ of_s
            of_s[i] = alphas[i] - along / sy[i, i]
        return np.array([of_g, *np.column_stack([of_s, of_y]).ravel()], np.float32)

    def in_parts(self, method: Callable[..., Any], *arguments: Any) -> list[float]:
        """Run a kernel over all the weights, and add up what its parts return."""
        ranges = self.ranges
        parts = threads.run_parts(
            lambda part: method(ranges[part], ranges[part + 1], *arguments), len(ranges) - 1
        )
        return [sum(values) for values in zip(*parts, strict=True)]
