"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterable, Iterator

from fastcrf.corpus.lines import blocks, error_in
from fastcrf.corpus.sentence import Request, Sentence, joined_labels, joined_tokens
from fastcrf.encoding.layout import FileLayout

FIELDS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]


def read(path: str, lines: Iterable[str], request: Request) -> Iterator[Sentence]:
    layout = FileLayout("conllu", request.columns or ("FORM",), request.label or ("UPOS",))
    columns, label = list(map(_index, layout.columns)), list(map(_index, layout.label))
    if request.labelled and set(columns) & set(label):
        raise ValueError("a column cannot be both input and label; check --columns and --label")
    for first, block in blocks(path, lines):
        rows, numbers = _words(path, first, block)
        tokens = joined_tokens([[row[index] for row in rows] for index in columns])
        labels = []
        if request.labelled:
            labels = joined_labels([[row[index] for row in rows] for index in label])
        yield Sentence(tokens, labels, numbers, path, first, block, layout)


def _words(path: str, first: int, block: list[str]) -> tuple[list[list[str]], list[int]]:
    """The rows of words, without multiword ranges and empty nodes, and the line of each."""
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(block, first):
        if line[0] == "#":
            continue
        row = line.split("\t")
        if " " in line:
            row = [cell.strip(" ") or cell for cell in row]
        if len(row) != len(FIELDS) or not all(row):
            raise error_in(
                path,
                number,
                f"CoNLL-U has 10 columns parted by tabs, with _ in an empty one, got "
                f"{sum(map(bool, row))} in {line[:60]!r}; mend the row, or pass --format columns",
            )
        if row[0] == str(len(rows) + 1):
            rows.append(row)
            numbers.append(number)
        elif not re.fullmatch(r"\d+[-.]\d+", row[0]):
            raise error_in(
                path,
                number,
                f"expected word {len(rows) + 1}, got {row[0][:60]!r}; number each sentence's words "
                "from 1, with a blank line between sentences and none inside",
            )
    return rows, numbers


def _index(name: str) -> int:
    for index, field in enumerate(FIELDS):
        if name.upper() in (field, str(index + 1)):
            return index
    raise ValueError(f"CoNLL-U's columns are {', '.join(FIELDS)}, or 1 to 10, got {name!r}")
