"""Entities: the spans that labels mark, and how well one set of them matches another."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from fastcrf.chain.schemes import LENIENT, Scheme, get_scheme, split_label
from fastcrf.encoding.errors import Place, error_at
from fastcrf.evaluation.gold import paired, settled

_split = lru_cache(4096)(split_label)

_Spans = set[tuple[int, int, str]]  # (start, end, type)


class Span(NamedTuple):
    """An entity of type `label` over ``tokens[start:end]``."""

    start: int
    end: int
    label: str
    probability: float


class EntityScores(NamedTuple):
    """Exact-match scores as fractions. `support` counts the true entities."""

    precision: float
    recall: float
    f1: float
    support: int
    by_type: dict[str, "EntityScores"]


def joins(previous: tuple[str, str], current: tuple[str, str]) -> bool:
    """Whether two neighbouring (prefix, type) labels belong to one span."""
    same_type = previous[1] == current[1]
    return same_type and previous[0] in LENIENT.extendable and current[0] in LENIENT.continues


def find_spans(labels: Sequence[Any], strict: Scheme | None = None) -> list[tuple[int, int, str]]:
    """(start, end, type) of each span, or with `strict` of each well-formed one."""
    parts = [_split(label, strict or LENIENT) for label in labels]
    spans, start = [], 0
    for end, (prefix, kind) in enumerate(parts, 1):
        if end < len(parts) and joins(parts[end - 1], parts[end]):
            continue
        if prefix != "O" and (strict is None or _well_formed(parts, start, end, strict)):
            spans.append((start, end, kind))
        start = end
    return spans


def _well_formed(parts: list[tuple[str, str]], start: int, end: int, scheme: Scheme) -> bool:
    (first, kind), (before, kind_before) = parts[start], parts[start - 1] if start else ("O", "")
    follows = first in scheme.continues and before in scheme.extendable and kind == kind_before
    return (first in scheme.opens or follows) and parts[end - 1][0] not in scheme.unfinished


def entity_scores(
    y_true: Iterable[Sequence[str]], y_pred: Iterable[Sequence[str]], *, scheme: str | None = None
) -> EntityScores:
    """Precision, recall and F1 of whole entities, over all of them and for each type.

    Parameters
    ----------
    y_true, y_pred : lists of label sequences
        Where a true label is None, or a set that has the predicted one, the prediction is taken as
        true. An entity with no true label at all is left out.
    scheme : {"BIO", "IOB1", "BIOES", "BILOU", "BMES"}, optional
        Count only the spans that are well formed in this scheme. By default, labels of any scheme
        are read as the CoNLL evaluation script reads them: an ``I`` after ``O`` opens a span.

    Examples
    --------
    >>> truth, guess = [["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "I-PER", "O", "I-LOC"]]
    >>> entity_scores(truth, guess).recall, entity_scores(truth, guess, scheme="BIO").recall
    (1.0, 0.5)
    """
    strict = None if scheme is None else get_scheme(scheme)
    counts: list[Counter[str]] = [Counter(), Counter(), Counter()]  # right, found and true
    for index, (truth, guess) in enumerate(paired(y_true, y_pred)):
        found = _spans_at(Place("y_pred", index), guess, strict)
        true = _spans_at(Place("y_true", index), list(map(settled, truth, guess)), strict)
        if None in truth:
            found, true = _with_a_true_label(found, truth), _with_a_true_label(true, truth)
        for count, spans in zip(counts, [true & found, found, true], strict=True):
            count.update(map(itemgetter(2), spans))
    kinds = sorted(counts[1] | counts[2])
    by_type = {kind: _scores(*(count[kind] for count in counts)) for kind in kinds}
    return _scores(*(count.total() for count in counts))._replace(by_type=by_type)


def _spans_at(place: Place, labels: list[Any], strict: Scheme | None) -> _Spans:
    try:
        return set(find_spans(labels, strict))
    except (TypeError, ValueError) as error:
        raise error_at(error, place) from None


def _with_a_true_label(spans: _Spans, truth: list[Any]) -> _Spans:
    return {span for span in spans if any(true is not None for true in truth[span[0] : span[1]])}


def _scores(right: int, found: int, true: int) -> EntityScores:
    f1 = 2 * right / max(found + true, 1)
    return EntityScores(right / max(found, 1), right / max(true, 1), f1, true, {})
