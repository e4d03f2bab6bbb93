"""Fast, exact linear-chain conditional random fields."""

from importlib import import_module

# A build that cannot run here fails at once. The rest, NumPy included, loads when it is first used:
# the layer need not wait for training's code, and the command can take charge of Ctrl-C in time.
import_module("fastcrf._native.isa")

TYPE_CHECKING = False  # even importing `typing` takes longer than all the above
if TYPE_CHECKING:
    from fastcrf._config import show_config
    from fastcrf._native.threads import get_num_threads, set_num_threads
    from fastcrf.chain.batch import IGNORE
    from fastcrf.chain.constraints import Constraints
    from fastcrf.chain.linear_chain import Gradients, LinearChain, Paths
    from fastcrf.data.corpus import read_corpus
    from fastcrf.model.model import Model, load
    from fastcrf.training.lbfgs import ConvergenceWarning
    from fastcrf.training.train import train
else:
    _HOMES = {
        "IGNORE": "chain.batch",
        "Constraints": "chain.constraints",
        "ConvergenceWarning": "training.lbfgs",
        "Gradients": "chain.linear_chain",
        "LinearChain": "chain.linear_chain",
        "Model": "model.model",
        "Paths": "chain.linear_chain",
        "get_num_threads": "_native.threads",
        "load": "model.model",
        "read_corpus": "data.corpus",
        "set_num_threads": "_native.threads",
        "show_config": "_config",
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
