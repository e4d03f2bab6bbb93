"""Find the entities in raw text, a document a line, and write them as JSON Lines."""

import argparse
import sys
from collections.abc import Iterator

from fastcrf._warnings import warn
from fastcrf.cli import arguments
from fastcrf.cli.batches import in_batches
from fastcrf.cli.output import as_json
from fastcrf.corpus.json_records import LINE_START
from fastcrf.corpus.lines import STDIN, Source, display_name, open_text
from fastcrf.model.entities import check_takes_text
from fastcrf.model.model import layout_of, load

BATCH_CHARACTERS = 50_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="one whose tokens are plain text")
    add(
        "file", nargs="?", default=STDIN, metavar="FILE", help="the texts (default: standard input)"
    )
    arguments.add_bias_option(parser)
    add("--unbuffered", action="store_true", help="answer each line before reading the next")
    add("--encoding", help="that of the file (default: utf-8)")


def run(options: argparse.Namespace) -> None:
    model = arguments.with_bias(load(options.model, encoding=options.encoding), options.bias)
    check_takes_text(layout := layout_of(model))
    options.encoding = options.encoding or layout.syntax.encoding
    is_dialogue = options.unbuffered or (options.file == STDIN and sys.stdin.isatty())
    size = 1 if is_dialogue else BATCH_CHARACTERS
    for texts in in_batches(_documents(options), lambda text: len(text) + 1, size):
        for text, entities in zip(texts, model.extract(texts), strict=True):
            print(as_json({"text": text, "spans": [each._asdict() for each in entities]}))
        sys.stdout.flush()


def _documents(options: argparse.Namespace) -> Iterator[str]:
    """Every line as it is, so that the output has as many."""
    with open_text(options.file, options.encoding) as chunks:
        source = Source(options.file, chunks, preludes=())
        if LINE_START.match(source.first_row[:200]):
            warn(
                f"{display_name(options.file)} looks like JSON, and is read as raw text; for "
                'records such as {"text": ...}, use fastcrf tag'
            )
        yield from source.lines(trim=str)
