"""Scores of label sequences. The ``flat_`` ones pass their keywords on to scikit-learn's."""

from collections.abc import Iterable, Sequence
from typing import Any

from sklearn import metrics

from fastcrf.data.spans import entity_scores, paired
from fastcrf.sklearn.utils import flatten

__all__ = [
    "entity_f1_score",
    "entity_scores",
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]

Sequences = Iterable[Sequence[Any]]


def flat_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The share of tokens that are right."""
    return float(metrics.accuracy_score(*_flat(y_true, y_pred)))


def flat_precision_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """Precision over tokens."""
    return metrics.precision_score(*_flat(y_true, y_pred), **options)


def flat_recall_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """Recall over tokens."""
    return metrics.recall_score(*_flat(y_true, y_pred), **options)


def flat_f1_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """F1 over tokens."""
    return metrics.f1_score(*_flat(y_true, y_pred), **options)


def flat_fbeta_score(y_true: Sequences, y_pred: Sequences, beta: float, **options: Any) -> Any:
    """F-beta over tokens."""
    return metrics.fbeta_score(*_flat(y_true, y_pred), beta=beta, **options)


def flat_classification_report(
    y_true: Sequences, y_pred: Sequences, labels: Sequence[Any] | None = None, **options: Any
) -> Any:
    """A table of each label's precision, recall and F1 over tokens."""
    return metrics.classification_report(*_flat(y_true, y_pred), labels=labels, **options)


def sequence_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The share of sequences that are right throughout; 0 if there are none.

    Examples
    --------
    >>> sequence_accuracy_score([["a", "b"], ["a", "a"]], [["a", "b"], ["a", "b"]])
    0.5
    """
    truths, guesses = paired(y_true, y_pred)
    right = sum(list(truth) == list(guess) for truth, guess in zip(truths, guesses, strict=True))
    return right / max(len(truths), 1)


def entity_f1_score(y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None) -> float:
    """F1 over whole entities. See `entity_scores`."""
    return entity_scores(y_true, y_pred, scheme=scheme).f1


def _flat(y_true: Sequences, y_pred: Sequences) -> list[list[Any]]:
    return [flatten(sequences) for sequences in paired(y_true, y_pred)]
