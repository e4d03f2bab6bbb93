"""Add a model's labels to a file, as one more column."""

import argparse
import sys
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

from fastcrf._escaping import as_cell, on_one_line
from fastcrf._warnings import warn
from fastcrf.cli import arguments, figures
from fastcrf.cli.batches import BATCH_TOKENS, labelled_batches
from fastcrf.cli.output import as_json
from fastcrf.cli.scores import finds_spans
from fastcrf.corpus.json_lines import parse_record
from fastcrf.corpus.lines import STDIN
from fastcrf.corpus.plain_text import words_of
from fastcrf.corpus.sentence import Sentence
from fastcrf.evaluation.spans import Span
from fastcrf.model.model import Candidate, Model, layout_of, load

MAX_NBEST = 1000


class Tagged(NamedTuple):
    """A sentence's best labels, and whatever else was asked for."""

    sentence: Sentence
    labels: list[Any]
    confidence: list[float] | None
    nbest: list[Candidate] | None
    spans: list[Span] | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("file", nargs="?", default=STDIN, metavar="FILE", help="default: standard input")
    add(
        "--text",
        action="store_const",
        const="text",
        dest="format",
        help="read a sequence from each line, split at spaces or into characters",
    )
    add("--confidence", action="store_true", help="add each label's probability")
    add("--nbest", type=arguments.positive, metavar="N", help="give the N best labellings")
    add("--json", action="store_true", help="write JSON Lines, with the entities' spans")
    add("--unbuffered", action="store_true", help="answer each sequence before reading the next")
    figures.add_plot_option(parser, "the first sequence's probabilities")
    arguments.add_file_options(parser)


def run(options: argparse.Namespace) -> None:
    if (options.nbest or 1) > MAX_NBEST:
        raise ValueError(f"--nbest must be at most {MAX_NBEST:,}, got {options.nbest:,}")
    figures.check_plot(options.plot, [options.model, options.file])
    model = load(options.model)
    request = arguments.request_from(options, layout_of(model))._replace(labelled=False)
    writer, plot = _Writer(options, model), options.plot
    size = 1 if writer.is_dialogue else BATCH_TOKENS // (options.nbest or 1)
    for batch, labels in labelled_batches(model, options.file, request, size):
        if plot and (first := next((each for each in batch if each.tokens), None)):
            figures.save_plot(plot, "marginals", model, first.tokens)
            plot = None
        sys.stdout.write("".join(map(writer.text_of, _detail(model, batch, labels, options))))
        sys.stdout.flush()
    if plot:
        raise ValueError("there is no sequence to plot")


def _detail(
    model: Model, batch: list[Sentence], labels: list[list[Any]], options: argparse.Namespace
) -> Iterator[Tagged]:
    X = [sentence.tokens for sentence in batch]
    confidence: Any = repeat(None)
    if options.confidence:
        tag_of = {label: tag for tag, label in enumerate(model.labels)}
        confidence = [
            rows[range(len(path)), [tag_of[label] for label in path]].tolist()
            for rows, path in zip(model.predict_proba(X), labels, strict=True)
        ]
    nbest = model.predict_nbest(X, options.nbest) if options.nbest else repeat(None)
    spans = model.predict_spans(X) if options.json and finds_spans(model) else repeat(None)
    return map(Tagged, batch, labels, confidence, nbest, spans)


class _LabelCells(dict[Any, str]):
    """Each label as a cell between these separators."""

    def __init__(self, separator: str) -> None:
        self.separator = separator

    def __missing__(self, label: Any) -> str:
        self[label] = cell = as_cell(label, self.separator)
        if cell != str(label):
            warn(
                f"the label {label!r} would break its row, so it is written as {cell}; "
                "--json gives labels as they are"
            )
        return cell


class _Writer:
    def __init__(self, options: argparse.Namespace, model: Model) -> None:
        trained_on = layout_of(model).file
        self.cells = {separator: _LabelCells(separator) for separator in "\t "}
        self.space = "" if trained_on and trained_on.characters else " "  # between tokens
        self.as_json, self.nbest = options.json, options.nbest
        self.is_plain = not (options.confidence or options.nbest)
        self.is_dialogue = options.unbuffered or (options.file == STDIN and sys.stdin.isatty())
        self.next_line = 1  # of the input

    def text_of(self, tagged: Tagged) -> str:
        sentence = tagged.sentence
        format, segment = sentence.layout.format, sentence.layout.segment
        if not sentence.text:  # the end of the input
            keeps_lines = self.next_line > 1
            return self._blank_lines(sentence, 0) if keeps_lines else ""
        if self.as_json:
            is_sequence = sentence.tokens or format == "jsonl"
            return as_json(_record(tagged, self.space)) + "\n" if is_sequence else ""
        if format == "jsonl" and not segment:
            added = {"predicted": tagged.labels} | _extras(tagged)
            return as_json(parse_record(sentence.text[0]) | added) + "\n"
        if format == "text" and segment and self.is_plain:
            # A space that the text has already stays.
            pairs = zip(tagged.labels, sentence.labels, strict=True)
            labels = [guessed if given in "BM" else given for guessed, given in pairs]
            return self._blank_lines(sentence, 1) + words_of(sentence.tokens, labels) + "\n"
        if format == "text" or segment:  # the input has no line for each token to add to
            if not sentence.tokens:
                return ""
            # Only JSON can have a tab or a line end inside a token.
            tokens = map(on_one_line, sentence.tokens) if format == "jsonl" else sentence.tokens
            rows = map("\t".join, zip(tokens, *self._columns(tagged, "\t"), strict=True))
            return _heading(tagged) + "\n".join(rows) + "\n\n"
        # In a dialogue, the blank line that ends an answer cannot wait for the next question.
        is_closed = self.is_dialogue and bool(sentence.tokens)
        blank = self._blank_lines(sentence, len(sentence.text) + is_closed)
        lines = "\n".join(self._with_columns(tagged))
        return f"{blank}{_heading(tagged)}{lines}\n" + "\n" * is_closed

    def _blank_lines(self, sentence: Sentence, written: int) -> str:
        """Those that the input has before the sentence, so that its lines keep their numbers."""
        skipped = sentence.first_line - self.next_line
        self.next_line = sentence.first_line + written
        return "\n" * skipped

    def _with_columns(self, tagged: Tagged) -> Iterator[str] | list[str]:
        sentence, columns = tagged.sentence, self._columns(tagged, tagged.sentence.separator)
        join, lines = sentence.separator.join, sentence.text
        if len(lines) == len(sentence.tokens):
            return map(join, zip(lines, *columns, strict=True))
        cells = dict(zip(sentence.lines, zip(*columns, strict=True), strict=True))
        is_conllu = sentence.layout.format == "conllu"  # whose ranges are rows, but not tokens
        return [
            join([line, *cells.get(number, "_" * len(columns) * (is_conllu and line[0] != "#"))])
            for number, line in enumerate(lines, sentence.first_line)
        ]

    def _columns(self, tagged: Tagged, separator: str) -> list[list[str]]:
        paths: list[list[Any]] = (
            [each.labels for each in tagged.nbest] if tagged.nbest else [tagged.labels]
        )
        paths += [["_"] * len(tagged.labels)] * ((self.nbest or 1) - len(paths))
        columns = [list(map(self.cells[separator].__getitem__, path)) for path in paths]
        if tagged.confidence is not None:
            columns.append([f"{chance:.4f}" for chance in tagged.confidence])
        return columns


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
