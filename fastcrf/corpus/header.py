"""Whether a table's first row names its columns, if the user has not said."""

import re
from collections.abc import Sequence

from fastcrf.chain.schemes import is_entity_tag
from fastcrf.corpus.choice import find, index_of
from fastcrf.corpus.request import Request, is_number
from fastcrf.encoding.layout import FileLayout

TOKEN_NAMES = {"token", "tokens", "word", "words", "form", "text"}


def starts_with_header(rows: list[list[str]], width: int, is_csv: bool, request: Request) -> bool:
    first, trained = rows[0][:width], request.trained_on
    asked = [*request.columns, *request.label, *filter(None, [request.sequence])]
    if any(not is_number(name) and find(name, first) is not None for name in asked):
        return True
    # A cell may hold all of a sentence's tags, between spaces or as Python prints a list.
    first_items = [re.split("[ ']", cell.removeprefix("['"))[0] for cell in first]
    if any(map(is_entity_tag, first + first_items)):
        return False
    if trained and has_header_of(trained, first):
        return True
    if not is_csv:
        return False
    # CSV has one, unless the first row has a number, or a label or an ID that comes again.
    if any(map(str.isdecimal, first)):
        names = list(filter(None, first))
        return names == [str(number) for number in range(len(names))]  # as pandas numbers them
    others = [row for row in rows if row != rows[0]]
    for index, cell in enumerate(first):
        is_telling = index == width - 1 or any(map(str.isdigit, cell))
        if is_telling and any(row[index : index + 1] == [cell] for row in others):
            return False
    is_expected = width > 1 and not (trained and trained.format == "csv" and not trained.header)
    return is_expected or any(cell.casefold() in TOKEN_NAMES for cell in first)


def has_header_of(trained: FileLayout, row: Sequence[str]) -> bool:
    """Whether the row has the token's name from a model's header, and one more if it can."""
    if not (trained.columns and len(trained.header) == trained.width):
        return False
    token = trained.header[index_of(trained.columns[0], len(trained.header))]
    shared = [name for name in trained.header if find(name, row) is not None]
    return token in shared and len(shared) >= min(2, len(row))
