"""Score a model on a labelled file."""

import argparse
from typing import Any

from fastcrf.cli import arguments, scores
from fastcrf.cli.batches import labelled_batches
from fastcrf.cli.output import as_json, note
from fastcrf.model.model import layout_of, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("file", metavar="FILE", help="labelled sequences; - is standard input")
    parser.add_argument("--json", action="store_true", help="print one object, with fractions")
    arguments.add_file_options(parser)


def run(options: argparse.Namespace) -> None:
    model = load(options.model)
    truths: list[list[Any]] = []
    guesses: list[list[Any]] = []
    request = arguments.request_from(options, layout_of(model))
    for batch, labels in labelled_batches(model, options.file, request):
        truths += [sentence.labels for sentence in batch if sentence.tokens]
        guesses += filter(None, labels)
    scores.check_labels(model.labels, truths, options.file)
    result = scores.score(model, truths, guesses)
    if scores.finds_spans(model) and "f1" not in result:
        note("warning: spans are not scored, as some true labels are unknown or fit no tag scheme")
    print(as_json(result) if options.json else scores.as_text(result))
