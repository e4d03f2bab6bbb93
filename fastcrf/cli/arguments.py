"""Options that several subcommands have."""

import argparse
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastcrf._warnings import warn
from fastcrf.corpus.formats import FORMATS
from fastcrf.corpus.lines import STDIN
from fastcrf.corpus.request import Request, for_each_file, is_number, parted_names
from fastcrf.encoding.layout import Layout
from fastcrf.model.bias import check_bias
from fastcrf.model.files import is_foreign, is_model
from fastcrf.model.model import Model, contents_of, layout_of, load
from fastcrf.model.saving import check_writable

ANY_MODEL = "a model of fastcrf, CRFsuite, Wapiti or CRF++"


def add_file_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group(
        "corpus files",
        "A model remembers the options below, except --labels-from, and reads other files alike.",
    )
    add = group.add_argument
    add("--format", choices=FORMATS, help="the layout (default: what the name or first row shows)")
    add(
        "--columns",
        type=parted_names,
        default=(),
        metavar="A,B",
        help="the token's columns, its text first: numbers from 1, names or JSON keys "
        "(default: those before the label, or FORM)",
    )
    add(
        "--label",
        type=parted_names,
        default=(),
        metavar="A",
        help="the label's column, or a key such as MISC.name (default: the last, or UPOS)",
    )
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="the first row names the columns (default: in CSV, and if a column is named)",
    )
    add("--sequence", metavar="COLUMN", help="the column that names each row's sequence")
    add("--comment", metavar="PREFIX", help="leave out the lines that start so")
    add("--separator", metavar="CHARACTER", help="between CSV's cells, or before a word's tag")
    add(
        "--labels-from",
        action="append",
        metavar="FILE",
        help="a file with the labels, line for line; once for each file, and last for --dev",
    )
    add(
        "--label-names",
        type=parted_names,
        default=(),
        metavar="A,B",
        help="the names of the labels 0, 1, 2, ..., in the file or in a model that learnt numbers",
    )
    add("--encoding", help="that of the files (default: utf-8)")
    return group


def add_model_encoding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", help="that of the text that Wapiti or CRF++ trained on, if not UTF-8"
    )


def check_model_encoding(options: argparse.Namespace, model: Layout) -> None:
    if options.encoding and not model.syntax.is_foreign:
        warn("--encoding has no effect here: it is for the models of Wapiti and CRF++")


def request_from(options: argparse.Namespace, model: Layout | None = None) -> Request:
    """How to read files, in the way of a model's training files if there is one."""
    request = Request(
        options.format, options.columns, options.label, options.encoding, header=options.header,
        sequence=options.sequence, comment=options.comment, separator=options.separator,
        label_names=options.label_names, trained_on=model.file if model else None,
    )  # fmt: skip
    if model is None:
        return request
    if model.templates is None and model.syntax.is_foreign and options.format != "crfsuite":
        if options.format not in (None, "whitespace"):
            raise ValueError("the model has no patterns, so each column must be an attribute")
        return request._replace(format="whitespace", token_columns=0)
    if model.templates is None or model.token_columns is None:
        if options.format not in (None, "crfsuite"):
            raise ValueError("the model has no templates, so it reads only CRFsuite's format")
        return request._replace(format="crfsuite")
    return request._replace(
        segment=bool(model.file and model.file.segment),
        token_columns=model.columns_used(),
        tokenizer=model.tokenizer or (model.file.tokenizer if model.file else None),
    )


def model_and_request(options: argparse.Namespace) -> tuple[Model, Request]:
    """For a command that runs a model on one file. A model of numbers takes `--label-names`."""
    model, names = load(options.model, encoding=options.encoding), options.label_names
    if names and all(is_number(str(label)) for label in model.labels):
        numbers = [int(label) for label in model.labels]
        if not all(0 <= n < len(names) for n in numbers) or len(set(names)) < len(names):
            raise ValueError(
                f"the model's labels go from {min(numbers)} to {max(numbers)}; give --label-names "
                "a name of its own for each number, from 0"
            )
        model = Model(replace(contents_of(model), labels=[names[n] for n in numbers]))
    (request,) = for_each_file(request_from(options, layout_of(model)), options.labels_from, 1)
    return with_bias(model, options.bias), request


def add_bias_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bias",
        type=_label_and_number,
        action="append",
        default=[],
        metavar="LABEL=NUMBER",
        help="add to every token's score for a label: O=-1 finds more entities",
    )


def _label_and_number(text: str) -> tuple[str, float]:
    label, _, number = text.rpartition("=")
    with suppress(ValueError):
        if label:
            return label, float(number)
    raise argparse.ArgumentTypeError(f"expected a label and a number, as in O=-1, got {text!r}")


def checked_bias(given: list[tuple[str, float]], labels: Sequence[Any]) -> dict[Any, float]:
    """By the labels themselves, which may be integers."""
    by_name = {str(label): label for label in labels}
    bias = {by_name.get(name, name): number for name, number in given}
    for label, number in bias.items():
        check_bias(label, number, labels)
    return bias


def with_bias(model: Model, given: list[tuple[str, float]]) -> Model:
    return model.with_bias(checked_bias(given, model.labels)) if given else model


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
    if path in ("", "-"):
        raise ValueError(f"a model needs the name of a file, got {path!r}")
    check_output(path, others)
    if not force and os.path.isfile(path) and os.path.getsize(path) and not is_model(path):
        what = "is in a format that fastcrf cannot write" if is_foreign(path) else "is not a model"
        raise ValueError(
            f"{path} {what}, and would be overwritten; choose another name for the output, or "
            "pass --force"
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
