"""The training options that CRFsuite has, with its defaults."""

import math
import operator
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

LINE_SEARCHES = ("MoreThuente", "Backtracking", "StrongBacktracking")

_FEATURES = {"min_freq": 0.0, "all_possible_states": False, "all_possible_transitions": False}
_MISTAKES = {**_FEATURES, "max_iterations": 100, "epsilon": 0.0, "random_state": 0}

ALIASES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}

DEFAULTS: dict[str, dict[str, Any]] = {
    "lbfgs": {
        **_FEATURES,
        "c1": 0.0,
        "c2": 1.0,
        "max_iterations": 0,  # no limit
        "num_memories": 6,
        "epsilon": 1e-5,
        "period": 10,
        "delta": 1e-5,
        "linesearch": "MoreThuente",
        "max_linesearch": 20,
    },
    "l2sgd": {
        **_FEATURES,
        "c2": 1.0,
        "max_iterations": 1000,
        "period": 10,
        "delta": 1e-6,
        "calibration_eta": 0.1,
        "calibration_rate": 2.0,
        "calibration_samples": 1000,
        "calibration_candidates": 10,
        "calibration_max_trials": 20,
        "random_state": 0,
    },
    "ap": _MISTAKES,
    "pa": {**_MISTAKES, "pa_type": 1, "c": 1.0, "error_sensitive": True, "averaging": True},
    "arow": {**_MISTAKES, "variance": 1.0, "gamma": 1.0},
}


def number(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, got {value}")
    return float(value)


def _positive(name: str, value: Any, floor: float = 0) -> float:
    if isinstance(value, Real) and not floor < float(value) < math.inf:
        raise ValueError(f"{name} must be finite and above {floor}, got {value}")
    return number(name, value)


def count(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    if isinstance(value, float) and value.is_integer():  # a random search may draw 100.0
        value = int(value)
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not least <= value <= most:
        expected = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {expected}, got {value}")
    return operator.index(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _line_search(name: str, value: Any) -> str:
    if value not in LINE_SEARCHES:
        raise ValueError(f"{name} must be one of {', '.join(LINE_SEARCHES)}, got {value!r}")
    return str(value)


def _seed(name: str, value: Any) -> int:
    """A generator gives a new one for each fit, as in scikit-learn. The model's options keep it."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes(value.bytes(4))
    return count(name, value)


# By name, or else by the type of the default.
_CHECKS: dict[str | type, Callable[[str, Any], Any]] = {
    "linesearch": _line_search,
    "random_state": _seed,
    "num_memories": lambda name, value: count(name, value, 1, 1000),
    "max_linesearch": lambda name, value: count(name, value, 1),
    "calibration_rate": lambda name, value: _positive(name, value, 1),
    "pa_type": lambda name, value: count(name, value, 0, 2),
    **dict.fromkeys(["calibration_eta", "c", "variance", "gamma"], _positive),
    **dict.fromkeys(
        ["calibration_samples", "calibration_candidates", "calibration_max_trials"],
        lambda name, value: count(name, value, 1),
    ),
    float: number,
    int: count,
    bool: flag,
}


def resolve(algorithm: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The algorithm and all its options, checked. None means the default."""
    algorithm = "lbfgs" if algorithm is None else algorithm
    if isinstance(algorithm, str):
        algorithm = ALIASES.get(algorithm.lower(), algorithm.lower())
    if algorithm not in DEFAULTS:
        raise ValueError(f"algorithm must be one of {', '.join(DEFAULTS)}, got {algorithm!r}")
    options = dict(DEFAULTS[algorithm])
    for name, value in given.items():
        # L-BFGS draws nothing, so it repeats for any seed. scikit-learn's tools may set one.
        if value is None or (name, algorithm) == ("random_state", "lbfgs"):
            continue
        if name not in options:
            raise ValueError(f"{algorithm} has no option {name}; it has {', '.join(options)}")
        options[name] = (_CHECKS.get(name) or _CHECKS[type(options[name])])(name, value)
    if algorithm != "lbfgs":  # with no limit, these might never stop
        count("max_iterations", options["max_iterations"], 1)
    return {"algorithm": algorithm, **options}
