"""Scorers for ``scoring=`` in scikit-learn's model selection."""

from sklearn.metrics import make_scorer

from fastcrf.sklearn import metrics

__all__ = ["entity_f1", "flat_accuracy", "sequence_accuracy"]

flat_accuracy = make_scorer(metrics.flat_accuracy_score)
"""The share of tokens that are right."""

sequence_accuracy = make_scorer(metrics.sequence_accuracy_score)
"""The share of sequences that are right throughout."""

entity_f1 = make_scorer(metrics.entity_f1_score)
"""The F1 of whole entities."""
