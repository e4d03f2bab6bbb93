"""Fast, exact linear-chain conditional random fields."""

import os
from importlib import import_module
from importlib.machinery import PathFinder

# A build that cannot run here fails at once. The rest, NumPy included, loads when it is first used:
# the layer need not wait for training's code, and the command can take charge of Ctrl-C in time.
_folder = os.path.join(__path__[0], "_native")
if PathFinder.find_spec("fastcrf_runtime", [_folder]) is None:
    raise ImportError(
        f"fastcrf's compiled modules are missing from {_folder}. In a checkout, build them "
        "with `pip install -e .`, or run Python from another folder to use an installed fastcrf."
    )
if "FASTCRF_ISA" in os.environ:
    import_module("fastcrf._native.isa")

TYPE_CHECKING = False  # even importing `typing` takes longer than all the above
if TYPE_CHECKING:
    from fastcrf._config import show_config
    from fastcrf._native.threads import get_num_threads, set_num_threads
    from fastcrf._warnings import ConvergenceWarning
    from fastcrf.chain.batch import IGNORE
    from fastcrf.chain.constraints import Constraints
    from fastcrf.chain.linear_chain import Gradients, LinearChain, Paths
    from fastcrf.corpus import read_corpus
    from fastcrf.encoding.alignment import spans_to_labels
    from fastcrf.encoding.tokenizer import tokenize
    from fastcrf.evaluation.report import evaluate
    from fastcrf.model.model import Model, load
    from fastcrf.training.train import train
else:
    _HOMES = {
        "IGNORE": "chain.batch",
        "Constraints": "chain.constraints",
        "ConvergenceWarning": "_warnings",
        "Gradients": "chain.linear_chain",
        "LinearChain": "chain.linear_chain",
        "Model": "model.model",
        "Paths": "chain.linear_chain",
        "evaluate": "evaluation.report",
        "get_num_threads": "_native.threads",
        "load": "model.model",
        "read_corpus": "corpus",
        "set_num_threads": "_native.threads",
        "show_config": "_config",
        "spans_to_labels": "encoding.alignment",
        "tokenize": "encoding.tokenizer",
        "train": "training.train",
    }

    def __getattr__(name: str) -> object:
        if name == "chain":  # so that the layer's classes are found under their full names
            import_module("fastcrf.chain.linear_chain")
            return globals()[name]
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
    "evaluate",
    "get_num_threads",
    "load",
    "read_corpus",
    "set_num_threads",
    "show_config",
    "spans_to_labels",
    "tokenize",
    "train",
]
