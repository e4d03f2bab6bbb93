"""Add a model's labels to a file, as one more column."""

import argparse
import sys
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from fastcrf.cli import arguments, figures
from fastcrf.cli.batches import BATCH_TOKENS, confidences, labelled_batches
from fastcrf.cli.scores import finds_spans
from fastcrf.cli.tag_output import Tagged, Writer
from fastcrf.corpus.lines import STDIN
from fastcrf.corpus.sentence import Sentence
from fastcrf.model.model import Known, Model

MAX_NBEST = 1000
_UNKNOWN = ("", "?", "_", "-")  # in place of a label, unless the model has such a label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=arguments.ANY_MODEL)
    add("file", nargs="?", default=STDIN, metavar="FILE", help="to tag (default: standard input)")
    add(
        "--text",
        action="store_const",
        const="text",
        dest="format",
        help="read a sequence from each line, split at spaces or as the model's tokenizer does; "
        "for the entities in raw text, see extract",
    )
    add(
        "--fill",
        action="store_true",
        help="write the label into its own column, which keeps CoNLL-U valid",
    )
    add(
        "--known",
        action="store_true",
        help="keep the labels that the file has, and predict those that are ? or _",
    )
    arguments.add_bias_option(parser)
    add("--confidence", action="store_true", help="add each label's probability")
    add(
        "--nbest",
        type=arguments.positive,
        metavar="N",
        help=f"give the N best labellings, at most {MAX_NBEST:,}",
    )
    add("--json", action="store_true", help="write JSON Lines, with the entities' spans")
    add(
        "--unbuffered",
        action="store_true",
        help="answer each sequence before reading the next, as on a terminal",
    )
    figures.add_plot_option(parser, "the first sequence's probabilities")
    arguments.add_file_options(parser)


def run(options: argparse.Namespace) -> None:
    if (options.nbest or 1) > MAX_NBEST:
        raise ValueError(f"--nbest must be at most {MAX_NBEST:,}, got {options.nbest:,}")
    if options.fill and (options.confidence or options.nbest or options.json):
        raise ValueError(
            "--fill keeps the file's columns, so it has no room for more; give it alone"
        )
    figures.check_plot(options.plot, [options.model, options.file])
    model, request = arguments.model_and_request(options)
    is_dialogue = options.unbuffered or (options.file == STDIN and sys.stdin.isatty())
    request = request._replace(labelled=False, in_dialogue=is_dialogue, overwrites=options.fill)
    if options.known:
        if request.segment:
            raise ValueError("a segmenter keeps a text's spaces unasked; leave --known out")
        unknown = tuple(mark for mark in _UNKNOWN if not mark or mark not in model.labels)
        request = request._replace(labelled=True, unknown=unknown)
    writer, plot = Writer(options, model, is_dialogue), options.plot
    size = 1 if is_dialogue else BATCH_TOKENS // (options.nbest or 1)
    for batch, labels, known in labelled_batches(model, options.file, request, size):
        if plot and (filled := [at for at, each in enumerate(batch) if each.tokens]):
            tokens, fixed = batch[filled[0]].tokens, known and known[filled[0]]
            figures.save_plot(plot, "marginals", model, tokens, known=fixed)
            plot = None
        detailed = _detail(model, batch, labels, known, options)
        sys.stdout.write("".join(map(writer.text_of, detailed)))
        sys.stdout.flush()
    if plot:
        raise ValueError("there is no sequence to plot")


def _detail(
    model: Model, batch: list[Sentence], labels: list[list[Any]], known: Known,
    options: argparse.Namespace,
) -> Iterator[Tagged]:  # fmt: skip
    X = [sentence.tokens for sentence in batch]
    confidence = confidences(model, X, labels, known) if options.confidence else repeat(None)
    nbest = model.predict_nbest(X, options.nbest, known=known) if options.nbest else repeat(None)
    has_spans = finds_spans(model) if options.json else batch[0].layout.format == "spans"
    spans = model.predict_spans(X, known=known) if has_spans else repeat(None)
    return map(Tagged, batch, labels, confidence, nbest, spans)
