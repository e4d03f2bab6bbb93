"""Does once what each test process would otherwise do at its first start, and all at the same time.

That is to compile the modules that tests import, which is a small part of those installed, and to
make Hypothesis's tables of Unicode. Under the sanitizers both take several times longer.
"""

from importlib import import_module

from hypothesis import find, strategies

for name in [
    "distributed", "jax", "matplotlib.pyplot", "pandas", "polars", "pytest", "scipy.optimize",
    "sklearn.model_selection", "torch", "transformers.trainer",
]:  # fmt: skip
    import_module(name)
find(strategies.text(), bool)
