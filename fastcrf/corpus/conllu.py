"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its columns."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fastcrf._native.corpus.cells import columns_of
from fastcrf.corpus.choice import BOTH_INPUT_AND_LABEL, find
from fastcrf.corpus.lines import Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence, joined_labels, joined_tokens
from fastcrf.corpus.table import trimmed
from fastcrf.encoding.layout import FileLayout

FIELDS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
FIRST_ID = re.compile(r"(1|1-\d+|0\.1)\t")

_DECLARATION = re.compile(r"\n*# *global\.columns *=(.*)")


class Field(NamedTuple):
    """A column, or one key in a column of key=value pairs."""

    column: int
    key: str | None = None
    absent: str = "_"  # the value of a word that lacks the key

    def values(self, cells: list[str]) -> list[str]:
        if self.key is None:
            return cells
        return [pairs_in(cell).get(self.key) or self.absent for cell in cells]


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
    if request.unknown:  # a word that lacks the key is then not known to be outside every entity
        label = [field._replace(absent="") if field.absent == "O" else field for field in label]
    if set(columns) & set(label):
        raise ValueError(BOTH_INPUT_AND_LABEL)
    needed = max(len(declared), *(field.column + 1 for field in columns + label))
    # Some corpora add a column for each predicate of a sentence.
    widths = range(needed, sys.maxsize if extra else len(names) + 1)
    fields, not_words = columns + label, ("#", request.comment or "#")
    chosen = [field.column for field in fields]
    for first, block in blocks(source):
        lines, numbers = _words(path, first, block, not_words)
        cells = columns_of(lines, "\t", len(names), chosen, ())
        if cells is None:
            rows = map(partial(_checked_row, path, widths, chosen), lines, numbers)
            cells = list(map(list, zip(*rows, strict=True))) or [[] for _ in chosen]
        cells = list(map(Field.values, fields, cells))
        tokens, labels = joined_tokens(cells[: len(columns)]), joined_labels(cells[len(columns) :])
        yield Sentence(tokens, labels, numbers, path, first, block, layout)


def declared_names(source: Source) -> list[str]:
    return found[1].split() if (found := _DECLARATION.match(source.head_text)) else []


def _words(
    path: str, first: int, block: list[str], comments: tuple[str, ...]
) -> tuple[list[str], list[int]]:
    """The lines of words, without multiword ranges and empty nodes, and the number of each."""
    lines: list[str] = []
    numbers = []
    for number, line in enumerate(block, first):
        if line.startswith(f"{len(lines) + 1}\t") or (word := _id_of(line)) == str(len(lines) + 1):
            lines.append(line)
            numbers.append(number)
        elif not (line.startswith(comments) or re.fullmatch(r"\d+[-.]\d+", word)):
            remedy = (
                "number each sentence's words from 1, with a tab after the number, and a blank "
                "line between sentences but none inside"
            )
            problem = f"expected word {len(lines) + 1}, got {word[:60]!r}"
            raise error_in(path, number, problem, remedy)
    return lines, numbers


def _id_of(line: str) -> str:
    return line.partition("\t")[0].strip(" ")


def _checked_row(path: str, widths: range, chosen: list[int], line: str, number: int) -> list[str]:
    """The chosen cells of a row that may be padded or ragged."""
    row = trimmed(line.split("\t"))
    if len(row) not in widths or not all(row[index] for index in chosen):
        problem = (
            f"this CoNLL-U has {widths.start} columns parted by tabs, with _ in an empty one, "
            f"got {sum(map(bool, row))} in {line[:60]!r}"
        )
        raise error_in(path, number, problem, "mend the row")
    return [row[index] for index in chosen]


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
