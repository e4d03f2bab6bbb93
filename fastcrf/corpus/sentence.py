"""What the readers of every format take and give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fastcrf.corpus.lines import error_in
from fastcrf.encoding.layout import FileLayout


class Request(NamedTuple):
    """How to read a file. What is left out comes from the model, if any, or is a default."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    encoding: str = "utf-8"
    segment: bool = False
    labelled: bool = True  # whether to read labels
    trained_on: FileLayout | None = None
    token_columns: int | None = None  # how many a model needs


class Sentence(NamedTuple):
    """A sequence in its file. One with no tokens only carries lines, such as comments."""

    tokens: list[Any]
    labels: list[Any]  # empty if not asked for
    lines: Sequence[int]  # each token's, from 1
    path: str
    first_line: int
    text: list[str]  # the lines from that one on
    layout: FileLayout
    separator: str = "\t"
    weight: float = 1.0

    def error(self, token: int | None, problem: str) -> ValueError:
        line = self.first_line if token is None else self.lines[token]
        return error_in(self.path, line, problem)


def joined_labels(columns: Sequence[Sequence[Any]]) -> list[Any]:
    """One label from each token's cells in some columns."""
    if len(columns) == 1:
        return list(columns[0])
    return ["|".join(map(str, cells)) for cells in zip(*columns, strict=True)]


def joined_tokens(columns: Sequence[Sequence[str]]) -> list[Any]:
    """A string for each token if there is one column, and otherwise a tuple."""
    return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))
