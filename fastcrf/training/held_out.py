"""Scores the weights on held-out data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.encoding.examples import bounds_of, emissions_of
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import UNKNOWN, UNSEEN
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.log import LabelScore


class HeldOut:
    """A label that training never met counts as an error, and adds no loss."""

    def __init__(self, data: Labelled, space: FeatureSpace) -> None:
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

    def details(self) -> dict[str, Any]:
        """What CRFsuite's log says of held-out data, for the weights that were last scored."""
        from fractions import Fraction  # a slow import, which most programs never need

        (best, right), lengths, labels = self.latest, self.examples.lengths, self.space.labels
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
