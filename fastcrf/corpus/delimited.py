"""CSV and its kin: a token a row, in cells that may be in quotes."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import Dialect, Record, Table, first_rows, trimmed
from fastcrf.encoding.errors import brief

_FIRST_ROWS = 500  # among which a first row that is no header should find its label again
_QUOTING = 'write a quote in a cell as "", with quotes around the cell'


def read(source: Source, request: Request) -> Iterator[Sentence]:
    if (opened := open_table("csv", source, request)) is None:
        return
    table, records = opened
    for sentence in table.sentences(records):
        if "\n" in "".join(sentence.text):
            _refuse_swallowed_rows(sentence, table)
        yield sentence


def comma_or_semicolon(row: str) -> str:
    """Whichever a row has more of outside its quotes."""
    return max(",;", key=re.sub('"[^"]*"', "", row).count)


def open_table(
    format: str, source: Source, request: Request
) -> tuple[Table, Iterator[Record]] | None:
    """None if the file has no rows."""
    comment = request.comment
    rows = (line for line in source.head if line and not (comment and line.startswith(comment)))
    first_row = next(rows, "")
    separator = request.separator or ("\t" if "\t" in first_row else comma_or_semicolon(first_row))
    # A space is a token, unless it follows every separator.
    is_spaced = first_row.count(separator + " ") == first_row.count(separator) > 0
    style: dict[str, Any] = {"delimiter": separator, "skipinitialspace": is_spaced, "strict": True}

    def split(record: str) -> list[str]:
        return trimmed(next(csv.reader([record + "\n"], **style)))

    def join(cells: Iterable[str]) -> str:
        csv.writer(text := io.StringIO(), delimiter=separator).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    head = first_rows(_records(source.only_head(), style, comment), _FIRST_ROWS)
    records = _records(source, style, comment)
    if not head:
        if row := next((each for each in records if each[2]), None):
            raise error_in(source.path, row[0], "too much comes before the first row's end")
        return None
    dialect = Dialect(separator, split, join, has_quotes=True)
    return Table.of(format, source.path, request, dialect, head), records


def _records(source: Source, style: dict[str, Any], comment: str | None) -> Iterator[Record]:
    number = source.first_line
    taken: list[str] = []

    def lines() -> Iterator[str]:
        """Each is also kept in `taken`, until its record is whole."""
        for line in source.lines():
            is_comment = comment and not taken and line.startswith(comment)
            taken.append(line)
            yield "\n" if is_comment else line + "\n"

    try:
        for row in csv.reader(lines(), **style):
            text = "\n".join(taken)
            if " " in text:
                row = trimmed(row)
            is_comment = text and not row
            yield number, text, row if any(row) else None if is_comment else []
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        if source.is_head and number + len(taken) == source.next_line:
            return  # the head ends inside quotes
        raise error_in(source.path, number, f"this is not CSV: {error}", _QUOTING) from None


def has_quoted_cell(text: str) -> bool:
    """Whether some cell between tabs has a quote in it, doubled as in CSV."""
    return re.search(r'(?<![^\t\n])"[^\t\n"]*(""[^\t\n"]*)+"(?![^\t\n])', text) is not None


def _refuse_swallowed_rows(sentence: Sentence, table: Table) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for number, record in sentence.numbered_text():
        if "\n" in record and number in sentence.lines:
            row, choice = table.row(number, record), table.choice
            for cell in [row[index] for index in choice.columns]:
                is_list = cell.startswith("[")  # of a whole sentence, which NumPy wraps
                if table.dialect.separator in cell.rpartition("\n")[0] and not is_list:
                    problem = f"a quote opens here and takes in the next rows, as {brief(cell)}"
                    raise error_in(sentence.path, number, problem, _QUOTING)
