"""The training options under CRFsuite's own spellings."""

from typing import Any

from fastcrf.training.options import DEFAULTS

_SPELLINGS = {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "pa_type": "type",
}

MEANINGS = {
    "min_freq": "Leave out the features that occur less often than this.",
    "all_possible_states": "Pair each attribute with every label, not only those seen with it.",
    "all_possible_transitions": "Give every pair of labels a weight, not only those that occur.",
    "c1": "The weight of the L1 penalty.",
    "c2": "The weight of the L2 penalty.",
    "max_iterations": "Stop after this many iterations.",
    "num_memories": "How many past steps L-BFGS estimates the curvature from.",
    "epsilon": "Stop below this relative gradient norm (lbfgs) or mean loss (ap, pa, arow).",
    "period": "How many iterations back `delta` compares the loss with.",
    "delta": "Stop when the loss falls by less than this share of itself in `period` iterations.",
    "linesearch": "MoreThuente, Backtracking or StrongBacktracking.",
    "max_linesearch": "The most steps that one line search tries.",
    "calibration_eta": "The first learning rate to try.",
    "calibration_rate": "The factor between the learning rates that are tried.",
    "calibration_samples": "How many sequences each learning rate is tried on.",
    "calibration_candidates": "How many helpful learning rates to find in each direction.",
    "calibration_max_trials": "Try fewer learning rates than this.",
    "pa_type": "0 takes whole steps, 1 caps them at c, and 2 damps them by 1 / (2 c).",
    "c": "Aggressiveness: higher values allow larger steps.",
    "error_sensitive": "Demand a wider margin when more labels are wrong.",
    "averaging": "Keep the mean of the weights over all updates, not the last.",
    "variance": "Each weight's uncertainty at the start.",
    "gamma": "Higher values make smaller updates.",
    "random_state": "The seed of the order in which sequences are visited.",
}


def option_names(algorithm: str) -> dict[str, str]:
    """fastcrf's name for each of the algorithm's parameters."""
    return {
        _SPELLINGS.get(name, name.replace("calibration_", "calibration.")): name
        for name in DEFAULTS[algorithm]
    }


def parse(name: str, value: Any) -> Any:
    """CRFsuite takes any of its options as text. `name` is fastcrf's."""
    if not isinstance(value, str) or name not in MEANINGS or name == "linesearch":
        return value
    try:
        number = float({"true": "1", "false": "0"}.get(value.lower(), value))
    except ValueError:
        raise ValueError(f"{name} must be a number, got {value!r}") from None
    return int(number) if number.is_integer() else number
