"""Scores the weights on held-out data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.schemes import roles_of
from fastcrf.chain.spans import SpanReader
from fastcrf.encoding.edges import in_parts
from fastcrf.encoding.examples import emissions_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import UNKNOWN, UNSEEN, Label
from fastcrf.evaluation.spans import match_spans
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.log import LabelScore


class Scores(NamedTuple):
    loss: float  # summed, and without the constraints, since y_dev may break them
    accuracy: float
    f1: float | None  # of entities, if it is watched


class Truth:
    """Held-out labels. One that training never met counts as an error."""

    def __init__(self, data: Labelled, labels: Sequence[Label]) -> None:
        self.lengths, self.tags = data.examples.lengths, data.targets.tags
        self.labelled = self.tags != UNKNOWN
        self.reachable = self.labelled & (self.tags != UNSEEN)
        if not self.reachable.any():
            raise ValueError("y_dev holds no labelled token, or only labels that y lacks")
        self.allowed = data.targets.allowed(np.arange(len(self.tags)), len(labels))
        # The last tag stands for the labels that training never met.
        self.spans = SpanReader([*roles_of(labels), ("I", None)])
        self.first_choice = np.where(self.reachable, self.allowed.argmax(axis=1), len(labels))

    def right(self, best: NDArray[np.int64]) -> NDArray[np.bool_]:
        result: NDArray[np.bool_] = self.allowed[np.arange(len(best)), best] & self.reachable
        return result

    def f1(self, best: NDArray[np.int64]) -> float:
        """As in `entity_scores`, a guess is taken as true where nothing speaks against it."""
        both = np.where(self.right(best) | ~self.labelled, best, self.first_choice), best
        true, found = (self.spans.find(tags, self.lengths, labelled=self.labelled) for tags in both)
        return match_spans(set(true), set(found)).f1


class HeldOut:
    """A label that training never met adds no loss."""

    def __init__(self, data: Labelled, space: FeatureSpace, *, with_f1: bool) -> None:
        self.examples, self.space, self.with_f1 = data.examples, space, with_f1
        self.truth = truth = Truth(data, space.labels)
        self.tags = truth.tags.astype(np.int64) if (truth.tags >= 0).all() else truth.allowed

    def score(self, weights: NDArray[np.float64]) -> Scores:
        space, truth = self.space, self.truth
        emissions = emissions_of(self.examples, space.features, weights)
        chain, unconstrained = space.chain(weights), space.chain(weights, constrained=False)
        loss, best = 0.0, np.empty(len(emissions), np.int64)
        for rows, scored in in_parts(self.examples, emissions, space.edges(weights)):
            loss += float(scored.apply(unconstrained.nll, self.tags[rows]).sum())
            best[rows] = scored.apply(chain.viterbi).tags
        self.latest = best, (right := truth.right(best))
        accuracy = float(right.sum() / truth.labelled.sum())
        return Scores(loss, accuracy, truth.f1(best) if self.with_f1 else None)

    def details(self) -> dict[str, Any]:
        """What CRFsuite's log says of held-out data, for the weights that were last scored."""
        from fractions import Fraction  # a slow import, which most programs never need

        (best, right), lengths, labels = self.latest, self.examples.lengths, self.space.labels
        truth, labelled = np.where(right, best, self.truth.tags), self.truth.labelled
        match, model, ref = (
            np.bincount(tags, minlength=len(labels))
            for tags in (best[right], best[labelled], truth[truth >= 0])
        )
        shares = match / np.maximum([model, ref, (model + ref) / 2], 1)
        rows = zip(
            labels, match.tolist(), model.tolist(), ref.tolist(), *shares.tolist(), strict=True
        )
        starts = bounds_of(lengths)
        known, wrong = (np.diff(bounds_of(each)[starts]) for each in (labelled, labelled & ~right))
        errors = wrong[known > 0]  # in each sequence that has a label
        items = Fraction(int(right.sum()), int(labelled.sum()))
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
