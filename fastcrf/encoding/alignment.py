"""From spans of characters to a label for each token."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from numbers import Integral
from typing import Any, NamedTuple

from fastcrf._warnings import warn
from fastcrf.encoding.errors import brief, counted, is_list_like
from fastcrf.encoding.targets import plain_label
from fastcrf.encoding.tokenizer import Token

# Tokens do not show where their text ends. A span may take in a space or a line end after the last.
_LONGEST_LINE_END = 2


class CharacterSpan(NamedTuple):
    start: int
    end: int
    label: str


class Misfit(Enum):
    """How a span fails to be a run of whole tokens. The values finish a warning."""

    CUTS = "widened for starting or ending inside a token"
    OVERLAPS = "left out for overlapping a longer or an earlier one"
    BLANK = "left out for holding no token"


def about_spans(remark: str, count: int, first: str) -> str:
    return f"{counted(count, 'span')} {remark}; the first is {first}"


def spans_to_labels(tokens: Iterable[Token], spans: Iterable[Any]) -> list[str]:
    """A BIO label for each token, from spans of characters.

    Parameters
    ----------
    tokens : list
        From `tokenize`, or any others that have a `start` and an `end`, in order.
    spans : iterable
        Each is ``(start, end, label)``, or has those as keys or attributes. `end` is exclusive.

    Raises
    ------
    ValueError
        If a span reaches past the last token by more than a line end.

    Warns
    -----
    UserWarning
        If a span cuts a token, which is then labelled whole. Also if spans overlap: the longest is
        kept.

    Examples
    --------
    >>> from fastcrf import tokenize
    >>> spans_to_labels(tokenize("Ada Lee, of Oslo."), [(0, 7, "PER"), (12, 16, "LOC")])
    ['B-PER', 'I-PER', 'O', 'O', 'B-LOC', 'O']
    """
    tokens = list(tokens) if is_list_like(tokens) else tokens
    if not isinstance(tokens, list) or not all(hasattr(each, "start") for each in tokens):
        raise TypeError(f"tokens must be what fastcrf.tokenize gives, got {brief(tokens)}")
    starts, ends = [token.start for token in tokens], [token.end for token in tokens]
    size = max(ends, default=0) + _LONGEST_LINE_END
    labels, misfits = align(starts, ends, [checked_span(span, size) for span in spans])
    for kind in Misfit:
        if found := [span for each, span in misfits if each is kind]:
            warn(about_spans(kind.value, len(found), brief(tuple(min(found)))))
    return labels


def checked_span(given: Any, size: int) -> CharacterSpan:
    """In a text of `size` characters."""
    parts, fields = given, CharacterSpan._fields
    if isinstance(given, Mapping):
        parts = [given[name] for name in fields if name in given]
    elif all(hasattr(given, name) for name in fields):
        parts = [getattr(given, name) for name in fields]
    if not (is_list_like(parts) and len(parts := list(parts)) == 3):
        raise TypeError(f"a span must have a start, an end and a label, got {brief(given)}")
    start, end, label = parts
    if not (_is_whole(start) and _is_whole(end)):
        raise TypeError(f"a span's start and end must be whole numbers, got {brief(tuple(parts))}")
    if not (isinstance(label, str | Integral) and str(label).strip()):
        raise TypeError(f"a span's label must be a name or a number, got {brief(tuple(parts))}")
    if start > end:
        raise ValueError(f"the span {brief(tuple(parts))} ends before it starts")
    if start < 0 or end > size:
        raise ValueError(f"the span {brief(tuple(parts))} lies outside its text")
    return CharacterSpan(int(start), int(end), str(plain_label(label)).strip())


def _is_whole(offset: Any) -> bool:
    """A DataFrame with a gap in it turns its integers into floats."""
    is_integer = type(offset) is not bool and isinstance(offset, Integral)
    return is_integer or (isinstance(offset, float) and offset.is_integer())


def bio_labels(kind: object, length: int) -> list[str]:
    """Those of one span."""
    return [f"B-{kind}", *[f"I-{kind}"] * (length - 1)]


def align(
    starts: Sequence[int], ends: Sequence[int], spans: Iterable[CharacterSpan]
) -> tuple[list[str], list[tuple[Misfit, CharacterSpan]]]:
    """The labels of tokens with these offsets, and the spans that they do not give back."""
    labels, misfits = ["O"] * len(starts), []
    for span in sorted(set(spans), key=lambda span: (span.start - span.end, span)):
        first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if first >= stop or span.start == span.end:
            misfits.append((Misfit.BLANK, span))
        elif labels[first:stop].count("O") < stop - first:
            misfits.append((Misfit.OVERLAPS, span))
        else:
            labels[first:stop] = bio_labels(span.label, stop - first)
            if starts[first] < span.start or ends[stop - 1] > span.end:
                misfits.append((Misfit.CUTS, span))
    return labels, misfits
