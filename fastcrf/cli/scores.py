"""How well a model's labels match the true ones."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fastcrf.chain.schemes import (
    are_a_schemes_prefixes,
    are_span_labels,
    is_entity_tag,
    marks_only_starts,
    strays,
)
from fastcrf.chain.spans import SpanReader
from fastcrf.cli.output import note
from fastcrf.corpus.conllu import pairs_in
from fastcrf.corpus.lines import display_name
from fastcrf.corpus.request import is_number
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.alignment import bio_labels
from fastcrf.encoding.errors import brief
from fastcrf.evaluation.report import Report
from fastcrf.evaluation.spans import EntityScores, entity_scores, match_spans
from fastcrf.model.model import Model, layout_of

_MEASURES = ["precision", "recall", "f1", "support"]


def check_labels(known: Sequence[Any], truths: list[list[Any]], path: str) -> None:
    """Scores of 0 are more likely to come from the wrong column than from a bad model."""
    met = dict.fromkeys(chain.from_iterable(truths))
    if set(map(str, known)).isdisjoint(map(str, met)):
        remedy = "choose their column with --label"
        if _are_numbers(met) or _are_numbers(known):
            remedy = "name the numbers with --label-names, or " + remedy
        raise ValueError(
            f"{display_name(path)} has the labels {brief(list(met))}, and the model "
            f"{brief(list(known))}; {remedy}"
        )


def _are_numbers(labels: Iterable[Any]) -> bool:
    return all(is_number(str(label)) for label in labels if label is not None)


def finds_spans(model: Model) -> bool:
    """Whether its labels are those of a scheme: bare letters count only if they were seen to be."""
    labels = model.labels
    is_plain = model.chain.constraints is None and all(len(str(each)) == 1 for each in labels)
    # Another program's model cannot say what was seen, so it needs the very letters of a scheme.
    is_vouched_for = layout_of(model).syntax.is_foreign and are_a_schemes_prefixes(labels)
    return are_span_labels(labels) and (is_vouched_for or not is_plain)


def why_no_entities(model: Model, truths: list[list[Any]]) -> str:
    """For a report that has none."""
    labels, file = model.labels, layout_of(model).file
    if finds_spans(model):
        met = dict.fromkeys(chain.from_iterable(truths))
        odd = [each for each in met if each is not None and not are_span_labels([*labels, each])]
        reason = f"the true label {brief(odd[0])} fits no tag scheme" if odd else ""
        return f"warning: spans are not scored, as {reason or 'the true labels mix tag schemes'}"
    pairs = (pair for label in labels for pair in pairs_in(str(label)).items())
    key = next((key for key, value in pairs if value != "O" and is_entity_tag(value)), None)
    if _are_numbers(labels):
        reason = "the labels are numbers; if they stand for tags, name them with --label-names"
    elif marks_only_starts(labels):
        reason = "I- opens a field in these labels, where a tag scheme has B- to open and I- within"
    elif are_span_labels(labels):
        reason = "the labels are bare letters, and the model was trained with no --scheme"
    elif odd := strays(labels):
        reason = (
            f"the model's label {brief(odd[0])} breaks the tag scheme; correct it, and train again"
        )
    elif key and file and file.format == "conllu":
        reason = f"the tags are inside the labels; train with --label {file.label[0]}.{key}"
    else:
        reason = f"the labels, {brief(labels)}, follow no tag scheme such as BIO"
    return f"no entity scores, as {reason}"


class Scorer:
    """Takes a file's sentences with a model's labels for them. Raw texts are scored by offsets."""

    def __init__(self, model: Model) -> None:
        self.model, self.reader = model, SpanReader.of(model.labels)
        self.tag_of = {label: tag for tag, label in enumerate(model.labels)}
        self.truths: list[list[Any]] = []
        self.guesses: list[list[Any]] = []
        # Each is a text's number, a start, an end and a type.
        self.true_spans, self.found_spans = set[tuple[Any, ...]](), set[tuple[Any, ...]]()
        self.has_raw_text = False

    def add(self, sentence: Sentence, labels: list[Any]) -> tuple[list[Any], list[Any]]:
        """Returns the true and the predicted labels, spelled alike."""
        if document := sentence.document:
            self.has_raw_text, number = True, len(self.truths)
            tags = np.array([self.tag_of[label] for label in labels], np.intp)
            labels = ["O"] * len(tags)  # the model's scheme need not be BIO
            for start, end, kind in self.reader.find(tags, np.array([len(tags)])):
                labels[start:end] = bio_labels(kind, end - start)
                self.found_spans.add((number, *document.offsets(start, end), str(kind)))
            self.true_spans.update((number, *span) for span in document.spans)
        truth, guess = _as_text(sentence.labels), _as_text(labels)
        self.truths.append(truth)
        self.guesses.append(guess)
        return truth, guess

    def check_labels(self, path: str) -> None:
        if not self.has_raw_text:
            return check_labels(self.model.labels, self.truths, path)
        true = sorted({span[-1] for span in self.true_spans})
        known = sorted(set(map(str, self.reader.names[self.reader.types >= 0])))
        if true and set(true).isdisjoint(known):
            raise ValueError(
                f"{display_name(path)} has spans of {brief(true)}, and the model of {brief(known)}"
            )
        return None

    def report(self) -> Report:
        """Says why, if it has no entity scores."""
        model, truths, entities = self.model, self.truths, None
        if self.has_raw_text:
            entities = match_spans(self.true_spans, self.found_spans)
        elif finds_spans(model) and are_span_labels([*model.labels, *set(chain(*truths)) - {None}]):
            entities = entity_scores(truths, self.guesses)
        else:
            note(why_no_entities(model, truths))
        return Report(list(zip(truths, self.guesses, strict=True)), entities)


def _as_text(labels: list[Any]) -> list[Any]:
    """A model may have numbers for the labels that a file has as text, or the reverse."""
    if {str}.issuperset(map(type, labels)):
        return labels
    return [None if label is None else str(label) for label in labels]


def as_dict(report: Report) -> dict[str, Any]:
    def measures(scores: Report | EntityScores) -> dict[str, Any]:
        return {name: getattr(scores, name) for name in _MEASURES}

    result = {name: getattr(report, name) for name in ("sequences", "tokens", "accuracy")}
    if report.f1 is None:
        return result
    by_type = {kind: measures(each) for kind, each in report.by_type.items()}
    return result | measures(report) | {"by_type": by_type}
