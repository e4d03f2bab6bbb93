"""`fastcrf tag --known`: what a file has, as the `known` of a model's predict methods."""

from typing import Any

import numpy as np

from fastcrf.chain.schemes import LENIENT, roles_of
from fastcrf.chain.spans import SpanReader
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.errors import brief
from fastcrf.model.model import Model


def known_labels(model: Model, batch: list[Sentence]) -> list[list[Any]]:
    """As the model has them, which may be as integers."""
    by_name, speller = {str(label): label for label in model.labels}, _SpanSpeller(model)

    def labels_of(sentence: Sentence) -> list[Any]:
        if sentence.document:
            return speller.labels_of(sentence)
        return [None if each is None else by_name.get(str(each), each) for each in sentence.labels]

    return list(map(labels_of, batch))


class _SpanSpeller:
    """Finds the labels that make exactly a raw text's spans, in whatever scheme a model has."""

    def __init__(self, model: Model) -> None:
        labels, rules = model.labels, model.chain.constraints
        roles = dict(zip(labels, roles_of(labels), strict=True))
        self.by_type: dict[str, set[Any]] = {}
        for label, (prefix, kind) in roles.items():
            if prefix != "O":
                self.by_type.setdefault(str(kind), set()).add(label)
        self.labels = set(labels)
        self.continuing = {label for label in labels if roles[label][0] in LENIENT.continues}
        self.extendable = {label for label in labels if roles[label][0] in LENIENT.extendable}
        # In IOB1, a B may only follow a span of its type.
        self.starting = {label for tag, label in enumerate(labels) if not rules or rules.start[tag]}

    def labels_of(self, sentence: Sentence) -> list[Any]:
        """A set for each token."""
        given, allowed = sentence.labels, [self.labels] * len(sentence.labels)
        reader = SpanReader.of([label or "O" for label in given])  # each token is a tag of its own
        for start, end, kind in reader.find(np.arange(len(given)), np.array([len(given)])):
            if not (own := self.by_type.get(kind)):
                problem = f"the model has no spans of {kind!r}, only of {brief([*self.by_type])}"
                raise sentence.error(start, problem)
            for t in range(start, end):
                allowed[t] = own if t == start else own & self.continuing
                allowed[t] = allowed[t] if t == end - 1 else allowed[t] & self.extendable

            # The span's own label marks each border if it can, and else the neighbour's must.
            is_after_its_type = start > 0 and (given[start - 1] or "")[2:] == kind
            opening = allowed[start] - self.continuing
            if opening := opening if is_after_its_type else opening & self.starting:
                allowed[start] = opening
            elif is_after_its_type and allowed[start - 1] & self.extendable:
                problem = f"the model's labels cannot part two spans of {kind!r} that touch"
                raise sentence.error(start, f"{problem}; join them, or leave one out")
            elif start > 0 and given[start - 1] is None:
                allowed[start - 1] = allowed[start - 1] - (own & self.extendable)
            if closing := allowed[end - 1] - self.extendable:
                allowed[end - 1] = closing
            elif end < len(given) and given[end] is None:
                allowed[end] = allowed[end] - (own & self.continuing)
        return allowed
