"""Which of a table's columns hold the token, the label and the sequence's name."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from fastcrf.corpus.request import Request, is_number
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout

BOTH_INPUT_AND_LABEL = "a column cannot be both input and label; check --columns and --label"
MARK_UNKNOWN = "give every token a label, with ? for one that is not known"


class LackingColumn(ValueError):
    """The file's header is like that of the model's files, so no other way to read it will help."""


class Choice(NamedTuple):
    """Indices of columns."""

    columns: Sequence[int] = ()
    label: Sequence[int] = ()
    sequence: int | None = None
    has_label: bool = True  # if not, `label` is where it would be put in


def choose(
    format: str, width: int, header: Sequence[str], rows: list[list[str]], request: Request
) -> Choice:
    """What was asked for, or else what the model was trained on, or else the default.

    `rows` are the first few after any header.
    """
    columns, label, sequence, _ = asked = _as_asked(width, header, request)
    old, needed = Choice(), request.token_columns
    if needed is not None:
        trained, plainest = request.trained_on, _plainest(format, needed)
        if not (
            trained and trained.width and (trained.format == "parallel") == (format == "parallel")
        ):
            trained = plainest
        old = _as_trained(trained, asked, width, header, request)
        if not (header or old.sequence is None or _may_name_sequences(rows, old.sequence)):
            old = _as_trained(plainest, asked, width, header, request)
    if sequence is None and old.sequence not in [*columns, *label]:
        sequence = old.sequence
    if old.has_label and not request.label and not set(old.label) & {*columns, sequence}:
        label = old.label
    if not columns and not set(old.columns) & {*label, sequence}:
        columns = old.columns

    first = int(_has_row_numbers(header, rows) and 0 not in [*columns, *label])
    free = [index for index in range(first, width) if index != sequence]
    if request.labelled:
        if len(free) < 2:
            remedy = "if the labels are in another file, name it with --labels-from"
            remedy = MARK_UNKNOWN if request.unknown else remedy
            got = "one column" + " besides the sequence's" * (sequence is not None)
            kind = ValueError if old.has_label else LackingColumn
            raise kind(f"expected a token and a label, got {got}; {remedy}")
        label = label or free[-1:]
    if not columns:
        # Columns after the label are left out, as they tend to be later stages of annotation.
        before = [index for index in free if index < min(label, default=width)]
        columns = (before or [index for index in free if index not in label] or free)[:needed]
    if set(columns) & set(label):
        if request.labelled:
            raise ValueError(BOTH_INPUT_AND_LABEL)
        label = []
    if not columns or sequence in [*columns, *label]:
        raise ValueError("the column of --sequence cannot be the token or the label too")
    if len(columns) < (needed or 0):
        raise ValueError(
            f"the model needs {needed} columns{' and a label' * request.labelled}, got {len(free)}"
        )
    if label:
        return Choice(columns, label, sequence)
    return Choice(columns, [width] if old.has_label else old.label, sequence, has_label=False)


def _as_asked(width: int, header: Sequence[str], request: Request) -> Choice:
    columns = indices(request.columns, width, header)
    sequence = index_of(request.sequence, width, header) if request.sequence else None
    try:
        return Choice(columns, indices(request.label, width, header), sequence)
    except ValueError:
        if request.labelled:
            raise
        return Choice(columns, (), sequence)  # a file to be tagged may lack the label's column


def _plainest(format: str, needed: int) -> FileLayout:
    """The table that a model is taken to be trained on, if it knows of none like this file."""
    numbers = tuple(map(str, range(1, needed + 2)))
    return FileLayout(format, numbers[:-1], numbers[-1:], needed + 1)


def _has_row_numbers(header: Sequence[str], rows: list[list[str]]) -> bool:
    """Whether the first column is the index that pandas and R write, which has no name."""
    return len(header) > 2 and not header[0] and all(row[0].isdecimal() for row in rows)


def _may_name_sequences(rows: list[list[str]], index: int) -> bool:
    """Or is it a column of words? Names have numbers, or go on into the next row."""
    cells = [row[index] if index < len(row) else "" for row in rows]
    return all(re.search(r"\d|^$", cell) for cell in cells) or cells[1:2] in ([""], cells[:1])


def _as_trained(
    trained: FileLayout, asked: Choice, width: int, header: Sequence[str], request: Request
) -> Choice:
    """Where this file has the columns of a model's training files. It may lack their labels."""
    old_width, needed = trained.width or 0, request.token_columns or 0
    columns, label = indices(trained.columns, old_width), indices(trained.label, old_width)
    sequence = index_of(trained.sequence, old_width) if trained.sequence else None
    places = [at for at in range(width) if sequence is not None or at != asked.sequence]

    # From each column of the training files to its place here.
    by_name = {old: find(name, header) for old, name in enumerate(trained.header)}
    moved = named = {old: new for old, new in by_name.items() if new is not None}
    if set(columns[:needed]) <= set(named):
        if sequence is not None and sequence not in moved and sequence not in moved.values():
            moved = named | ({sequence: sequence} if sequence < width else {})  # by another name
    elif len(places) == old_width:
        moved = dict(enumerate(places))
    elif asked.columns:
        return Choice()
    elif not request.labelled and len(places) == old_width - len(label):
        moved = dict(zip(sorted(set(range(old_width)) - set(label)), places, strict=True))
    elif columns[0] in named and [named[columns[0]]] != places[:1]:  # the default would miss it
        raise _lacking(trained, columns, named)
    else:
        is_leading = columns == list(range(len(columns)))
        has_spare = width - (asked.sequence is not None) > needed + request.labelled
        if has_spare and not (is_leading and (asked.label or width < old_width)):
            raise ValueError(
                f"the model expects files of {old_width} columns, and this has {width}; choose "
                "among them with --columns" + if_sentences(request)
            )
        return Choice()
    if not (asked.columns or named.items() <= moved.items()):  # the names belie the places
        raise _lacking(trained, columns, named)
    has_label = set(label) <= set(moved)
    return Choice(
        [moved[at] for at in columns[:needed]],
        [moved[at] for at in label] if has_label else label,
        None if sequence is None else moved.get(sequence),
        has_label,
    )


def _lacking(trained: FileLayout, columns: list[int], found: Container[int]) -> LackingColumn:
    name = next(trained.header[at] for at in columns if at not in found)
    return LackingColumn(
        f"the model reads a column called {name!r}, which this file lacks; add it, name the ones "
        "to read with --columns, or train a model without it"
    )


def if_sentences(request: Request) -> str:
    """The end of a remedy, for a file that may be plain text."""
    if request.labelled:
        return ""
    return (
        f", or pass {'--format text' if request.segment else '--text'} if each line is a sentence"
    )


def indices(names: Iterable[str], width: int, header: Sequence[str] = ()) -> list[int]:
    return [index_of(name, width, header) for name in names]


def index_of(name: str, width: int, header: Sequence[str] = ()) -> int:
    """From a column's number or its name."""
    if is_number(name) and 1 <= abs(number := int(name)) <= width:
        return number - 1 if number > 0 else width + number
    if (index := find(name, header)) is not None:
        if header.count(header[index]) > 1:
            raise ValueError(f"several columns are called {name!r}; choose one by its number")
        return index
    named = f" and called {', '.join(map(brief, header[:20]))}" if header else ""
    raise ValueError(f"this file's columns are numbered from 1 to {width}{named}, got {name!r}")


def find(name: str, header: Sequence[str]) -> int | None:
    """As it is written, or else in any case."""
    if name in header:
        return header.index(name)
    folded = [each.casefold() for each in header]
    return folded.index(name.casefold()) if name.casefold() in folded else None
