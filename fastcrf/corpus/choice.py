"""Which of a table's columns hold the token, the label and the sequence's name."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fastcrf.corpus.request import Request
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout

BOTH_INPUT_AND_LABEL = "a column cannot be both input and label; check --columns and --label"


class Choice(NamedTuple):
    """Indices of columns."""

    columns: Sequence[int] = ()
    label: Sequence[int] = ()
    sequence: int | None = None
    has_label: bool = True  # if not, `label` is where it would be put in


def choose(format: str, width: int, header: Sequence[str], request: Request) -> Choice:
    """What was asked for, or else what the model was trained on, or else the default."""
    columns = indices(request.columns, width, header)
    sequence = index_of(request.sequence, width, header) if request.sequence else None
    try:
        label = indices(request.label, width, header)
    except ValueError:
        if request.labelled:
            raise
        label = []  # a file to be tagged may lack the column
    old, needed = Choice(), request.token_columns
    if needed is not None:
        old = _as_trained(format, width, header, request, needed)
    if sequence is None and old.sequence not in [*columns, *label]:
        sequence = old.sequence
    if not request.label and (old.has_label or request.labelled):
        label = [index for index in old.label if old.has_label]

    free = [index for index in range(width) if index != sequence]
    if request.labelled:
        if len(free) < 2:
            raise ValueError(
                "expected a token and a label, got one column; if the labels are in another file, "
                "name it with --labels-from"
            )
        label = label or free[-1:]
    columns = columns or list(old.columns)
    if not columns:
        # Columns after the label are left out, as they tend to be later stages of annotation.
        before = [index for index in free if index < min(label, default=width)]
        columns = (before or [index for index in free if index not in label])[:needed]
    if not request.labelled and (not columns or set(columns) & set(label)):
        columns, label = columns or free[:needed], []
    if not columns or set(columns) & set(label):
        raise ValueError(BOTH_INPUT_AND_LABEL)
    if sequence in [*columns, *label]:
        raise ValueError("the column of --sequence cannot be the token or the label too")
    if len(columns) < (needed or 0):
        raise ValueError(
            f"the model needs {needed} columns{' and a label' * request.labelled}, got {width}"
        )
    if label:
        return Choice(columns, label, sequence)
    return Choice(columns, [width] if old.has_label else old.label, sequence, has_label=False)


def _as_trained(
    format: str, width: int, header: Sequence[str], request: Request, needed: int
) -> Choice:
    """What a model's training files suggest, for a file that may lack their labels."""
    trained = request.trained_on
    if not (trained and trained.width and (trained.format == "parallel") == (format == "parallel")):
        numbers = tuple(map(str, range(1, needed + 2)))
        trained = FileLayout(format, numbers[:-1], numbers[-1:], needed + 1)
    old_width = trained.width or 0
    columns, label = indices(trained.columns, old_width), indices(trained.label, old_width)
    sequence = index_of(trained.sequence, old_width) if trained.sequence else None

    # Where each column of the training files is in this one.
    now = {at: find(name, header) for at, name in enumerate(trained.header)}
    moved = {old: new for old, new in now.items() if new is not None}
    if set(columns[:needed]) <= set(moved):
        if sequence is not None and sequence not in moved and not request.sequence:
            raise ValueError(
                f"the model's sequences came from the column {trained.header[sequence]!r}, which "
                "this file lacks; name another with --sequence"
            )
    elif width == old_width:
        moved = {at: at for at in range(width)}
    elif request.columns:
        return Choice()
    elif not request.labelled and width == old_width - len(label):
        moved = {old: new for new, old in enumerate(sorted(set(range(old_width)) - set(label)))}
    else:
        is_leading = columns == list(range(len(columns)))
        spare = width - needed - request.labelled - bool(request.sequence)
        if spare > 0 and not (is_leading and (request.label or width < old_width)):
            raise ValueError(
                f"the model expects files of {old_width} columns, and this has {width}; choose "
                "among them with --columns" + if_sentences(request)
            )
        return Choice()
    has_label = set(label) <= set(moved)
    return Choice(
        [moved[at] for at in columns[:needed]],
        [moved[at] for at in label] if has_label else label,
        None if sequence is None else moved.get(sequence),
        has_label,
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


def is_number(name: str) -> bool:
    return re.fullmatch("-?[0-9]{1,9}", name) is not None


def find(name: str, header: Sequence[str]) -> int | None:
    """As it is written, or else in any case."""
    if name in header:
        return header.index(name)
    folded = [each.casefold() for each in header]
    return folded.index(name.casefold()) if name.casefold() in folded else None
