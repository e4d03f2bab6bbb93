"""The text that `fastcrf tag` writes: its input with more columns, or JSON Lines."""

import argparse
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastcrf._escaping import on_one_line
from fastcrf.chain.spans import Span
from fastcrf.cli.fill import Filler
from fastcrf.cli.output import LabelCells, as_json, note
from fastcrf.corpus.formats import SEQUENCE_A_LINE
from fastcrf.corpus.json_records import as_record
from fastcrf.corpus.plain_text import words_of
from fastcrf.corpus.sentence import Sentence
from fastcrf.model.entities import Entity
from fastcrf.model.model import Candidate, Model, layout_of


class Tagged(NamedTuple):
    """A sentence's best labels, and whatever else was asked for."""

    sentence: Sentence
    labels: list[Any]
    confidence: list[float] | None
    nbest: list[Candidate] | None
    spans: list[Span] | None


class Writer:
    """Takes a file's sentences in their order, the last included."""

    def __init__(self, options: argparse.Namespace, model: Model, is_dialogue: bool) -> None:
        trained_on = layout_of(model).file
        self.cells = {separator: LabelCells(separator) for separator in "\t "}
        self.space = "" if trained_on and trained_on.characters else " "  # between tokens
        self.as_json, self.nbest, self.is_dialogue = options.json, options.nbest, is_dialogue
        self.is_plain = not (options.confidence or options.nbest)
        self.filler = Filler(options, model) if options.fill else None
        self.names = ["predicted", *(f"predicted_{n + 1}" for n in range(1, options.nbest or 1))]
        self.names += ["confidence"] * options.confidence
        self.next_line = 1  # of the input
        self.is_first = True

    def text_of(self, tagged: Tagged) -> str:
        sentence = tagged.sentence
        format, segment = sentence.layout.format, sentence.layout.segment
        if not sentence.text:
            return self._ending(sentence)
        if self.as_json:
            is_sequence = sentence.tokens or (
                sentence.document or (format in ("json", "jsonl") and sentence.layout.columns)
            )
            return as_json(_record(tagged, self.space)) + "\n" if is_sequence else ""
        if format == "spans":
            return self._with_entities(tagged)
        if format == "text" and segment and self.is_plain and sentence.tokens:
            # A space that the text has already stays.
            pairs = zip(tagged.labels, sentence.labels, strict=True)
            labels = [guessed if given in "BM" else given for guessed, given in pairs]
            return self._in_place(sentence, words_of(sentence.tokens, labels))
        if format == "text" or segment or (format in SEQUENCE_A_LINE and not self.filler):
            return self._a_token_a_line(tagged)
        if format in ("json", "jsonl"):
            return self._in_json(tagged)
        if self.filler and format == "conllu":  # which has one blank line after each sentence
            return self.filler.text_of(sentence, tagged.labels) + "\n" * (1 + bool(sentence.tokens))
        if self.filler:
            return self._in_place(sentence, self.filler.text_of(sentence, tagged.labels))
        if format == "conllu" and self.is_first:
            note("the labels go in an extra column, which CoNLL-U forbids; --fill keeps it valid")
        self.is_first = False
        heading = _heading(tagged) if format != "csv" else ""  # which has no comments
        return self._in_place(sentence, self._with_columns(tagged), heading)

    def _ending(self, end: Sentence) -> str:
        if end.layout.format == "json" and not (self.as_json or end.layout.segment):
            return "[]\n" if self.is_first else "\n]\n"
        return "\n" * (end.first_line - self.next_line) if self.next_line > 1 else ""

    def _in_place(self, sentence: Sentence, lines: str, heading: str = "") -> str:
        """After the blank lines that the input has there, so that its lines keep their numbers."""
        # In a dialogue, the blank line that ends an answer cannot wait for the next question.
        layout, skipped = sentence.layout, sentence.first_line - self.next_line
        ends_with_blank = layout.format not in SEQUENCE_A_LINE and not layout.sequence
        lines += "\n" * (1 + (self.is_dialogue and ends_with_blank and bool(sentence.tokens)))
        self.next_line = sentence.first_line + lines.count("\n")
        return "\n" * skipped + heading + lines

    def _a_token_a_line(self, tagged: Tagged) -> str:
        """For input that has no line for each token to add to."""
        sentence = tagged.sentence
        if not sentence.tokens:
            return ""
        tokens = sentence.tokens
        if sentence.layout.format != "text":  # where a token may have several columns, or a tab
            cells = ([each] if isinstance(each, str) else each for each in tokens)
            tokens = ["\t".join(map(on_one_line, each)) for each in cells]
        return _heading(tagged) + _as_rows([tokens, *self._columns(tagged, "\t")], "\t") + "\n\n"

    def _in_json(self, tagged: Tagged) -> str:
        sentence = tagged.sentence
        if not sentence.layout.columns:  # a comment
            return sentence.text[0] + "\n"
        record = as_record(json.loads(sentence.text[0]))
        if self.filler:
            text = as_json(self.filler.record_of(sentence, record, tagged.labels))
        else:
            text = as_json(record | {"predicted": tagged.labels} | _extras(tagged))
        if sentence.layout.format == "jsonl":
            return text + "\n"
        before, self.is_first = "[\n" if self.is_first else ",\n", False
        return before + text

    def _with_entities(self, tagged: Tagged) -> str:
        """A raw text's record. Those of an array come out on lines too."""
        sentence, document = tagged.sentence, tagged.sentence.document
        if self.filler or not self.is_plain:
            raise ValueError(
                "a raw text has no column to fill, and no tokens to give more about; pass --json "
                "for its tokens, or leave out --fill, --confidence and --nbest"
            )
        if not document:  # a comment
            return sentence.text[0] + "\n"
        entities = []
        for span in tagged.spans or []:
            start, end = document.offsets(span.start, span.end)
            entities.append(Entity(start, end, *span[2:], document.text[start:end])._asdict())
        return as_json(json.loads(sentence.text[0]) | {"predicted": entities}) + "\n"

    def _with_columns(self, tagged: Tagged) -> str:
        sentence, table = tagged.sentence, tagged.sentence.table
        separator = " " if table and table.dialect.separator == " " and table.width > 1 else "\t"
        columns = self._columns(tagged, separator)
        # Such rows may need quotes, or empty cells to make up their width.
        is_rewritten = table and (table.dialect.has_quotes or table.names or table.layout.sequence)
        if len(sentence.text) == len(sentence.tokens) and not is_rewritten:
            return _as_rows([sentence.text, *columns], separator)

        added: dict[int, Sequence[str]] = dict.fromkeys(sentence.blank_tokens, "_" * len(columns))
        added.update(zip(sentence.lines, zip(*columns, strict=True), strict=True))

        def extended(number: int, line: str) -> str:
            cells = added.get(number, ())
            if sentence.layout.format == "conllu" and not cells and line[0].isdigit():
                cells = "_" * len(columns)  # a range or an empty node: a row, but not a token
            elif table and table.is_header(number, line):
                cells = self.names
            if cells and table and is_rewritten:
                return table.dialect.join([*table.row(number, line), *cells])
            return separator.join([line, *cells])

        return "\n".join(extended(*pair) for pair in sentence.numbered_text())

    def _columns(self, tagged: Tagged, separator: str) -> list[list[str]]:
        paths: list[list[Any]] = (
            [each.labels for each in tagged.nbest] if tagged.nbest else [tagged.labels]
        )
        paths += [["_"] * len(tagged.labels)] * ((self.nbest or 1) - len(paths))
        columns = [list(map(self.cells[separator].__getitem__, path)) for path in paths]
        if tagged.confidence is not None:
            columns.append([f"{chance:.4f}" for chance in tagged.confidence])
        return columns


