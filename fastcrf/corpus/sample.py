"""The first tokens of a file, set out by column to be judged."""

from collections.abc import Iterable
from itertools import chain, islice

from fastcrf.corpus import conllu
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import Table

SIZE = 500  # tokens. More give surer judgements, and slow the reading of small files.


class Sample:
    """Of some sentences, of which at least one has tokens. `request` is as it was settled."""

    def __init__(self, sentences: list[Sentence], request: Request) -> None:
        full = [each for each in sentences if each.tokens]
        self.request, self.first = request, full[0]
        self.layout, self.table = self.first.layout, self.first.table
        self.lengths = [len(each.tokens) for each in full]
        self.labels = _start_of(each.labels for each in full)
        self.blank_tokens = 0  # rows without a token, among those sampled

        tokens = _start_of(each.tokens for each in full)
        if self.layout.format == "crfsuite":
            tokens = [next(iter(attributes), "") for attributes in tokens]
        is_wide = isinstance(tokens[0], tuple)
        self.inputs: list[list[str]] = list(map(list, zip(*tokens))) if is_wide else [tokens]  # noqa: B905
        self.words = self.inputs[0]

        self.cells: list[list[str]] = []  # every column of a table
        self.comments: list[tuple[int, list[str]]] = []  # their lines and cells
        self.unread: dict[str, list[str]] = {}  # the columns that could be the label, by name
        self.keys: dict[str, list[str]] = {}  # the same, for the keys of CoNLL-U's MISC
        if self.layout.format == "conllu":
            self._add_conllu(full)
        elif self.table and self.layout.format != "tagged":
            self._add_table(self.table, sentences)

    def _add_table(self, table: Table, sentences: list[Sentence]) -> None:
        rows: list[list[str]] = []
        comment = self.request.comment
        for sentence in sentences:
            blank = set(sentence.blank_tokens[:SIZE])
            numbers = blank.union(sentence.lines[:SIZE])
            for number, text in islice(sentence.numbered_text(), 2 * SIZE):
                if number in numbers and len(rows) < SIZE:
                    rows.append(table.row(number, text))
                    self.blank_tokens += number in blank
                elif comment and text.startswith(comment) and not table.dialect.has_quotes:
                    self.comments.append((number, table.dialect.split(text)))
        self.cells = list(map(list, zip(*rows, strict=True)))
        read = {*table.choice.columns, *table.choice.label, table.choice.sequence}
        self.unread = {str(at + 1): each for at, each in enumerate(self.cells) if at not in read}

    def _add_conllu(self, sentences: list[Sentence]) -> None:
        rows = _start_of(
            (each.text[line - each.first_line].split("\t") for line in each.lines)
            for each in sentences
        )
        read = [name.upper() for name in self.layout.columns + self.layout.label]
        for name, column in zip(self.layout.header, zip(*rows), strict=False):  # noqa: B905
            if name == "MISC":
                keys = {key for cell in set(column) for key in conllu.pairs_in(cell)}
                for key in sorted(keys - {"_"})[:20]:
                    values = [conllu.pairs_in(c).get(key, "") for c in column if key in c]
                    self.keys[f"MISC.{key}"] = values
            elif name not in conllu.FIELDS and name.upper() not in read:
                self.unread[name] = list(column)


def _start_of(lists: Iterable[Iterable]) -> list:  # type: ignore[type-arg]
    return list(islice(chain.from_iterable(lists), SIZE))
