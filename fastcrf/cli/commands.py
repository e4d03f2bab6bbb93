"""Runs a subcommand. Each is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import fastcrf
from fastcrf.cli import convert, demo, evaluate, extract, inspect, tag, train
from fastcrf.cli.output import note

COMMANDS = {
    "train": train,
    "tag": tag,
    "extract": extract,
    "eval": evaluate,
    "inspect": inspect,
    "convert": convert,
    "demo": demo,
}

PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE ended


def run(arguments: Sequence[str] | None) -> int:
    """Return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = _parse(sys.argv[1:] if arguments is None else list(arguments))
    try:
        with warnings.catch_warnings():
            if not sys.warnoptions:  # whatever filters a program that calls `main` has set
                warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, TypeError, OSError, ModuleNotFoundError, MemoryError) as error:
        note(f"fastcrf {options.command}: error: {_describe(error)}")
        return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see {self.prog} --help\n")


def parser_of(command: str) -> argparse.ArgumentParser:
    module = COMMANDS[command]
    parser = _Parser(prog=f"fastcrf {command}", description=module.__doc__, allow_abbrev=False)
    parser.set_defaults(command=command)
    module.add_arguments(parser)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    if not arguments or arguments[0] not in COMMANDS:
        _exit_with_overview(arguments)
    return parser_of(arguments[0]).parse_intermixed_args(arguments[1:])  # a file may come last


def _exit_with_overview(arguments: list[str]) -> NoReturn:
    """Print the list of commands, the version, or what is wrong."""
    parser = _Parser(prog="fastcrf", description="Train and run sequence taggers.")
    parser.add_argument("--version", action="version", version=f"fastcrf {fastcrf.__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        subparsers.add_parser(name, help=module.__doc__)
    parser.parse_known_args(arguments or ["--help"])
    parser.error("the command must come first")


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())
