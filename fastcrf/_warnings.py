"""Warnings that point at the caller's own line."""

import sys
import warnings
from types import FrameType

# These only pass a call on: a pipeline, a module's __call__, a traced function.
_GO_BETWEENS = {
    "fastcrf",
    "sklearn",
    "joblib",
    "torch",
    "jax",
    "keras",
    "transformers",
    "contextlib",
}


class ConvergenceWarning(UserWarning):
    """Training stopped before it converged, and not at a limit that the caller set."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """However many calls lie between the user's code and this one."""
    frame: FrameType = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
