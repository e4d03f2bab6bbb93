"""What the readers of every format give."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcrf.corpus.lines import error_in
from fastcrf.encoding.alignment import CharacterSpan
from fastcrf.encoding.layout import FileLayout

if TYPE_CHECKING:
    from fastcrf.corpus.table import Table


class Document(NamedTuple):
    """The raw text that a sequence was cut from, with each token's offsets and the true spans."""

    text: str
    starts: list[int]
    ends: list[int]
    place: str = ""  # what starts a message about it, if its line may not be enough
    spans: Sequence[CharacterSpan] = ()  # all of them, whether or not the labels can hold them
    remarks: Sequence[tuple[str, CharacterSpan]] = ()  # for warnings
    padded: int = 0  # how many spans had white space at an end

    def offsets(self, start: int, end: int) -> tuple[int, int]:
        """Those of ``tokens[start:end]``."""
        return self.starts[start], self.ends[end - 1]


class Sentence(NamedTuple):
    """A sequence in its file. One with no tokens only carries lines, such as comments."""

    tokens: list[Any]
    labels: list[Any]  # empty if not asked for
    lines: Sequence[int]  # each token's, from 1
    path: str
    first_line: int
    text: list[str]  # the lines from that one on; a record of CSV or JSON is one item
    layout: FileLayout
    table: "Table | None" = None  # if the format has cells
    blank_tokens: Sequence[int] = ()  # the lines of rows that were left out for having no token
    weight: float = 1.0
    document: Document | None = None
    is_rejected: bool = False  # by its annotator, and so left with no tokens

    def error(self, token: int | None, problem: str) -> ValueError:
        line = self.first_line if token is None else self.lines[token]
        return error_in(self.path, line, problem)

    def numbered_text(self) -> Iterator[tuple[int, str]]:
        number = self.first_line
        for record in self.text:
            yield number, record
            number += record.count("\n") + 1


def joined_labels(columns: Sequence[list[Any]]) -> list[Any]:
    """One label from each token's cells in some columns. It is unknown if any of them is."""
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return [None if None in cells else "|".join(map(str, cells)) for cells in rows]


def joined_tokens(columns: Sequence[list[str]]) -> list[Any]:
    """A string for each token if there is one column, and otherwise a tuple."""
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
