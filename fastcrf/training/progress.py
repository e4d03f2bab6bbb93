"""Follows a fit: its history, its log, the weights to keep, and a progress bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastcrf.model.contents import Iteration
from fastcrf.training.held_out import HeldOut
from fastcrf.training.log import TrainingLog
from fastcrf.training.optimisers.base import Step


class Progress:
    """Keeps the latest iteration and its `weights`, or with `patience` the best.

    The best is the most accurate on the held-out data, or among equals that of lowest loss.
    Without patience, a noisy algorithm keeps the iteration of lowest training loss.
    """

    kept: Iteration

    def __init__(
        self, log: TrainingLog, held_out: HeldOut | None, patience: int | None, noisy: bool
    ) -> None:
        self.log, self.held_out, self.patience, self.is_noisy = log, held_out, patience, noisy
        self.started, self.best = time.perf_counter(), (-1.0, 0.0)
        self.iterations: list[Iteration] = []  # from 0, the start

    def add(self, step: Step) -> Iteration:
        number, seconds = len(self.iterations), time.perf_counter() - self.started
        scores = self.held_out.score(step.weights) if self.held_out else ()
        latest = Iteration(number, step.loss, seconds, step.active_features, *scores)
        self.iterations.append(latest)
        if self.patience is not None and scores:
            loss, accuracy = scores
            if (accuracy, -loss) > self.best:
                self.kept, self.weights, self.best = latest, step.weights.copy(), (accuracy, -loss)
        elif number <= 1 or not self.is_noisy or step.loss < self.kept.loss:
            self.kept, self.weights = latest, step.weights
        if number:
            details = self.held_out.details() if self.held_out else {}
            self.log._iterated(latest, step.details | details)
        return latest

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
