"""Rows of cells, whatever parts the cells, and the sentences that they make."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import Self
from unicodedata import normalize

from fastcrf.corpus.choice import MARK_UNKNOWN, Choice, LackingColumn, choose, if_sentences
from fastcrf.corpus.header import starts_with_header
from fastcrf.corpus.lines import MAX_BLOCK, error_in, too_long
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence, joined_labels, joined_tokens
from fastcrf.encoding.errors import counted
from fastcrf.encoding.layout import FileLayout

# Its line, its text and its cells. A comment has None for them, and a break between sequences [].
Record = tuple[int, str, list[str] | None]
Row = tuple[int, str, list[str]]

FIRST_ROWS = 5  # enough to show a title, and a row after the header


@dataclass(frozen=True)
class Dialect:
    """How a row's text is parted into cells, and put together again."""

    separator: str
    split: Callable[[str], list[str]]
    join: Callable[[Iterable[str]], str]
    has_quotes: bool = False


@dataclass(frozen=True)
class Table:
    path: str
    request: Request
    dialect: Dialect
    line: int  # of the first row, or of the header
    first_text: str  # of the same
    has_header: bool
    width: int
    names: Sequence[str]  # of the columns, if they have any
    choice: Choice
    layout: FileLayout

    @classmethod
    def of(
        cls, format: str, path: str, request: Request, dialect: Dialect, head: list[Row],
        names: Sequence[str] = (),
    ) -> Self:  # fmt: skip
        """From the first rows. `names` are those of the columns, unless a header gives them."""
        (line, text, first), rows = head[0], [cells for _, _, cells in head]
        width = len(first)
        while width > 1 and not any(_cell(row, width - 1) for row in rows):
            width -= 1  # a spreadsheet may end each row with empty cells
        has_header = request.header
        if has_header is None:
            has_header = not names and starts_with_header(rows, width, dialect.has_quotes, request)
        names = first[:width] if has_header else names if len(names) == width else ()
        try:
            choice = choose(format, width, names, rows[has_header:FIRST_ROWS], request)
        except LackingColumn as error:
            raise error_in(path, line, str(error), is_final=True) from None
        except ValueError as error:
            problem, _, remedy = str(error).partition("; ")
            is_alone = len(list(filter(None, first))) == 1 and max(map(len, rows)) > 1
            if is_alone and not request.unknown:
                remedy = "if this line is a title, remove it" + if_sentences(request)
                remedy += ", or name its start with --comment" * text.startswith("#")
            raise error_in(path, line, problem, remedy) from None
        for number, _, row in head[has_header : has_header + 1]:
            if choice.sequence is not None and not _cell(row, choice.sequence):
                raise error_in(path, number, "the first row has nothing in the --sequence column")
        layout = FileLayout(
            format,
            tuple(str(index + 1) for index in choice.columns),
            tuple(str(index + 1) for index in choice.label if request.labelled),
            width,
            header=tuple(names),
            sequence=None if choice.sequence is None else str(choice.sequence + 1),
            separator=dialect.separator if dialect.has_quotes or format == "tagged" else None,
        )
        return cls(path, request, dialect, line, text, has_header, width, names, choice, layout)

    @cached_property
    def chosen(self) -> list[int]:
        """The columns that are read: the token's, and then any of the label."""
        return [*self.choice.columns, *(self.choice.label if self.request.labelled else [])]

    @cached_property
    def heading(self) -> str | None:
        return self.first_text if self.has_header else None

    def is_header(self, number: int, text: str) -> bool:
        """Joined files repeat theirs, but a single name might be a token too."""
        return text == self.heading and (self.width > 1 or number == self.line)

    def sentences(self, records: Iterable[Record]) -> Iterator[Sentence]:
        """They end at a break, or if a column names them, only where the name changes."""
        width, sequence, heading = self.width, self.choice.sequence, self.heading
        first, name, was_break = 0, "", False
        text: list[str] = []
        cells: list[str] = []
        numbers: list[int] = []
        for number, record, row in records:
            # A break, such as a header or -DOCSTART-, is in a sentence of its own, with no tokens.
            is_break = is_renamed = False
            if record == heading and self.is_header(number, record):
                row, name, is_break = None, "", True
            elif row:
                if len(row) != width:
                    row = self.fitted(number, record, row)
                if sequence is not None and row[sequence] not in ("", name):
                    is_renamed = normalize("NFKC", row[sequence]) != normalize("NFKC", name)
                    name = row[sequence]
            elif row is not None:
                is_break = sequence is None or not numbers or self.request.in_dialogue
            if text and (is_break or was_break or (is_renamed and numbers)):
                yield self._checked(first, text, cells, numbers)
                text, cells, numbers = [], [], []
            was_break = is_break
            if text or record:
                first = first if text else number
                text.append(record)
                if row:
                    cells += row
                    numbers.append(number)
                if len(text) > MAX_BLOCK:
                    raise too_long(self.path, first)
        if text:
            yield self._checked(first, text, cells, numbers)

    def sentence(
        self, first: int, text: list[str], columns: list[list[str]], numbers: Sequence[int],
        blank_tokens: Sequence[int] = (),
    ) -> Sentence:  # fmt: skip
        """From the `chosen` columns of some rows."""
        count = len(self.choice.columns)
        tokens, labels = joined_tokens(columns[:count]), joined_labels(columns[count:])
        return Sentence(
            tokens, labels, numbers, self.path, first, text, self.layout, self, blank_tokens
        )

    def _checked(
        self, first: int, text: list[str], cells: list[str], numbers: list[int]
    ) -> Sentence:
        """From rows end to end. Those with no token are left out, and the others need a label."""
        columns, blank = [cells[index :: self.width] for index in self.chosen], []
        if not all(words := columns[0]):
            blank = [number for number, word in zip(numbers, words, strict=True) if not word]
            columns = [list(compress(column, words)) for column in columns]
            numbers = list(compress(numbers, words))
        count = len(self.choice.columns)
        for index, column in zip(self.chosen[count:], columns[count:], strict=True):
            if not (all(column) or self.request.unknown):
                problem = f"column {index + 1} is empty"
                raise error_in(self.path, numbers[column.index("")], problem, "fill it in")
        return self.sentence(first, text, columns, numbers, blank)

    def fitted(self, number: int, text: str, row: list[str]) -> list[str]:
        """A row of the wrong width, if only blank cells at one of its ends are to blame."""
        missing = self.width - len(row)
        if missing < 0 and not any(row[self.width :]):
            return row[: self.width]
        if self.dialect.separator == " ":
            # Where rows are not indented, spaces in the token's place are the token, or its gap.
            if missing == 1 and text.startswith(" ") and not self.first_text.startswith(" "):
                return [" " if text.startswith("  ") else "", *row]
        elif missing > 0 and (self.has_header or (missing, self.choice.sequence) == (1, len(row))):
            return row + [""] * missing
        problem = (
            f"expected {counted(self.width, 'column')} as on line {self.line}, "
            f"got {len(row)} in {text[:60]!r}"
        )
        raise error_in(self.path, number, problem, self._ragged_remedy(number, text, row))

    def _ragged_remedy(self, number: int, text: str, row: list[str]) -> str:
        width, separator = self.width, self.dialect.separator
        if self.request.unknown:
            return MARK_UNKNOWN
        if text.startswith("#"):
            remedy = "write a comment as '# key = value', or name its start with --comment"
        elif separator == " " and "\t" in text:
            remedy = f"if line {self.line} is a title, remove it, or else give it tabs too"
        elif separator == " " and len(row) > width:
            remedy = "if a token has spaces in it, part the columns with tabs"
        elif self.dialect.has_quotes and len(row) > width:
            remedy = f"put a cell that has {separator!r} in quotes, and remove any title"
        else:
            parted = {"\t": "one tab", " ": "spaces"}.get(separator, repr(separator))
            remedy = f"give each row the same columns, parted by {parted}"
        if separator == " " and self.request.labelled and number < self.line + FIRST_ROWS:
            remedy += ". If each line is a sentence, name the file of its labels with --labels-from"
            remedy += ", or learn its spaces with --segment" * (self.request.token_columns is None)
        return remedy + if_sentences(self.request)

    def row(self, number: int, text: str) -> list[str]:
        """The cells of a row that was read."""
        row = self.dialect.split(text)
        return row if len(row) == self.width else self.fitted(number, text, row)


def trimmed(cells: list[str]) -> list[str]:
    """Without the spaces around each, unless it has nothing else."""
    return [cell.strip(" ") or cell for cell in cells]


def first_rows(records: Iterable[Record], count: int) -> list[Row]:
    return list(islice(((number, text, row) for number, text, row in records if row), count))


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""
