"""A sequence a row, with its words in one cell and its labels in another, or in another file."""

import ast
import re
from collections.abc import Iterator
from itertools import zip_longest

from fastcrf.corpus import delimited
from fastcrf.corpus.columns import TABS, at_spaces
from fastcrf.corpus.lines import Source, display_name, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import FIRST_ROWS, Record, Table, first_rows

# An item of a list as Python or NumPy prints one, which is how pandas saves it in a cell.
_ITEM = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?[0-9]{1,9}\b"""
_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})[,\s]*)+\]")


def read(source: Source, request: Request) -> Iterator[Sentence]:
    if request.separator:
        opened = delimited.open_table("parallel", source, request)
    elif head := first_rows(_records(source.only_head(), request), FIRST_ROWS):
        opened = Table.of("parallel", source.path, request, TABS, head), _records(source, request)
    else:
        opened = None
    if opened is None:
        return
    table, records = opened
    for number, text, row in records:
        if row and not table.is_header(number, text):
            yield _sentence(table, number, text, row)
        elif text:
            yield Sentence([], [], [], source.path, number, [text], table.layout, table)


def _records(source: Source, request: Request) -> Iterator[Record]:
    for number, line in enumerate(source.lines(), source.first_line):
        is_row = line and not (request.comment and line.startswith(request.comment))
        yield number, line, TABS.split(line) if is_row else None


def _sentence(table: Table, number: int, text: str, row: list[str]) -> Sentence:
    if len(row) != table.width:
        row = table.fitted(number, text, row)
    columns = [items_of(row[index]) for index in table.chosen]
    count = len(columns[0])
    for index, items in zip(table.chosen, columns, strict=True):
        if len(items) != count:
            where = f"column {index + 1}"
            if table.request.labels_from and index in table.choice.label:
                where = f"this line of {display_name(table.request.labels_from)}"
            problem = f"expected an item for each of {count} words in {where}, got {len(items)}"
            remedy = "if this line is a header, pass --header" if number == table.line else ""
            raise error_in(table.path, number, problem, remedy)
    return table.sentence(number, [text], columns, [number] * count)


def is_list(cell: str) -> bool:
    return cell.startswith("[") and _LIST.fullmatch(cell) is not None


def items_of(cell: str) -> list[str]:
    if is_list(cell):
        try:
            return [
                ast.literal_eval(item) if "\\" in item else item[1:-1] if item[0] in "'\"" else item
                for item in re.findall(_ITEM, cell)
            ]
        except SyntaxError:  # an escape that Python never prints, so it is a sentence
            pass
    return at_spaces(cell.replace("\n", " ").replace("\x02", " "))  # PaddleNLP's separator


def pasted(words: Source, labels: Source, format: str) -> Iterator[str]:
    """Each line of one file, with that of the other as its last column."""
    pairs = zip_longest(words.lines(), labels.lines(), fillvalue="")
    separator = "\t" if format == "parallel" or "\t" in words.first_row else " "
    for number, (line, label) in enumerate(pairs, 1):
        if bool(line) != bool(label):
            has, lacks = (words, labels) if line else (labels, words)
            problem = f"this line has nothing beside it in {display_name(lacks.path)}"
            raise error_in(has.path, number, problem, "the two files must match line for line")
        if format == "parallel":
            line, label = line.replace("\t", " "), label.replace("\t", " ")
        yield f"{line}{separator}{label}\n"
