"""Scores of label sequences. The ``flat_`` ones pass their keywords on to scikit-learn's.

As in `fastcrf.sklearn.CRF.score`, a token whose true label is None is left out, and any of a set of
candidates is right. A string is a sequence of one-letter labels.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sklearn import metrics

from fastcrf.evaluation.gold import paired, settled, verdicts
from fastcrf.evaluation.spans import entity_scores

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
    return float(_over_tokens(metrics.accuracy_score, y_true, y_pred))


def flat_precision_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """Precision over tokens."""
    return _over_tokens(metrics.precision_score, y_true, y_pred, **options)


def flat_recall_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """Recall over tokens."""
    return _over_tokens(metrics.recall_score, y_true, y_pred, **options)


def flat_f1_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """F1 over tokens."""
    return _over_tokens(metrics.f1_score, y_true, y_pred, **options)


def flat_fbeta_score(y_true: Sequences, y_pred: Sequences, beta: float, **options: Any) -> Any:
    """F-beta over tokens."""
    return _over_tokens(metrics.fbeta_score, y_true, y_pred, beta=beta, **options)


def flat_classification_report(
    y_true: Sequences, y_pred: Sequences, labels: Sequence[Any] | None = None, **options: Any
) -> Any:
    """A table of each label's precision, recall and F1 over tokens."""
    return _over_tokens(metrics.classification_report, y_true, y_pred, labels=labels, **options)


def sequence_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The share of sequences that are right throughout; 0 if there are none.

    A prediction of another length is wrong. A sequence whose labels are all unknown is left out.

    Examples
    --------
    >>> sequence_accuracy_score([["a", "b"], ["a", "a"]], [["a", "b"], ["a", "b"]])
    0.5
    """
    is_right = [
        len(truth) == len(guess) and all(verdicts(truth, guess))
        for truth, guess in paired(y_true, y_pred, same_lengths=False)
        if not truth or any(true is not None for true in truth)
    ]
    return sum(is_right) / max(len(is_right), 1)


def entity_f1_score(y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None) -> float:
    """F1 over whole entities. See `entity_scores`."""
    return entity_scores(y_true, y_pred, scheme=scheme).f1


def _over_tokens(
    metric: Callable[..., Any], y_true: Sequences, y_pred: Sequences, **options: Any
) -> Any:
    tokens = [token for pair in paired(y_true, y_pred) for token in zip(*pair, strict=True)]
    labelled = [(true, guessed) for true, guessed in tokens if true is not None]
    if tokens and not labelled:
        raise ValueError("y_true holds no labelled token to score")
    if (weights := options.get("sample_weight")) is not None and len(weights) == len(tokens):
        weighted = zip(weights, tokens, strict=True)
        options["sample_weight"] = [weight for weight, (true, _) in weighted if true is not None]
    truths = [settled(true, guessed) for true, guessed in labelled]
    return metric(truths, [guessed for _, guessed in labelled], **options)
