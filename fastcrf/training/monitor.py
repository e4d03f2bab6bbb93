"""Follows a fit: its history, its score on development data, and a progress bar."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.encoding.examples import bounds_of, emissions_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import UNKNOWN, UNSEEN, Label
from fastcrf.model.contents import Iteration
from fastcrf.training.lbfgs import Step
from fastcrf.training.log import LabelScore
from fastcrf.training.space import Space


class Development:
    """Held-out data. A label that training never met counts as an error, and adds no loss."""

    def __init__(self, data: Labelled, space: Space) -> None:
        self.examples, self.space, tags = data.examples, space, data.targets.tags
        self.labelled, self.reachable = tags != UNKNOWN, (tags != UNKNOWN) & (tags != UNSEEN)
        if not self.reachable.any():
            raise ValueError("y_dev holds no labelled token, or only labels that y lacks")
        self.truth = tags
        self.allowed = data.targets.allowed(np.arange(len(tags)), space.features.num_tags)
        self.tags = tags.astype(np.int64) if (tags >= 0).all() else self.allowed

    def score(self, weights: NDArray[np.float64]) -> tuple[float, float]:
        """The summed loss, without the constraints since y_dev may break them, and the accuracy."""
        space, lengths = self.space, self.examples.lengths
        emissions = emissions_of(self.examples, space.features, weights)
        losses = space.chain(weights, constrained=False).nll(emissions, self.tags, lengths=lengths)
        best = space.chain(weights).viterbi(emissions, lengths=lengths).tags
        right = self.allowed[np.arange(len(best)), best] & self.reachable
        self.latest = best, right
        return float(losses.sum()), float(right.sum() / self.labelled.sum())

    def details(self, labels: Sequence[Label]) -> dict[str, Any]:
        """What CRFsuite's log says of held-out data, for the weights that were last scored."""
        from fractions import Fraction  # a slow import, which most programs never need

        (best, right), lengths = self.latest, self.examples.lengths
        truth = np.where(right, best, self.truth)
        match, model, ref = (
            np.bincount(tags, minlength=len(labels))
            for tags in (best[right], best[self.labelled], truth[truth >= 0])
        )
        shares = match / np.maximum([model, ref, (model + ref) / 2], 1)
        rows = zip(
            labels, match.tolist(), model.tolist(), ref.tolist(), *shares.tolist(), strict=True
        )
        errors = np.diff(bounds_of(self.labelled & ~right)[bounds_of(lengths)])[lengths > 0]
        items = Fraction(int(right.sum()), int(self.labelled.sum()))
        instances = Fraction(int((errors == 0).sum()), len(errors))
        precision, recall, f1 = shares.mean(axis=1).tolist()
        return {
            "scores": {label: LabelScore(*row) for label, *row in rows if row[2]},
            "avg_precision": precision,
            "avg_recall": recall,
            "avg_f1": f1,
            "item_accuracy": items,
            "item_accuracy_float": float(items),
            "instance_accuracy": instances,
            "instance_accuracy_float": float(instances),
        }


class Record:
    """The history of a fit, and the weights to keep: the latest, or with `patience` the best.

    The best are the most accurate on the development data, or among equals those of lowest loss.
    Without patience, a `noisy` algorithm keeps the iteration of lowest training loss.
    """

    def __init__(
        self, development: Development | None, patience: int | None, noisy: bool = False
    ) -> None:
        self.development, self.patience, self.noisy = development, patience, noisy
        self.started = time.perf_counter()
        self.iterations: list[Iteration] = []  # from 0, the start
        self.kept, self.best = 0, (-1.0, 0.0)

    def add(self, step: Step) -> Iteration:
        number, seconds = len(self.iterations), time.perf_counter() - self.started
        dev = self.development.score(step.weights) if self.development else None
        self.iterations.append(
            Iteration(number, step.loss, seconds, step.active_features, *dev or ())
        )
        if self.patience is None or dev is None:
            if not (self.noisy and self.kept and step.loss >= self.iterations[self.kept].loss):
                self.kept, self.weights = number, step.weights
        elif (rank := (dev[1], -dev[0])) > self.best:
            self.kept, self.weights, self.best = number, step.weights.copy(), rank
        return self.iterations[-1]

    def is_out_of_patience(self) -> bool:
        return self.patience is not None and len(self.iterations) - 1 - self.kept >= self.patience

    def history(self) -> list[Iteration]:
        """Up to the kept weights. The start counts only if nothing came after it."""
        return self.iterations[1 : self.kept + 1] or self.iterations[:1]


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
