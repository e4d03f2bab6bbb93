"""Fails the build if a public name has no docstring, or an option of the command has no help."""

import argparse
import inspect
import pkgutil
import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

from fastcrf.cli.commands import COMMANDS

PUBLIC_API = Path(__file__).parents[2] / "tests" / "public_api.txt"

logger = getLogger(__name__)


def check_docstring(_app: Sphinx, _kind: str, name: str, *details: object) -> None:
    *_, lines = details
    if not lines:
        logger.warning(f"{name} has no docstring")


def check_names(_app: Sphinx, environment: BuildEnvironment) -> None:
    """autodoc leaves out a member that has no docstring, so those are found by their absence."""
    described = environment.domains["py"].objects
    for name in re.findall(r"^(?:class )?([\w.]+)", PUBLIC_API.read_text(), re.MULTILINE):
        if name not in described and not is_described_elsewhere(name):
            logger.warning(f"{name} has no docstring, or no place in docs/api")


def is_described_elsewhere(name: str) -> bool:
    """By a base class, as a framework's hooks and their parts are, or as its class's parameter."""
    owner_name, _, member = name.rpartition(".")
    if not inspect.isclass(owner := pkgutil.resolve_name(owner_name)):
        return False
    if is_described_elsewhere(owner_name) or any(hasattr(x, member) for x in owner.__mro__[1:]):
        return True
    return member in inspect.signature(owner).parameters and member in (owner.__doc__ or "")


def check_options(_app: Sphinx) -> None:
    for command, module in COMMANDS.items():
        module.add_arguments(parser := argparse.ArgumentParser())
        for option in parser._actions:
            if not option.help:
                logger.warning(f"{option.dest} of fastcrf {command} has no help")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", check_options)
    app.connect("autodoc-process-docstring", check_docstring)
    app.connect("env-check-consistency", check_names)
