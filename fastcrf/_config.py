"""A report of this installation."""

import sys

import numpy as np

from fastcrf._native import isa, threads


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use."""
    print(f"fastcrf          {sys.modules['fastcrf'].__version__}")
    print(f"Python           {sys.version.split()[0]}")
    print(f"NumPy            {np.__version__}")
    print(f"instruction set  {isa.name} (available: {', '.join(isa.available())})")
    print(f"threads          {threads.get_num_threads()}")
