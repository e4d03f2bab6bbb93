"""Fast, exact linear-chain conditional random fields."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastcrf._config import show_config
from fastcrf._native.threads import get_num_threads, set_num_threads
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.linear_chain import Gradients, LinearChain, Paths

# These are most of the package, and a program that uses only the layer need not wait for them.
if TYPE_CHECKING:
    from fastcrf.data.corpus import read_corpus
    from fastcrf.model.model import Model, load
    from fastcrf.training.lbfgs import ConvergenceWarning
    from fastcrf.training.train import train
else:
    _HOMES = {
        "ConvergenceWarning": "training.lbfgs",
        "Model": "model.model",
        "load": "model.model",
        "read_corpus": "data.corpus",
        "train": "training.train",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fastcrf' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fastcrf.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__version__ = "0.1.0"

__all__ = [
    "IGNORE",
    "Constraints",
    "ConvergenceWarning",
    "Gradients",
    "LinearChain",
    "Model",
    "Paths",
    "get_num_threads",
    "load",
    "read_corpus",
    "set_num_threads",
    "show_config",
    "train",
]
