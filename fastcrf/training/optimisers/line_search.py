"""Finds a step along a direction of descent (Nocedal and Wright, Numerical Optimization, ch. 3)."""

import math
from collections.abc import Callable
from typing import NamedTuple

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9


class Trial(NamedTuple):
    step: float
    loss: float
    slope: float  # along the direction
    promised: float  # the change of the loss if it were linear


def search(
    attempt: Callable[[float], Trial], origin: Trial, method: str, max_trials: int, *, noise: float
) -> tuple[Trial | None, int]:
    """The last trial if it is acceptable, and the number of trials.

    "Armijo" asks only for a decrease, "Backtracking" for the Wolfe conditions, and the others for
    the strong ones. "MoreThuente" interpolates where the others bisect. No step is tried
    that would gain less than the `noise` of a loss.
    """
    low, high, step, flat = origin, None, 1.0, CURVATURE * -origin.slope
    if -origin.slope > 2 * origin.loss > 0:  # a parabola would dip below 0, which no loss does
        step = 2 * origin.loss / -origin.slope
    for trials in range(1, max_trials + 1):
        if not -origin.slope * step > noise:
            return None, trials - 1
        trial = attempt(step)
        # Strictly: steps that rounding leaves at the same loss could go on for ever.
        decreased = trial.loss < origin.loss + SUFFICIENT_DECREASE * min(trial.promised, 0)
        if not (decreased and math.isfinite(trial.slope)):
            high = trial
        elif method == "Armijo" or trials == max_trials:
            return trial, trials
        elif trial.slope < -flat:
            low = trial
        elif trial.slope > flat and method != "Backtracking":
            high = trial
        else:
            return trial, trials

        if high is None:
            step *= 4 if method == "MoreThuente" else 2.1
        elif not math.isfinite(high.loss):
            step = low.step + (high.step - low.step) / 100
        elif method in ("MoreThuente", "Armijo"):
            step = _cubic_minimum(low, high)
        else:
            step = (low.step + high.step) / 2
    return None, max_trials


def _cubic_minimum(low: Trial, high: Trial) -> float:
    """Of the cubic through both trials, kept off the ends."""
    width = high.step - low.step
    try:
        bend = low.slope + high.slope - 3 * (high.loss - low.loss) / width
        root = math.sqrt(bend * bend - low.slope * high.slope)
        share = 1 - (high.slope + root - bend) / (high.slope - low.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        share = 0.5
    return low.step + width * (min(max(share, 0.05), 0.9) if math.isfinite(share) else 0.5)
