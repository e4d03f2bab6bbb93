"""The spans that tags mark, and the exact probabilities of those on the best path."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.chain import operations
from fastcrf._native.chain.prepared import PreparedChain
from fastcrf.chain.arrays import INT64, bounds_of, unpack
from fastcrf.chain.batch import IGNORE, Batch
from fastcrf.chain.dispatch import run
from fastcrf.chain.schemes import LENIENT, Scheme, roles_of

Spans = list[tuple[int, int, Any]]  # (start, end, type)


class Span(NamedTuple):
    """An entity in a sequence of tokens, as a named tuple.

    Attributes
    ----------
    start, end : int
        It covers ``tokens[start:end]``.
    label : str
        Its type, such as ``"PER"``.
    probability : float
        Of exactly this span with this type, summed over all paths.
    """

    start: int
    end: int
    label: str
    probability: float


class SpanReader:
    """Finds the spans that tags mark, given each tag's (prefix, type)."""

    def __init__(self, roles: Sequence[tuple[str, Any]]) -> None:
        self.prefixes = [prefix for prefix, _ in roles]
        self.names = np.fromiter((kind for _, kind in roles), object, len(roles))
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

    @cached_property
    def joined(self) -> NDArray[np.bool_]:
        """`joins` for every pair of tags."""
        tags = np.arange(len(self.types))
        return self.joins(tags[:, None], tags)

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


class BestSpans(NamedTuple):
    """The spans of a batch's best paths, in order. Rows are counted through all its sequences."""

    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    labels: list[Any]
    probabilities: list[float]
    counts: NDArray[np.int64]  # of each sequence's spans
    first_rows: NDArray[np.int64]  # of each sequence

    def by_sequence(self) -> list[list[Span]]:
        firsts = self.first_rows.repeat(self.counts)
        starts, ends = (self.starts - firsts).tolist(), (self.ends - firsts).tolist()
        return unpack(list(map(Span, starts, ends, self.labels, self.probabilities)), self.counts)


def best_spans(chain: PreparedChain, batch: Batch, reader: SpanReader) -> BestSpans:
    """A probability sums over every path that has the span, however its tags spell it.

    src_c/kernels/spans.pxi has the method. The batch is left with tags.
    """
    tags, values = np.empty(batch.emissions.shape[:-1], INT64).ravel(), np.zeros(batch.size)
    run(operations.viterbi, chain, batch, values, tags)
    rows, lengths = np.flatnonzero(tags != IGNORE), batch.kept_lengths()
    starts, ends = reader.bounds(tags[rows], lengths)
    counts = np.diff(starts.searchsorted(bounds_of(lengths))).astype(np.int64)
    firsts, lasts = rows[starts], rows[ends - 1]

    # A sequence with no span needs no probabilities, so its tokens are taken out.
    tags[rows[(counts == 0).repeat(lengths)]] = IGNORE
    batch.tags, at_lasts = tags, np.zeros(len(tags))
    run(operations.span_probabilities, chain, batch, values, reader.types, reader.joined, at_lasts)
    labels, probabilities = reader.names[tags[firsts]].tolist(), at_lasts[lasts].tolist()
    return BestSpans(firsts, lasts + 1, labels, probabilities, counts, batch.all_first_rows())
