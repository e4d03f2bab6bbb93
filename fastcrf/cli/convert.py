"""Convert a model to fastcrf's format, or to CRFsuite's."""

import argparse
import warnings

from fastcrf.cli import arguments
from fastcrf.cli.output import note
from fastcrf.model import files
from fastcrf.model.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=arguments.ANY_MODEL)
    add("output", metavar="OUTPUT", help="where to save it")
    add("--to", choices=files.FORMATS, help="default: fastcrf, unless MODEL is in that format")
    arguments.add_model_encoding_option(parser)
    arguments.add_force_option(parser)


def run(options: argparse.Namespace) -> None:
    arguments.check_model_output(options.output, [options.model], options.force)
    try:  # the new file would keep a doubt about the encoding to itself
        with warnings.catch_warnings(action="error", category=UserWarning):
            contents, found = files.read(options.model, options.encoding)
    except UserWarning as warning:
        raise ValueError(str(warning)) from None
    arguments.check_model_encoding(options, contents.layout)
    format = options.to or ("crfsuite" if found == "fastcrf" else "fastcrf")
    try:
        Model(contents).save(options.output, format=format)
    except ValueError as error:
        if str(error).endswith("it has constraints"):
            raise ValueError(f"{error}; train it with --scheme none") from None
        raise
    note(f"saved {options.output} in the {format} format")
