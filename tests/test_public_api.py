"""Pins the public names and signatures. To add to them: python -m tests.test_public_api"""

import inspect
import os
from importlib import import_module
from pathlib import Path

import pytest

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = {
    "fastcrf": None,
    "fastcrf.crfsuite": None,
    "fastcrf.dask": "distributed",
    "fastcrf.jax": "jax",
    "fastcrf.keras": "keras",
    "fastcrf.plot": "matplotlib",
    "fastcrf.sklearn": "sklearn",
    "fastcrf.torch": "torch",
    "fastcrf.transformers": "transformers",
}


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def describe(name, value):
    if inspect.ismodule(value):
        for member in sorted(value.__all__):
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield f"class {name}" + (str(value._fields) if hasattr(value, "_fields") else "")
        ours = [vars(base) for base in value.__mro__ if base.__module__.startswith("fastcrf")]
        for member in sorted({member for members in ours for member in members}):
            added_by_sklearn = member.endswith("_request")
            if member == "__init__" or not (member.startswith("_") or added_by_sklearn):
                yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield name + signature(value)
    else:
        yield name


def block(module):
    return "\n".join(describe(module, import_module(module)))


def assert_pinned(module):
    pinned = dict(zip(MODULES, PINNED.read_text().strip().split("\n\n"), strict=True))
    assert block(module).splitlines() == pinned[module].splitlines()


# Keras needs a process of its own, in which tests/keras/checks.py checks it.
@pytest.mark.parametrize("module", [name for name in MODULES if name != "fastcrf.keras"])
def test_public_names_and_signatures_are_the_pinned_ones(module):
    if MODULES[module]:
        pytest.importorskip(MODULES[module])
    assert_pinned(module)


if __name__ == "__main__":
    os.environ.setdefault("KERAS_BACKEND", "jax")
    PINNED.write_text("\n\n".join(map(block, MODULES)) + "\n")
