"""`fastcrf eval --errors`: the mistakes that a model is surest of."""

import heapq
import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from fastcrf._escaping import visible
from fastcrf.cli.batches import confidences
from fastcrf.corpus.lines import display_name
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.targets import Label
from fastcrf.model.model import Model

CONTEXT = 6  # tokens on each side
_LONGEST = 12  # tokens of a mistake, in the text for people


class WrongRun(NamedTuple):
    """A run of wrong labels. Its `probability` is the highest that the model gave any of them."""

    line: int
    probability: float
    true: list[Any]
    predicted: list[Label]
    before: list[str]
    tokens: list[str]
    after: list[str]


class SurestMistakes:
    def __init__(self, model: Model, count: int) -> None:
        self.model, self.count, self.kept = model, count, list[WrongRun]()

    def add(self, judged: list[tuple[Sentence, list[Label], list[Any], list[Any]]]) -> None:
        """Each sentence with the model's own labels, and then what `Scorer.add` returns."""
        wrong = [each for each in judged if each[2] != each[3]]
        X, paths = [sentence.tokens for sentence, *_ in wrong], [path for _, path, *_ in wrong]
        with warnings.catch_warnings(action="ignore"):  # they were given when it was tagged
            by_sentence = confidences(self.model, X, paths)
        for (sentence, _, truth, guess), chances in zip(wrong, by_sentence, strict=True):
            self.kept += _mistakes_in(sentence, truth, guess, chances)
        self.kept = heapq.nlargest(self.count, self.kept, key=lambda each: each.probability)

    def as_text(self, path: str) -> str:
        lines = ["most confident mistakes" if self.kept else "no token has a wrong label"]
        for each in self.kept:
            true, predicted, words = map(_shortened, (each.true, each.predicted, each.tokens))
            place = f"{display_name(path)}:{each.line}"
            guess = f"predicted {predicted} ({each.probability:.2%})"
            lines.append(f"{place}: {guess}, but the file has {true}")
            lines.append("  " + " ".join([*each.before, f"[{words}]", *each.after]))
        return "\n".join(map(visible, lines))


def _mistakes_in(
    sentence: Sentence, truth: list[Any], guess: list[Any], chances: list[float]
) -> Iterator[WrongRun]:
    # In CRFsuite's format, the first attribute stands for the token.
    words = [each if isinstance(each, str) else next(iter(each), "") for each in sentence.tokens]
    for is_wrong, run in groupby(range(len(truth)), lambda t: truth[t] not in (None, guess[t])):
        if is_wrong:
            tokens = list(run)
            start, end = tokens[0], tokens[-1] + 1
            before, after = words[max(start - CONTEXT, 0) : start], words[end : end + CONTEXT]
            yield WrongRun(
                sentence.lines[start], max(chances[start:end]), truth[start:end], guess[start:end],
                before, words[start:end], after,
            )  # fmt: skip


def _shortened(items: list[Any]) -> str:
    return " ".join(map(str, items[:_LONGEST])) + " ..." * (len(items) > _LONGEST)
