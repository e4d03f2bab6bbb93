"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its columns."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fastcrf.corpus.choice import BOTH_INPUT_AND_LABEL, find
from fastcrf.corpus.lines import Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence, joined_labels, joined_tokens
from fastcrf.encoding.layout import FileLayout

FIELDS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
FIRST_ID = re.compile(r"(1|1-\d+|0\.1)\t")

_DECLARATION = re.compile(r"\n*# *global\.columns *=(.*)")


class Field(NamedTuple):
    """A column, or one key in a column of key=value pairs."""

    column: int
    key: str | None = None
    absent: str = "_"  # the value of a word that lacks the key

    def values(self, rows: list[list[str]]) -> list[str]:
        column = self.column
        if self.key is None:
            return [row[column] for row in rows]
        return [pairs_in(row[column]).get(self.key) or self.absent for row in rows]


def pairs_in(cell: str) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in cell.split("|"))


def read(source: Source, request: Request) -> Iterator[Sentence]:
    path, declared = source.path, declared_names(source) or FIELDS
    # Columns past the declared ones are known by their numbers.
    extra = range(len(declared), source.first_row.count("\t") + 1)
    names = (*declared, *(str(index + 1) for index in extra))
    default_label = "UPOS" if find("UPOS", names) is not None else names[-1]
    layout = FileLayout(
        "conllu", request.columns or ("FORM",), request.label or (default_label,), header=names
    )
    columns = [field_called(name, names, path) for name in layout.columns]
    label = [field_called(name, names, path) for name in layout.label if request.labelled]
    if set(columns) & set(label):
        raise ValueError(BOTH_INPUT_AND_LABEL)
    needed = max(len(declared), *(field.column + 1 for field in columns + label))
    # Some corpora add a column for each predicate of a sentence.
    widths = range(needed, 1001 if extra else len(names) + 1)
    for first, block in blocks(source):
        rows, numbers = _words(path, first, block, widths, request.comment or "#")
        cells = [field.values(rows) for field in columns + label]
        for field, values in zip(columns + label, cells, strict=True):
            if not all(values):
                problem = f"column {field.column + 1} is empty"
                raise error_in(path, numbers[values.index("")], problem, "write _ for no value")
        tokens, labels = joined_tokens(cells[: len(columns)]), joined_labels(cells[len(columns) :])
        yield Sentence(tokens, labels, numbers, path, first, block, layout)


def declared_names(source: Source) -> list[str]:
    return found[1].split() if (found := _DECLARATION.match(source.head_text)) else []


def _words(
    path: str, first: int, block: list[str], widths: range, comment: str
) -> tuple[list[list[str]], list[int]]:
    """The rows of words, without multiword ranges and empty nodes, and the line of each."""
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(block, first):
        row = line.split("\t")
        if " " in line:
            row = [cell.strip(" ") or cell for cell in row]
        if row[0] == str(len(rows) + 1) and len(row) in widths:
            rows.append(row)
            numbers.append(number)
        elif line.startswith(("#", comment)) or re.match(r"\d+[-.]\d+ *\t", line):
            continue
        elif len(row) not in widths:
            problem = (
                f"this CoNLL-U has {widths.start} columns parted by tabs, with _ in an empty one, "
                f"got {len(row)} in {line[:60]!r}"
            )
            raise error_in(path, number, problem, "mend the row")
        else:
            raise error_in(
                path,
                number,
                f"expected word {len(rows) + 1}, got {row[0][:60]!r}",
                "number each sentence's words from 1, with a blank line between sentences and "
                "none inside",
            )
    return rows, numbers


def field_called(name: str, names: Sequence[str], path: str) -> Field:
    numbers = [str(index + 1) for index in range(len(names))]
    column, _, key = name.partition(".")
    for text, in_cell in [(name, None), (column, key or None)]:
        if (index := numbers.index(text) if text in numbers else find(text, names)) is not None:
            # A word with no entry in MISC is outside every entity.
            return Field(index, in_cell, "O" if names[index] == "MISC" and in_cell else "_")
    raise error_in(
        path,
        1,
        f"this CoNLL-U's columns are {', '.join(names)}, or 1 to {len(names)}, got {name!r}",
        "choose among them with --columns and --label",
    )
