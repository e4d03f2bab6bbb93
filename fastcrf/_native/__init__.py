"""The compiled modules, the choice of instruction set, and the thread pool."""

# Cython's start-up code imports this too, and crashes if that import fails, as on Ctrl-C.
import inspect  # noqa: F401
