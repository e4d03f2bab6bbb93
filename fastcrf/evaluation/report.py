"""How well predicted labels match the true ones."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._tables import Rows, html_table, table
from fastcrf.chain.schemes import are_span_labels, follow_a_scheme, in_reading_order
from fastcrf.encoding.errors import brief
from fastcrf.evaluation.gold import paired, settled
from fastcrf.evaluation.spans import EntityScores, entity_scores

Pairs = list[tuple[list[Any], list[Any]]]  # each sequence's true and predicted labels


class Mistake(NamedTuple):
    """A wrong label, as a named tuple.

    Attributes
    ----------
    sequence, token : int
        Where it is, from 0.
    true, predicted : str or int
    """

    sequence: int
    token: int
    true: Any
    predicted: Any


class Report:
    """What `fastcrf.evaluate` gives. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    sequences, tokens : int
        Only the tokens that have a true label count.
    accuracy : float
    precision, recall, f1 : float or None
        Of whole entities. None if the labels follow no tag scheme.
    support : int or None
        How many true entities there are.
    by_type : dict
        Those four, for each type of entity.
    labels : list
    confusion : (labels, labels) array of int
        Tokens by their true label, in rows, and their predicted one.
    errors : list of Mistake
    """

    def __init__(self, pairs: Pairs, entities: EntityScores | None) -> None:
        self._pairs, self._counts = pairs, _count(pairs)
        self.sequences, self.tokens = len(pairs), self._counts.total()
        right = sum(count for (true, guess), count in self._counts.items() if true == guess)
        self.accuracy = right / max(self.tokens, 1)
        self.precision = entities.precision if entities else None
        self.recall = entities.recall if entities else None
        self.f1 = entities.f1 if entities else None
        self.support = entities.support if entities else None
        self.by_type = entities.by_type if entities else {}

    @cached_property
    def labels(self) -> list[Any]:
        met = list(set(chain.from_iterable(self._counts)))
        return [met[index] for index in in_reading_order(met, range(len(met)))]

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        index = {label: at for at, label in enumerate(self.labels)}
        matrix = np.zeros((len(index), len(index)), np.int64)
        for (true, guess), count in self._counts.items():
            matrix[index[true], index[guess]] = count
        return matrix

    @cached_property
    def errors(self) -> list[Mistake]:
        return [
            Mistake(sequence, token, true, guess)
            for sequence, pair in enumerate(self._pairs)
            for token, (true, guess) in enumerate(zip(*pair, strict=True))
            if settled(true, guess) != guess
        ]

    def __repr__(self) -> str:
        totals, entities = self._tables()
        return table(totals, "<>") + (f"\n\n{table(entities, '<>>>>')}" if entities else "")

    def _repr_html_(self) -> str:
        totals, entities = self._tables()
        return html_table(totals) + (html_table(entities, has_header=True) if entities else "")

    def _tables(self) -> tuple[Rows, Rows]:
        totals = [["sequences", f"{self.sequences:,}"], ["tokens", f"{self.tokens:,}"]]
        totals.append(["accuracy", f"{self.accuracy:.2%}"])
        if self.f1 is None:
            return totals, []
        types = self.by_type if list(self.by_type) != [""] else {}
        named: list[tuple[str, Any]] = [*types.items(), ("all spans", self)]
        rows = [
            [name, *(f"{x:.2%}" for x in (of.precision, of.recall, of.f1)), f"{of.support:,}"]
            for name, of in named
        ]
        return totals, [["", "precision", "recall", "F1", "support"], *rows]


def evaluate(y_true: Iterable[Any], y_pred: Iterable[Any]) -> Report:
    """Score predicted labels: accuracy, entities, the confusion matrix and the errors.

    Parameters
    ----------
    y_true, y_pred : lists of label sequences
        A true label may be None if it is unknown, or a set of which any is right.

    Returns
    -------
    Report
        Entities are scored if the labels follow a tag scheme, as the CoNLL script scores them.

    Examples
    --------
    >>> report = evaluate([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "I-PER", "O", "O"]])
    >>> report.accuracy, report.precision, report.recall
    (0.75, 1.0, 0.5)
    >>> report.errors
    [Mistake(sequence=0, token=3, true='B-LOC', predicted='O')]
    """
    pairs = paired(y_true, y_pred)
    if not (counts := _count(pairs)):
        raise ValueError("y_true holds no labelled token to score")
    labels = list({*chain(*counts), *chain.from_iterable(guess for _, guess in pairs)})
    if any(isinstance(label, float) and math.isnan(label) for label in labels):
        raise ValueError("a label is NaN; write None for a true label that is not known")
    has_scheme = follow_a_scheme(labels) and are_span_labels(labels)
    return Report(pairs, entity_scores(*zip(*pairs, strict=True)) if has_scheme else None)


def _count(pairs: Pairs) -> Counter[tuple[Any, Any]]:
    """Of each true label with each predicted one."""
    counts = Counter[tuple[Any, Any]]()
    for index, (truth, guess) in enumerate(pairs):
        if not {str, int}.issuperset(map(type, truth)):
            known = [pair for pair in zip(truth, guess, strict=True) if pair[0] is not None]
            truth, guess = [settled(*pair) for pair in known], [each for _, each in known]
        try:
            counts.update(zip(truth, guess, strict=True))
        except TypeError:
            odd = next(each for each in truth + guess if not isinstance(each, Hashable))
            raise TypeError(f"expected labels, got {brief(odd)} in sequence {index}") from None
    return counts
