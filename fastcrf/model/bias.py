"""A number added to every token's score for a label, which trades precision for recall."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.encoding.errors import brief
from fastcrf.model.contents import Contents

# Far past where a label wins or loses everywhere. More would cost the scores' digits.
MAX_BIAS = 1e6


def added(contents: Contents, bias: Mapping[Any, float]) -> NDArray[np.float64] | None:
    """The model's own bias and this one together, or None if that is 0."""
    if not isinstance(bias, Mapping):
        raise TypeError(f"a bias must be a dict such as {{'O': -1.0}}, got {brief(bias)}")
    total = np.zeros(len(contents.labels)) if contents.bias is None else contents.bias.copy()
    for label, number in bias.items():
        check_bias(label, number, contents.labels)
        total[contents.labels.index(label)] += float(number)
    return total if total.any() else None


def check_bias(label: Any, number: Any, labels: Iterable[Any]) -> None:
    if label not in labels:
        raise ValueError(f"a bias is for one of the labels {brief(list(labels))}, got {label!r}")
    if not isinstance(number, Real):
        raise TypeError(f"the bias of {label!r} must be a number, got {brief(number)}")
    if not abs(float(number)) <= MAX_BIAS:
        raise ValueError(
            f"the bias of {label!r} must be at most {MAX_BIAS:,.0f} in size, got {number}"
        )
