"""Column files as CRF++ and Wapiti read them.

Any run of spaces and tabs parts the cells, and the label is the last. Every line is a token: there
are no headers or document marks, and no comments unasked. As in Wapiti, rows may differ in width.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from fastcrf._native.corpus.cells import columns_of
from fastcrf._warnings import warn
from fastcrf.corpus.choice import BOTH_INPUT_AND_LABEL, indices
from fastcrf.corpus.columns import at_spaces
from fastcrf.corpus.lines import Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence, joined_labels, joined_tokens
from fastcrf.encoding.errors import counted
from fastcrf.encoding.layout import FileLayout
from fastcrf.encoding.macros import MAX_COLUMNS


def read(source: Source, request: Request) -> Iterator[Sentence]:
    path, comment = source.path, (request.comment,) if request.comment else ()
    head = [
        (n, line) for n, line in enumerate(source.head, 1) if line and not line.startswith(comment)
    ]
    number, width = (head[0][0], len(at_spaces(head[0][1]))) if head else (1, MAX_COLUMNS)
    try:
        columns, label = _chosen(width, request)
    except ValueError as error:
        raise error_in(path, number, str(error)) from None
    layout = FileLayout("whitespace", _numbers(columns), _numbers(label), width)
    chosen = [*columns, *label]
    least = max(columns, default=0) + 1 + any(at > max(columns, default=0) for at in label)
    warns = bool(columns) and not source.is_head

    def row_by_row(lines: list[tuple[int, str]]) -> list[list[Any]]:
        """As `columns_of`, but a label in the last column is the last cell of any row."""
        nonlocal warns
        rows = [at_spaces(line) for _, line in lines]
        for (number, line), row in zip(lines, rows, strict=True):
            if len(row) < least or any(len(row) <= at < width - 1 for at in label):
                problem = f"expected {counted(least, 'column')}, got {len(row)}"
                raise error_in(path, number, f"{problem} in {line[:60]!r}")
            if len(row) != width and warns:
                problem = f"this row has {len(row)} columns, and the first has {width}"
                warn(str(error_in(path, number, problem, "is there a space in a token?")))
                warns = False
        inputs: list[list[Any]] = [[row[at] for row in rows] for at in columns]
        inputs = inputs or [[tuple(row[: len(row) - len(label)]) for row in rows]]
        return inputs + [[row[-1 if at == width - 1 else at] for row in rows] for at in label]

    as_rows = request.is_for_tagging
    for first, block in blocks(source):
        numbers: Sequence[int] = range(first, first + len(block))
        cells = columns_of(block, " ", width, chosen, comment, as_rows) if columns else None
        if cells is None:
            lines = [each for each in enumerate(block, first) if not each[1].startswith(comment)]
            cells, numbers = row_by_row(lines), [number for number, _ in lines]
        count = len(cells) - len(label)
        tokens, labels = joined_tokens(cells[:count]), joined_labels(cells[count:])
        yield Sentence(tokens, labels, numbers, path, first, block, layout)


def _chosen(width: int, request: Request) -> tuple[list[int], list[int]]:
    """The token's columns and the label's. A model without templates takes every cell: none."""
    trained, needed = request.trained_on, request.token_columns
    names, label_names = request.columns, request.label
    if trained and trained.format == "whitespace" and needed:
        names = names or trained.columns[:needed]
        if trained.label != (str(trained.width),):
            label_names = label_names or trained.label
    label = indices(label_names or ["-1"], width) if request.labelled else []
    if needed == 0:
        if names or label_names:
            raise ValueError("the model has no patterns, so every column is an attribute")
        return [], label
    others = [at for at in range(width) if at not in label]
    columns = (indices(names, width) if names else others)[:needed]
    if len(columns) < (needed := needed or 1):
        wanted = counted(needed, "column") + " and a label" * request.labelled
        raise ValueError(f"expected {wanted}, got {len(columns) + len(label)}")
    if set(columns) & set(label):
        raise ValueError(BOTH_INPUT_AND_LABEL)
    return columns, label


def _numbers(columns: list[int]) -> tuple[str, ...]:
    return tuple(str(at + 1) for at in columns)
