"""The algorithms' options. The command's flags and CRFsuite's parameters follow from `OPTIONS`."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

ALGORITHMS = ("lbfgs", "l2sgd", "ap", "pa", "arow")
ALIASES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
LINE_SEARCHES = ("MoreThuente", "Backtracking", "StrongBacktracking")
METRICS = ("f1", "accuracy", "loss")  # that early stopping can watch

NO_CLASS_WEIGHT = (
    "there is no class_weight, as a CRF's loss belongs to a whole sequence. To find a rare label "
    'more often, give the trained model a bias: model.with_bias({"O": -1.0}), or in the command '
    "--bias O=-1 or --tune-bias"
)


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


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    return str(value)


def _seed(name: str, value: Any) -> int:
    """A generator gives a new one for each fit, as in scikit-learn. The model's options keep it."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes(value.bytes(4))
    return count(name, value)


class Option(NamedTuple):
    name: str
    check: Callable[[str, Any], Any]  # gives the value in its plain type, or raises
    defaults: dict[str, Any]  # CRFsuite's, for each algorithm that has the option
    meaning: str
    crfsuite_name: str | None = None  # where it differs
    command_default: Any = None  # likewise

    def described_defaults(self, *, in_command: bool) -> str:
        """As in "1e-05 for lbfgs; 0.0 for ap, pa", which also shows the algorithms that have it."""
        users: dict[Any, list[str]] = {}
        for algorithm, value in self.defaults.items():
            users.setdefault((in_command and self.command_default) or value, []).append(algorithm)
        return "; ".join(
            str(value) if len(names) == len(ALGORITHMS) else f"{value} for {', '.join(names)}"
            for value, names in users.items()
        )


def _always(default: Any) -> dict[str, Any]:
    return dict.fromkeys(ALGORITHMS, default)


_from_one = partial(count, least=1)

# fmt: off
OPTIONS = {option.name: option for option in [
    Option("min_freq", number, _always(0.0),
           "Leave out the features that occur less often than this.", "feature.minfreq"),
    Option("all_possible_states", flag, _always(False),
           "Pair each attribute with every label, not only those seen with it.",
           "feature.possible_states"),
    Option("all_possible_transitions", flag, _always(False),
           "Give every pair of labels a weight, not only those that occur.",
           "feature.possible_transitions", command_default=True),
    Option("c1", number, {"lbfgs": 0.0},
           "The weight of the L1 penalty, which makes the model smaller.", command_default=0.05),
    Option("c2", number, {"lbfgs": 1.0, "l2sgd": 1.0},
           "The weight of the L2 penalty.", command_default=0.1),
    Option("max_iterations", count, _always(100) | {"lbfgs": 0, "l2sgd": 1000},
           "Stop after this many iterations; 0 is no limit for lbfgs.", command_default=100),
    Option("num_memories", partial(count, least=1, most=1000), {"lbfgs": 6},
           "How many past steps L-BFGS estimates the curvature from."),
    Option("epsilon", number, {"lbfgs": 1e-5, "ap": 0.0, "pa": 0.0, "arow": 0.0},
           "Stop below this size of the scaled gradient (lbfgs) or mean loss (ap, pa, arow)."),
    Option("period", count, {"lbfgs": 10, "l2sgd": 10},
           "How many iterations back delta compares the loss with."),
    Option("delta", number, {"lbfgs": 1e-5, "l2sgd": 1e-6},
           "Stop when the loss falls by less than this share of itself in period iterations."),
    Option("linesearch", partial(one_of, choices=LINE_SEARCHES), {"lbfgs": "MoreThuente"},
           "MoreThuente, Backtracking or StrongBacktracking."),
    Option("max_linesearch", _from_one, {"lbfgs": 20},
           "The most steps that one line search tries."),
    Option("calibration_eta", _positive, {"l2sgd": 0.1},
           "The first learning rate to try.", "calibration.eta"),
    Option("calibration_rate", partial(_positive, floor=1), {"l2sgd": 2.0},
           "The factor between the learning rates that are tried.", "calibration.rate"),
    Option("calibration_samples", _from_one, {"l2sgd": 1000},
           "How many sequences each learning rate is tried on.", "calibration.samples"),
    Option("calibration_candidates", _from_one, {"l2sgd": 10},
           "How many helpful learning rates to find in each direction.", "calibration.candidates"),
    Option("calibration_max_trials", _from_one, {"l2sgd": 20},
           "Try fewer learning rates than this.", "calibration.max_trials"),
    Option("random_state", _seed, {"l2sgd": 0, "ap": 0, "pa": 0, "arow": 0},
           "The seed of the order in which sequences are visited."),
    Option("pa_type", partial(count, most=2), {"pa": 1},
           "0 takes whole steps, 1 caps them at c, and 2 damps them by 1 / (2 c).", "type"),
    Option("c", _positive, {"pa": 1.0}, "Aggressiveness: higher values allow larger steps."),
    Option("error_sensitive", flag, {"pa": True},
           "Demand a wider margin when more labels are wrong."),
    Option("averaging", flag, {"pa": True},
           "Keep the mean of the weights over all updates, not the last."),
    Option("variance", _positive, {"arow": 1.0}, "Each weight's uncertainty at the start."),
    Option("gamma", _positive, {"arow": 1.0}, "Higher values make smaller updates."),
]}
# fmt: on

DEFAULTS = {
    algorithm: {o.name: o.defaults[algorithm] for o in OPTIONS.values() if algorithm in o.defaults}
    for algorithm in ALGORITHMS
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
        if name in ("class_weight", "class_weights"):
            raise ValueError(NO_CLASS_WEIGHT)
        if name not in options:
            raise ValueError(f"{algorithm} has no option {name}; it has {', '.join(options)}")
        options[name] = OPTIONS[name].check(name, value)
    if algorithm != "lbfgs":  # with no limit, these might never stop
        count("max_iterations", options["max_iterations"], 1)
    return {"algorithm": algorithm, **options}
