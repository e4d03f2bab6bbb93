"""Follows a fit: its history, its log, the weights to keep, and a progress bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastcrf.model.contents import Iteration
from fastcrf.training.held_out import HeldOut, Scores
from fastcrf.training.log import TrainingLog
from fastcrf.training.optimisers.base import Step


class Progress:
    """Keeps the latest iteration and its `weights`, or with `patience` the best.

    The best is that of the best held-out `metric`, or among equals that of lowest loss there.
    Without patience, a noisy algorithm keeps the iteration of lowest training loss.
    """

    kept: Iteration

    def __init__(
        self, log: TrainingLog, held_out: HeldOut | None, patience: int | None, metric: str | None,
        noisy: bool,
    ) -> None:  # fmt: skip
        self.log, self.held_out, self.patience, self.is_noisy = log, held_out, patience, noisy
        self.metric, self.started, self.best = metric, time.perf_counter(), (-1.0, 0.0)
        self.iterations: list[Iteration] = []  # from 0, the start

    def add(self, step: Step) -> Iteration:
        number, seconds = len(self.iterations), time.perf_counter() - self.started
        scores = self.held_out.score(step.weights) if self.held_out else None
        latest = Iteration(number, step.loss, seconds, step.active_features, *(scores or ())[:2])
        self.iterations.append(latest)
        # With no weights every token gets the first label, which may find an entity by luck.
        is_blank = number == 0 and not step.weights.any()
        if self.patience is not None and scores and not is_blank:
            if (merit := self._merit(scores)) > self.best:
                self.kept, self.weights, self.best = latest, step.weights.copy(), merit
        elif number <= 1 or not self.is_noisy or step.loss < self.kept.loss:
            self.kept, self.weights = latest, step.weights
        if number:
            details = self.held_out.details() if self.held_out else {}
            self.log._iterated(latest, step.details | details)
        return latest

    def _merit(self, scores: Scores) -> tuple[float, float]:
        return 0 if self.metric == "loss" else getattr(scores, str(self.metric)), -scores.loss

    def is_out_of_patience(self) -> bool:
        waited = self.iterations[-1].iteration - self.kept.iteration
        return self.patience is not None and waited >= self.patience

    def history(self) -> list[Iteration]:
        """Up to the kept weights. The start counts only if nothing came after it."""
        return self.iterations[1 : self.kept.iteration + 1] or self.iterations[:1]


@contextmanager
def progress_bar(verbose: bool, total: int | None) -> Iterator[Callable[[Iteration], None]]:
    if not verbose:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc="training", unit=" iterations") as bar:

        def show(latest: Iteration) -> None:
            accuracy = latest.dev_accuracy
            dev = "" if accuracy is None else f", dev accuracy {accuracy:.2%}"
            bar.set_postfix_str(f"loss {latest.loss:.6g}{dev}", refresh=False)
            bar.update(latest.iteration - bar.n)

        yield show
