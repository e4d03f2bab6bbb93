"""The first tokens of a file, set out by column to be judged."""

from collections.abc import Iterable
from itertools import accumulate, chain, islice
from typing import Any

from fastcrf.corpus import conllu
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import Table

SIZE = 500  # tokens. More give surer judgements, and slow the reading of small files.


class Sample:
    """Of some sentences, of which at least one has tokens. `request` is as it was settled."""

    def __init__(self, sentences: list[Sentence], request: Request) -> None:
        full = [each for each in sentences if each.tokens]
        self.request, self.first_line = request, full[0].lines[0]
        self.layout, self.table = full[0].layout, full[0].table
        self.lengths = [len(each.tokens) for each in full]
        self.sentences = sentences
        self.labels = _start_of(each.labels for each in full)

        tokens = _start_of(each.tokens for each in full)
        if self.layout.format == "crfsuite":  # where the first attribute stands for the token
            tokens = [next(iter(attributes), "") for attributes in tokens]
        self.inputs = _transposed(tokens) if isinstance(tokens[0], tuple) else [tokens]
        self.words = self.inputs[0]
        firsts = accumulate(self.lengths[:-1], initial=0)
        self.starts = [self.words[at] for at in firsts if at < SIZE]  # each sequence's first word

        self.cells: list[list[str]] = []  # every column of a table
        self.blank_tokens = 0  # how many of its rows were left out
        self.unread: dict[str, list[str]] = {}  # other columns that could be the label, by name
        self.keys: dict[str, list[str]] = {}  # the same, for the keys of CoNLL-U's MISC
        if self.layout.format == "conllu":
            self._add_conllu(full)
        elif self.table and self.layout.format != "tagged":
            self._add_table(self.table, sentences)

    def is_like(self, other: "Sample") -> bool:
        """Whether the same was read, in the same format."""
        names = ["inputs", "labels", "lengths"]
        is_same = all(getattr(self, name) == getattr(other, name) for name in names)
        return is_same and self.layout.format == other.layout.format

    def _add_table(self, table: Table, sentences: list[Sentence]) -> None:
        rows: list[list[str]] = []
        for sentence in sentences:
            blank = set(sentence.blank_tokens[:SIZE])
            numbers = blank.union(sentence.lines[:SIZE])
            for number, text in sentence.numbered_text():
                if len(rows) == SIZE:
                    break
                if number in numbers:
                    rows.append(table.row(number, text))
                    self.blank_tokens += number in blank
        self.cells = _transposed(rows)
        read = {*table.choice.columns, *table.choice.label, table.choice.sequence}
        self.unread = {str(at + 1): each for at, each in enumerate(self.cells) if at not in read}

    def _add_conllu(self, sentences: list[Sentence]) -> None:
        lines = _start_of([s.text[at - s.first_line] for at in s.lines[:SIZE]] for s in sentences)
        columns = _transposed(line.split("\t") for line in lines)
        read = [name.upper() for name in self.layout.columns + self.layout.label]
        for name, column in zip(self.layout.header, columns, strict=False):
            if name == "MISC":
                for cell in column:
                    for key, value in conllu.pairs_in(cell).items() if "=" in cell else []:
                        self.keys.setdefault(f"MISC.{key}", []).append(value)
            elif name not in conllu.FIELDS and name.upper() not in read:
                self.unread[name] = column


def _start_of(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return list(islice(chain.from_iterable(lists), SIZE))


def _transposed(rows: Iterable[Iterable[str]]) -> list[list[str]]:
    return list(map(list, zip(*rows, strict=False)))
