"""The log of a fit, in the form that programs written for CRFsuite read."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastcrf.model.contents import Iteration


class LabelScore(NamedTuple):
    """One label's held-out tokens: right, predicted and true."""

    match: int
    model: int
    ref: int
    precision: float
    recall: float
    f1: float


_LINES = {
    "loss": "Loss: {:f}",
    "feature_norm": "Feature norm: {:f}",
    "error_norm": "Error norm: {:f}",
    "active_features": "Active features: {}",
    "linesearch_trials": "Line search trials: {}",
    "linesearch_step": "Line search step: {:f}",
    "time": "Seconds required for this iteration: {:.3f}",
    "avg_f1": "Macro-average F1: {:f}",
    "item_accuracy_float": "Item accuracy: {:.4f}",
    "instance_accuracy_float": "Instance accuracy: {:.4f}",
}


class TrainingLog:
    """A trainer's `logparser` and an estimator's `training_log_`.

    Attributes
    ----------
    iterations : list of dict
        ``num``, ``loss``, ``time``, ``scores``, and what the algorithm and held-out data add.
    last_iteration : dict or None
    log : list of str
        The text, a line at a time.
    featgen_num_features : int or None
    featgen_seconds, training_seconds : float or None
    """

    def __init__(self, listener: Callable[..., None] | None = None) -> None:
        """`listener(event, text, *details)` hears of each event as it happens."""
        self.iterations: list[dict[str, Any]] = []
        self.last_iteration: dict[str, Any] | None = None
        self.log: list[str] = []
        self.featgen_num_features: int | None = None
        self.featgen_seconds: float | None = None
        self.training_seconds: float | None = None
        self._listener, self._created, self._seconds = listener, time.perf_counter(), 0.0
        self._write("start", ["Feature generation"])

    def __getstate__(self) -> dict[str, Any]:
        """Without the listener, which would bring its trainer and all the training data."""
        return self.__dict__ | {"_listener": None}

    def _features_chosen(self, count: int, options: Mapping[str, Any]) -> None:
        self.featgen_num_features = count
        self.featgen_seconds = time.perf_counter() - self._created
        self._write("featgen_progress", ["type: CRF1d"], 100)
        seconds = f"Seconds required: {self.featgen_seconds:.3f}"
        self._write("featgen_end", [f"Number of features: {count}", seconds, ""])
        self._write("prepared", [*(f"{name}: {value}" for name, value in options.items()), ""])

    def _iterated(self, latest: Iteration, details: Mapping[str, Any]) -> None:
        info = {
            "num": latest.iteration,
            "loss": latest.loss,
            "time": latest.seconds - self._seconds,
            "active_features": latest.active_features,
            "scores": {},
            **details,
        }
        self._seconds, self.last_iteration = latest.seconds, info
        self.iterations.append(info)
        lines = [line.format(info[key]) for key, line in _LINES.items() if key in info]
        self._write("iteration", [f"***** Iteration #{latest.iteration} *****", *lines, ""], info)

    def _optimised(self) -> None:
        self.training_seconds = self._seconds
        lines = [f"Total seconds required for training: {self._seconds:.3f}", ""]
        self._write("optimization_end", lines)

    def _write(self, event: str, lines: list[str], *details: Any) -> None:
        self.log += [f"{line}\n" for line in lines]
        if self._listener is not None:
            self._listener(event, "\n".join(lines) + "\n", *details)
