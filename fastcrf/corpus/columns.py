"""Column files: a token a line, in cells parted by tabs or spaces."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from fastcrf._native.corpus.cells import columns_of
from fastcrf.corpus.conllu import declared_names
from fastcrf.corpus.lines import DOCUMENT_START, Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import FIRST_ROWS, Dialect, Record, Table, trimmed
from fastcrf.encoding.layout import FileLayout

_METADATA = re.compile(r"# (\S+( \S+)? =( |$)|newdoc\b|newpar\b|id [^ \t]{8,})")


def at_tabs(line: str) -> list[str]:
    cells = line.split("\t")
    return trimmed(cells) if " " in line else cells


def at_spaces(line: str) -> list[str]:
    # A bare str.split would take no-break spaces too.
    return list(filter(None, line.replace("\t", " ").split(" ")))


TABS = Dialect("\t", at_tabs, "\t".join)
SPACES = Dialect(" ", at_spaces, " ".join)
_ONE_COLUMN = Dialect(" ", at_spaces, "\t".join)


def read(source: Source, request: Request) -> Iterator[Sentence]:
    if not (head := _first_rows(source, request.comment)):
        yield from _only_comments(source, request.comment)
        return
    row = head[0][1]
    dialect = TABS if "\t" in row else SPACES if " " in row.strip(" ") else _ONE_COLUMN
    rows = [(number, line, dialect.split(line)) for number, line in head]
    table = Table.of("columns", source.path, request, dialect, rows, declared_names(source))
    if table.choice.sequence is not None:
        yield from table.sentences(_records(table, source.first_line, source.lines()))
        return
    separator, width, chosen = dialect.separator, table.width, table.chosen
    not_rows = tuple(filter(None, [DOCUMENT_START, request.comment, table.heading]))
    as_rows = request.is_for_tagging
    for first, block in blocks(source):
        # The usual block, of any comments and then of full rows, is split in one go.
        start, end = 0, len(block)
        while start < end and block[start][0] == "#" and _is_comment(table, block[start], True):
            start += 1
        if columns := columns_of(block[start:], separator, width, chosen, not_rows, as_rows):
            yield table.sentence(first, block, columns, range(first + start, first + end))
        else:
            yield from table.sentences(_records(table, first, block))


def _first_rows(source: Source, comment: str | None) -> list[tuple[int, str]]:
    """Rows that start with the token # count only if there are no others."""

    def rows() -> Iterator[tuple[int, str]]:
        return (pair for pair in enumerate(source.head, 1) if not _is_no_row(pair[1], comment))

    plain = (pair for pair in rows() if pair[1] != "#" and not pair[1].startswith("# "))
    return list(islice(plain, FIRST_ROWS)) or list(islice(rows(), FIRST_ROWS))


def _is_no_row(line: str, comment: str | None) -> bool:
    starts = (DOCUMENT_START, comment or DOCUMENT_START)
    return not line or line.startswith(starts) or (line[0] == "#" and bool(_METADATA.match(line)))


def _only_comments(source: Source, comment: str | None) -> Iterator[Sentence]:
    for first, block in blocks(source):
        if not all(_is_no_row(line, comment) for line in block):
            raise error_in(source.path, first, "too many comments come before the first row")
        yield Sentence([], [], [], source.path, first, block, FileLayout("columns"))


def _records(table: Table, first: int, lines: Iterable[str]) -> Iterator[Record]:
    split, comment = table.dialect.split, table.request.comment
    is_at_start = True
    for number, line in enumerate(lines, first):
        if not line or line.startswith(DOCUMENT_START):
            is_at_start = True
            yield number, line, []
        elif (comment or line[0] == "#") and _is_comment(table, line, is_at_start):
            yield number, line, None
        else:
            is_at_start = line == table.heading
            yield number, line, split(line)


def _is_comment(table: Table, line: str, is_at_start: bool) -> bool:
    """Unless the user says otherwise, # is a token wherever it could be one."""
    if table.request.comment and line.startswith(table.request.comment):
        return True
    cannot_be_row = table.dialect is TABS and "\t" not in line
    if is_at_start and cannot_be_row and (line == "#" or line.startswith("# ")):
        return True
    return (is_at_start or cannot_be_row) and _METADATA.match(line) is not None
