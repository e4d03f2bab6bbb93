"""The compiled modules, the choice of instruction set, and the thread pool."""

from importlib.util import find_spec

if find_spec("fastcrf._native.engine") is None:
    raise ImportError(
        f"fastcrf's compiled modules are missing from {__path__[0]}. In a checkout, build them "
        "with `pip install -e .`, or run Python from another folder to use an installed fastcrf."
    )
