"""How well one set of entities matches another."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fastcrf.chain.schemes import LENIENT, Scheme, get_scheme, split_label
from fastcrf.chain.spans import Span as Span  # released pickles name it by this module
from fastcrf.chain.spans import SpanReader
from fastcrf.encoding.errors import Place, error_at
from fastcrf.evaluation.gold import paired, settled


class EntityScores(NamedTuple):
    """Scores of whole entities, as a named tuple.

    Attributes
    ----------
    precision, recall, f1 : float
        As fractions. An entity is right if its ends and its type are.
    support : int
        How many true entities there are.
    by_type : dict
        The same for each type.
    """

    precision: float
    recall: float
    f1: float
    support: int
    by_type: dict[str, "EntityScores"]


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
    pairs = paired(y_true, y_pred)
    index, guesses, truths = _TagIndex(strict or LENIENT), list[int](), list[int]()
    for number, (truth, guess) in enumerate(pairs):
        guesses += index.tags_at(Place("y_pred", number), guess)
        truths += index.tags_at(Place("y_true", number), map(settled, truth, guess))
    lengths = np.array([len(truth) for truth, _ in pairs], np.int64)
    labelled = np.array([true is not None for truth, _ in pairs for true in truth], bool)
    reader = SpanReader(index.roles)
    true, found = (
        set(reader.find(np.array(tags, np.intp), lengths, strict, labelled))
        for tags in (truths, guesses)
    )
    return match_spans(true, found)


class _TagIndex(dict[Any, int]):
    """Numbers the labels of a scheme as they come."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme, self.roles = scheme, list[tuple[str, str]]()

    def __missing__(self, label: Any) -> int:
        self.roles.append(split_label(label, self.scheme))
        return self.setdefault(label, len(self))

    def tags_at(self, place: Place, labels: Iterable[Any]) -> list[int]:
        try:
            return list(map(self.__getitem__, labels))
        except (TypeError, ValueError) as error:
            raise error_at(error, place) from None


def match_spans(true: Set[tuple[Any, ...]], found: Set[tuple[Any, ...]]) -> EntityScores:
    """Each span is a tuple that says where it is, and then its type."""
    counts = [Counter(map(itemgetter(-1), spans)) for spans in (true & found, found, true)]
    kinds = sorted(counts[1] | counts[2], key=str)
    by_type = {kind: _scores(*(count[kind] for count in counts)) for kind in kinds}
    return _scores(*(count.total() for count in counts))._replace(by_type=by_type)


def _scores(right: int, found: int, true: int) -> EntityScores:
    f1 = 2 * right / max(found + true, 1)
    return EntityScores(right / max(found, 1), right / max(true, 1), f1, true, {})
