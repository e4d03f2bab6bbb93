"""Fast, exact linear-chain conditional random fields."""

from fastcrf._config import show_config
from fastcrf._native.threads import get_num_threads, set_num_threads
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.linear_chain import Gradients, LinearChain, Paths
from fastcrf.data.corpus import read_corpus
from fastcrf.model.model import Model, load
from fastcrf.training.lbfgs import ConvergenceWarning
from fastcrf.training.train import train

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
