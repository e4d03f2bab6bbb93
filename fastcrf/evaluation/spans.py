"""Entities: the spans that labels mark, and how well one set of them matches another."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.schemes import LENIENT, Scheme, get_scheme, roles_of, split_label
from fastcrf.encoding.errors import Place, error_at
from fastcrf.encoding.examples import bounds_of
from fastcrf.evaluation.gold import paired, settled

Spans = list[tuple[int, int, Any]]  # (start, end, type)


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


class SpanReader:
    """Finds the spans that tags mark, given each tag's (prefix, type)."""

    def __init__(self, roles: Sequence[tuple[str, Any]]) -> None:
        self.prefixes = [prefix for prefix, _ in roles]
        self.names = np.array([kind for _, kind in roles], object)
        numbers: dict[Any, int] = {}
        types = [-1 if p == "O" else numbers.setdefault(kind, len(numbers)) for p, kind in roles]
        self.types = np.array(types, np.int32)
        self.extendable = self._has_prefix(LENIENT.extendable)
        self.continues = self._has_prefix(LENIENT.continues)

    @classmethod
    def of(cls, labels: Sequence[Any]) -> Self:
        """For any labels. Those of no scheme give their runs."""
        return cls(roles_of(labels))

    def joins(self, before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether tags that are neighbours belong to one span."""
        result: NDArray[np.bool_] = self.types[before] == self.types[after]
        result &= self.extendable[before] & self.continues[after]
        return result

    def bounds(
        self, tags: NDArray[Any], lengths: NDArray[np.int64], strict: Scheme | None = None
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The starts and ends of the spans in packed tags, or with `strict` of the well formed."""
        is_first = np.zeros(len(tags) + 1, bool)
        is_first[bounds_of(lengths)] = True
        is_border = is_first.copy()
        is_border[1:-1] |= ~self.joins(tags[:-1], tags[1:])
        is_inside = self.types[tags] >= 0
        starts = np.flatnonzero(is_inside & is_border[:-1])
        ends = np.flatnonzero(is_inside & is_border[1:]) + 1
        if strict is None:
            return starts, ends
        before, first, last = tags[starts - 1], tags[starts], tags[ends - 1]
        follows = self._has_prefix(strict.extendable)[before] & ~is_first[starts]
        follows &= self._has_prefix(strict.continues)[first]
        follows &= self.types[before] == self.types[first]
        is_whole = self._has_prefix(strict.opens)[first] | follows
        is_whole &= ~self._has_prefix(strict.unfinished)[last]
        return starts[is_whole], ends[is_whole]

    def find(
        self, tags: NDArray[Any], lengths: NDArray[np.int64], strict: Scheme | None = None,
        labelled: NDArray[np.bool_] | None = None,
    ) -> Spans:  # fmt: skip
        """With `labelled`, only the spans that hold a token for which it is true."""
        starts, ends = self.bounds(tags, lengths, strict)
        if labelled is not None:
            counts = bounds_of(labelled)
            starts, ends = (each[counts[ends] > counts[starts]] for each in (starts, ends))
        return list(zip(starts.tolist(), ends.tolist(), self.names[tags[starts]], strict=True))

    def _has_prefix(self, prefixes: str) -> NDArray[np.bool_]:
        return np.array([prefix in prefixes for prefix in self.prefixes], bool)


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
