"""Fails the build if a public name has no docstring."""

import inspect
import pkgutil
import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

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
    """By a base class, as a framework's hooks and their parts are, or in its class's docstring."""
    owner_name, _, member = name.rpartition(".")
    if not inspect.isclass(owner := pkgutil.resolve_name(owner_name)):
        return False
    if is_described_elsewhere(owner_name) or any(hasattr(x, member) for x in owner.__mro__[1:]):
        return True
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: :|$)", inspect.getdoc(owner) or "", re.MULTILINE)
    return any(member in entry.split(", ") for entry in entries)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", check_docstring)
    app.connect("env-check-consistency", check_names)
