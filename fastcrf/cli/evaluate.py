"""Score a model on a labelled file."""

import argparse
from typing import Any

from fastcrf.cli import arguments, scores
from fastcrf.cli.batches import labelled_batches
from fastcrf.cli.output import as_json, note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("file", metavar="FILE", help="labelled sequences; - is standard input")
    parser.add_argument("--json", action="store_true", help="print one object, with fractions")
    arguments.add_file_options(parser)


def run(options: argparse.Namespace) -> None:
    model, request = arguments.model_and_request(options)
    truths: list[list[Any]] = []
    guesses: list[list[Any]] = []
    for batch, labels in labelled_batches(model, options.file, request):
        truths += [sentence.labels for sentence in batch if sentence.tokens]
        guesses += filter(None, labels)
    scores.check_labels(model.labels, truths, options.file)
    result = scores.score(model, truths, guesses)
    if "f1" not in result:
        note(scores.why_no_entities(model, truths))
    print(as_json(result) if options.json else scores.as_text(result))