def _as_rows(columns: list[list[str]], separator: str) -> str:
    """In one join, which spares making a string for each row."""
    step = 2 * len(columns)
    parts = ([separator] * (step - 1) + ["\n"]) * len(columns[0])
    for at, column in enumerate(columns):
        parts[2 * at :: step] = column
    parts.pop()
    return "".join(parts)


def _heading(tagged: Tagged) -> str:
    if not (tagged.nbest and tagged.labels):
        return ""
    return f"# probabilities = {' '.join(f'{each.probability:.4g}' for each in tagged.nbest)}\n"


def _record(tagged: Tagged, space: str) -> dict[str, Any]:
    sentence = tagged.sentence
    record: dict[str, Any] = {"line": sentence.lines[0] if sentence.lines else sentence.first_line}
    if has_text := sentence.layout.format != "crfsuite":
        record["tokens"] = [each if isinstance(each, str) else each[0] for each in sentence.tokens]
    record["labels"] = tagged.labels
    if tagged.spans is not None:
        record["spans"] = [span._asdict() for span in tagged.spans]
        for span in record["spans"] if has_text else []:
            span["text"] = space.join(record["tokens"][span["start"] : span["end"]])
    return record | _extras(tagged)


def _extras(tagged: Tagged) -> dict[str, Any]:
    nbest = None if tagged.nbest is None else [each._asdict() for each in tagged.nbest]
    both = {"confidence": tagged.confidence, "nbest": nbest}
    return {name: value for name, value in both.items() if value is not None}
