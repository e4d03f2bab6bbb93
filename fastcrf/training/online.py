"""The algorithms that update the weights after each sequence. An iteration is one pass.

Their rules are in src_c/training/sgd.pxi and mistakes.pxi.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine
from fastcrf.encoding.errors import Place, error_at
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.lbfgs import Step, warn_unconverged
from fastcrf.training.space import Space
from fastcrf.training.table import Table

Options = Mapping[str, Any]

# Losses within this share of each other, or within one nat, may differ by the order of visits.
NOISE = 0.01
# Attributes of ordinary size learn little at a lower rate, and calibrate to 0.001 or more.
SLOW_RATE = 1e-5
# Halvings enough for the largest values and sample weights that are accepted.
EXTRA_TRIALS = 250


def steps(data: Labelled, space: Space, options: Options) -> Iterable[Step]:
    """The start, then each pass, until the algorithm's stopping rule holds."""
    algorithm = options["algorithm"]
    if algorithm != "l2sgd" and len(partial := np.flatnonzero(data.targets.tags < 0)):
        problem = ValueError(f"{algorithm} needs every label; lbfgs and l2sgd take partial ones")
        raise error_at(problem, Place("y", *locate(data.examples.lengths, partial[0])))
    if algorithm in ("pa", "arow") and not np.isin(data.weights, (0, 1)).all():
        raise ValueError(
            f"{algorithm} sizes its own steps, so a sample_weight must be 0 or 1; "
            "lbfgs, l2sgd and ap take any"
        )
    method = Descent if algorithm == "l2sgd" else _correct_mistakes
    return method(Table(data, space), options, np.random.default_rng(options["random_state"]))


class Descent:
    """l2sgd's steps. The loss of a pass is summed while the weights change, so it is noisy."""

    def __init__(self, table: Table, options: Options, rng: "np.random.Generator") -> None:
        self.table, self.options, self.rng = table, options, rng
        self.penalty = 2 * options["c2"] / len(table.blocks)

    def __iter__(self) -> Iterator[Step]:
        table, options, rng, period = self.table, self.options, self.rng, self.options["period"]
        start = self._measure()
        self.first_loss = start.loss
        yield start
        sample = rng.permutation(table.blocks)[: options["calibration_samples"]]
        self.rate = _calibrate(table, sample, self.penalty, options)
        kernel, losses = engine.GradientDescent(table, self.rate, self.penalty), []
        for _ in range(options["max_iterations"]):
            loss = table.run(kernel, rng.permutation(table.blocks), learn=True)
            yield (step := _report(table.weights[table.slots], loss, options["c2"]))
            losses.append(step.loss)
            if 0 < period < len(losses) and (
                losses[-1 - period] - step.loss < options["delta"] * step.loss
            ):
                return

    def warn_if_failed(self, weights: NDArray[np.float64], logged_loss: float) -> None:
        """Judge the weights that the fit keeps. Their pass's loss may hide where it ended."""
        self.table.weights[self.table.slots] = weights
        reached, first, rate = max(logged_loss, self._measure().loss), self.first_loss, self.rate
        is_slow = rate < SLOW_RATE <= self.options["calibration_eta"]
        if _is_clearly_below(first, reached):
            why = f"above the {first:.6g} that it started from, as l2sgd's steps were too large"
            warn_unconverged(reached, f"{why}. Standardise the values, or use lbfgs")
        elif is_slow and self.table.space.has_large_values:
            why = f"as large values held l2sgd to a rate of {rate:.2g}, too slow for the others"
            warn_unconverged(reached, f"{why}. Standardise them, or use lbfgs")

    def _measure(self) -> Step:
        """The objective at the table's weights."""
        table = self.table
        loss = table.run(engine.GradientDescent(table, 1, self.penalty), table.blocks, learn=False)
        return _report(table.weights[table.slots], loss, self.options["c2"])


def _is_clearly_below(loss: float, other: float) -> bool:
    return loss * (1 + NOISE) + 1 < other


def _calibrate(table: Table, sample: NDArray[np.intp], penalty: float, options: Options) -> float:
    """The first learning rate that gives the lowest loss in a pass over the sample.

    Rates rise from calibration_eta for as long as they do better than not learning, and then fall.
    If the trials run out while each lower rate is still clearly better, they go on falling.
    """
    start = table.weights.copy()

    def attempt(rate: float, *, learn: bool = True) -> float:
        loss = table.run(engine.GradientDescent(table, rate, penalty), sample, learn=learn)
        loss += penalty / 2 * len(sample) * _square(table.weights)
        table.weights[:] = start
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


def _correct_mistakes(table: Table, options: Options, rng: "np.random.Generator") -> Iterator[Step]:
    algorithm, memory = options["algorithm"], np.zeros(len(table.weights))
    kernel: engine.MistakeKernel
    if algorithm == "ap":
        kernel = engine.Perceptron(table, memory)
    elif algorithm == "pa":
        cap = options["c"] if options["pa_type"] == 1 else math.inf
        slack = 1 / (2 * options["c"]) if options["pa_type"] == 2 else 0
        kernel = engine.PassiveAggressive(table, memory, cap, slack, options["error_sensitive"])
    else:
        memory[:] = options["variance"]
        kernel = engine.Arow(table, memory, options["gamma"])
    averaging = options.get("averaging", algorithm == "ap")

    yield _report(table.weights[table.slots], table.run(kernel, table.blocks, learn=False))
    for _ in range(options["max_iterations"]):
        loss = table.run(kernel, rng.permutation(table.blocks), learn=True)
        weights = table.weights - memory / (kernel.visits + 1) if averaging else table.weights
        yield _report(weights[table.slots], loss)
        mean = loss / len(table.blocks)
        if mean < options["epsilon"] or (algorithm == "arow" and mean == options["epsilon"]):
            return


def _report(weights: NDArray[np.float64], loss: float, c2: float = 0) -> Step:
    square = _square(weights)
    if not math.isfinite(loss + square):
        raise ValueError(
            "training overflowed: standardise the values, or choose options that take smaller steps"
        )
    details = {"feature_norm": math.sqrt(square)}
    return Step(weights, loss + c2 * square, int(np.count_nonzero(weights)), details)


def _square(weights: NDArray[np.float64]) -> float:
    """Not by BLAS, whose sum depends on its number of threads."""
    return float(np.einsum("i,i->", weights, weights))
