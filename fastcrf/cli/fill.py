"""`fastcrf tag --fill`: writes each label where its file keeps the labels."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from fastcrf.cli.output import LabelCells
from fastcrf.cli.scores import finds_spans
from fastcrf.corpus import conllu
from fastcrf.corpus.choice import BOTH_INPUT_AND_LABEL, index_of
from fastcrf.corpus.columns import at_spaces, at_tabs
from fastcrf.corpus.formats import are_alike
from fastcrf.corpus.json_records import LABEL_KEYS, first_of
from fastcrf.corpus.parallel import is_list
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import Table
from fastcrf.encoding.layout import FileLayout
from fastcrf.model.model import Model, layout_of

_KEY_IN_MISC = "say where they go, as in --label MISC.NER"


class Filler:
    def __init__(self, options: argparse.Namespace, model: Model) -> None:
        self.trained_on = layout_of(model).file or FileLayout("")
        if self.trained_on.segment and options.format != "text":
            raise ValueError("a segmenter's labels have no column to fill; leave --fill out")
        self.cells = {separator: LabelCells(separator) for separator in "\t "}
        self.marks_spans = finds_spans(model)
        are_not_pos = self.marks_spans or any(str(each) in ("O", "0") for each in model.labels)
        self.spares_upos = are_not_pos and not options.label and self.trained_on.format != "conllu"
        names = options.label_names or self.trained_on.label_names
        self.label = options.label
        self.numbers = {name: number for number, name in enumerate(names)}

    def record_of(
        self, sentence: Sentence, record: dict[str, Any], labels: list[Any]
    ) -> dict[str, Any]:
        keys = sentence.layout.label or first_of(LABEL_KEYS, record)
        if set(keys) & set(sentence.layout.columns):
            raise ValueError(BOTH_INPUT_AND_LABEL)
        rows = [_parted(label, keys) for label in self._as_in_file(sentence, labels)]
        return record | {key: [row[at] for row in rows] for at, key in enumerate(keys)}

    def text_of(self, sentence: Sentence, labels: list[Any]) -> str:
        labels = self._as_in_file(sentence, labels)
        table, format = sentence.table, sentence.layout.format
        if format == "whitespace":
            rows = self._between_spaces(sentence, labels)
        elif format == "conllu":
            rows = self._in_conllu(sentence, labels)
        elif format == "crfsuite":
            rows = self._in_crfsuite(sentence, labels)
        else:
            rows = self._in_table(sentence, table, labels) if table else {}
        return "\n".join(rows.get(number, text) for number, text in sentence.numbered_text())

    def _as_in_file(self, sentence: Sentence, labels: list[Any]) -> list[Any]:
        """Files of the kind that had numbers for labels get numbers."""
        if not (self.numbers and are_alike(sentence.layout.format, self.trained_on.format)):
            return labels
        return [self.numbers.get(label, label) for label in labels]

    def _in_table(self, sentence: Sentence, table: Table, labels: list[Any]) -> dict[int, str]:
        choice, format = table.choice, sentence.layout.format
        is_spaced = table.dialect.separator == " " or format in ("tagged", "parallel")
        escaped = self.cells[" " if is_spaced else "\t"]
        rows = [[escaped[cell] for cell in _parted(label, choice.label)] for label in labels]

        def filled(row: list[str], cells: Sequence[str]) -> str:
            for index, cell in sorted(zip(choice.label, cells, strict=True)):
                row[index : index + choice.has_label] = [cell]
            return table.dialect.join(row)

        text = dict(sentence.numbered_text())
        number = sentence.first_line
        if format == "tagged":
            if any(table.dialect.separator in cell[:-1] for row in rows for cell in row):
                raise sentence.error(None, "a label has the separator in it; leave --fill out")
            words = map(table.dialect.split, at_spaces(text[number]))
            return {number: " ".join(map(filled, words, rows))}
        new = dict(zip(sentence.lines, rows, strict=True))
        if format == "parallel" and rows:
            if is_list(table.row(number, text[number])[choice.columns[0]]):
                parts = zip(*(_parted(label, choice.label) for label in labels), strict=True)
                new = {number: [repr(list(column)) for column in parts]}
            else:
                new = {number: [" ".join(column) for column in zip(*rows, strict=True)]}
        if not choice.has_label:
            new |= dict.fromkeys(sentence.blank_tokens, ["_"] * len(choice.label))
            headers = [number for number, line in text.items() if table.is_header(number, line)]
            new |= dict.fromkeys(headers, self._label_names(table))
        return {at: filled(table.row(at, text[at]), cells) for at, cells in new.items()}

    def _between_spaces(self, sentence: Sentence, labels: list[Any]) -> dict[int, str]:
        """Such a file may have more columns than a model reads, and so must be told the label's."""
        if len(self.label) != 1:
            raise ValueError("say which column --fill is to write, as in --label=-1 for the last")
        rows = {}
        for number, label in zip(sentence.lines, labels, strict=True):
            parts = re.split(r"([^ \t]+)", sentence.text[number - sentence.first_line])
            at = index_of(self.label[0], len(parts) // 2)
            if str(at + 1) in sentence.layout.columns:
                raise ValueError(BOTH_INPUT_AND_LABEL)
            parts[2 * at + 1] = self.cells[" "][label]
            rows[number] = "".join(parts)
        return rows

    def _label_names(self, table: Table) -> list[str]:
        """For the header of a file that lacks the label's column."""
        trained, count = self.trained_on, len(table.choice.label)
        names = list(table.request.label)
        if not names and trained.header and trained.width:
            names = [trained.header[int(number) - 1] for number in trained.label]
        return names if len(names) == count else ["label"] * count

    def _in_crfsuite(self, sentence: Sentence, labels: list[Any]) -> dict[int, str]:
        rows = {}
        for number, label in zip(sentence.lines, labels, strict=True):
            _, tab, attributes = sentence.text[number - sentence.first_line].partition("\t")
            rows[number] = re.sub(r"[:\\]", r"\\\g<0>", self.cells["\t"][label]) + tab + attributes
        return rows

    def _in_conllu(self, sentence: Sentence, labels: list[Any]) -> dict[int, str]:
        layout = sentence.layout
        if not labels:
            return {}
        if self.spares_upos and layout.label == ("UPOS",):
            raise sentence.error(None, f"the labels are not parts of speech; {_KEY_IN_MISC}")
        try:
            fields = [conllu.field_called(name, layout.header, "") for name in layout.label]
        except ValueError:
            problem = f"there is no column {','.join(layout.label)} for the labels"
            raise sentence.error(None, f"{problem}; {_KEY_IN_MISC}") from None
        inputs = [conllu.field_called(name, layout.header, "") for name in ("ID", *layout.columns)]
        if set(fields) & set(inputs):
            raise ValueError(BOTH_INPUT_AND_LABEL)

        names = [field.key or layout.header[field.column] for field in fields]
        rows = {}
        for number, label in zip(sentence.lines, labels, strict=True):
            row = [cell or "_" for cell in at_tabs(sentence.text[number - sentence.first_line])]
            for field, part in zip(fields, _parted(label, names), strict=True):
                row += ["_"] * (field.column + 1 - len(row))
                allows_spaces = layout.header[field.column] in ("FORM", "LEMMA", "MISC")
                value = self.cells["\t" if allows_spaces else " "][part]
                row[field.column] = self._with_key(row[field.column], field, value)
            rows[number] = "\t".join(row)
        return rows

    def _with_key(self, cell: str, field: conllu.Field, value: str) -> str:
        if field.key is None:
            return value
        pairs = {pair.partition("=")[0]: pair for pair in cell.split("|") if pair != "_"}
        pairs[field.key] = field.key + "=" + value.replace("|", "\\p")
        if value == field.absent and not self.marks_spans:
            del pairs[field.key]
        is_features = field.absent == "_"  # which the format wants in order
        return (
            "|".join(sorted(pairs.values(), key=str.lower) if is_features else pairs.values())
            or "_"
        )


def _parted(label: Any, columns: Sequence[Any]) -> list[Any]:
    """A label that was joined from several columns. FEATS has bars of its own, or else the last."""
    if len(columns) == 1:
        return [label]
    parts = str(label).split("|")
    if (surplus := len(parts) - len(columns)) < 0:
        raise ValueError(f"the label {label!r} cannot fill {len(columns)} columns; check --label")
    at = columns.index("FEATS") if "FEATS" in columns else len(columns) - 1
    parts[at : at + surplus + 1] = ["|".join(parts[at : at + surplus + 1])]
    return parts
