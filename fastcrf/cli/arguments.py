"""Options that several subcommands have."""

import argparse
import os
from collections.abc import Iterable

from fastcrf.corpus.files import FORMATS
from fastcrf.corpus.lines import STDIN
from fastcrf.corpus.sentence import Request
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.templates import columns_used
from fastcrf.model.files import is_model
from fastcrf.model.saving import check_writable


def add_file_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("corpus files")
    group.add_argument(
        "--format", choices=FORMATS, help="default: what the name or the first row shows"
    )
    group.add_argument(
        "--columns",
        type=_names,
        default=(),
        metavar="A,B",
        help="the token's columns, its text first: numbers from 1, CoNLL-U's names or JSON keys "
        "(default: the model's, or those before the label, or FORM)",
    )
    group.add_argument(
        "--label",
        type=_names,
        default=(),
        metavar="A",
        help="the label's column (default: the model's, or the last, or UPOS)",
    )
    group.add_argument("--encoding", default="utf-8", help="default: utf-8")
    return group


def request_from(options: argparse.Namespace, model: Layout | None = None) -> Request:
    """How to read files, in the way of a model's training files if there is one."""
    request = Request(options.format, options.columns, options.label, options.encoding)
    if model is None:
        return request
    if model.templates is None or model.token_columns is None:
        if options.format not in (None, "crfsuite"):
            raise ValueError("the model has no templates, so it reads only CRFsuite's format")
        return request._replace(format="crfsuite")
    return request._replace(
        segment=bool(model.file and model.file.segment),
        trained_on=model.file,
        token_columns=columns_used(model.templates, model.token_columns),
    )


def add_force_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="let a model replace a file that is not a model"
    )


def check_output(path: str, others: Iterable[str | None]) -> None:
    """Fail now if `path` cannot be written, or if that would destroy one of the `others`."""
    check_writable(path)
    if any(other and _is_same_file(path, other) for other in others):
        raise ValueError(f"{path} would be overwritten; choose another name for the output")


def check_model_output(path: str, others: Iterable[str | None], force: bool) -> None:
    """`check_output`. Also, ``-o *.conll`` with the model's name forgotten must lose no corpus."""
    check_output(path, others)
    if not force and os.path.isfile(path) and os.path.getsize(path) and not is_model(path):
        raise ValueError(
            f"{path} is not a model, and would be overwritten; choose another name for the "
            "output, or pass --force"
        )


def _is_same_file(path: str, other: str) -> bool:
    """Under any spelling. Standard input may be a file too."""
    if not os.path.isfile(path):
        return os.path.realpath(path) == os.path.realpath(other)
    try:
        return os.path.samestat(os.stat(path), os.stat(0 if other == STDIN else other))
    except OSError:
        return False


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))
