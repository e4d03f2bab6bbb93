"""Gives a class the signature of its `__init__` where its `__new__` takes anything, as in Keras."""

import inspect
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.inspect import signature, stringify_signature


def of_init(_app: Sphinx, _kind: str, _name: str, value: Any, *details: Any) -> Any:
    _, found, _ = details
    if not (inspect.isclass(value) and (found or "").startswith("(*")):
        return None
    own = signature(value.__init__, bound_method=True)
    return stringify_signature(own, show_annotation=False), None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-signature", of_init)
