"""Where released pickles look for this class."""

from fastcrf._warnings import ConvergenceWarning  # noqa: F401
