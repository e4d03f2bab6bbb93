"""Convert a model between fastcrf's format and CRFsuite's."""

import argparse

from fastcrf.cli import arguments
from fastcrf.cli.output import note
from fastcrf.model import files
from fastcrf.model.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="in either format")
    add("output", metavar="OUTPUT", help="where to save it")
    add("--to", choices=files.FORMATS, help="default: the format that MODEL is not in")
    arguments.add_force_option(parser)


def run(options: argparse.Namespace) -> None:
    if options.output in ("", "-"):
        raise ValueError("OUTPUT is the name of a file for the model")
    arguments.check_model_output(options.output, [options.model], options.force)
    contents, found = files.read(options.model)
    format = options.to or ("fastcrf" if found == "crfsuite" else "crfsuite")
    try:
        Model(contents).save(options.output, format=format)
    except ValueError as error:
        if str(error).endswith("it has constraints"):
            raise ValueError(f"{error}; train it with --scheme none") from None
        raise
    note(f"saved {options.output} in the {format} format")
