"""What the less common kinds of token and value mean."""

from collections.abc import Mapping, Set
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.encoder import MAX_VALUE
from fastcrf.encoding.errors import brief


def interpret(value: Any) -> bytes | float | dict[Any, Any] | list[Any] | NDArray[Any]:
    """The plain form of a value that the encoder does not know by its type."""
    if value is None:
        raise TypeError("expected a value, got None; fill in a missing one, or leave its key out")
    if isinstance(value, str):
        return str.encode(value, "utf-8", "surrogatepass")
    if isinstance(value, bytes):
        return bytes(value)
    if is_real(value):
        return _as_float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "_asdict"):  # a named tuple's fields are its keys
        return dict(value._asdict())
    if hasattr(value, "iloc") and value.ndim == 1 and all(type(k) is str for k in value.index):
        return dict(value.items())  # and so are the names in a DataFrame's row
    if hasattr(value, "__array__"):
        array = np.asarray(unmasked(value))
        if array.ndim > 1:
            raise ValueError(f"a vector must have one dimension, got shape {array.shape}")
        if array.dtype.kind in "fiub":
            return array if array.ndim else float(array)
        value = array.tolist() if array.ndim else value
    if hasattr(value, "__len__") and hasattr(value, "__iter__"):
        items = list(value)
        if all(isinstance(item, str | bytes) for item in items):
            # A set's order changes from run to run, and the attributes' numbers would with it.
            return sorted(items, key=repr) if isinstance(value, Set) else items
        if all(map(is_real, items)) and not isinstance(value, Set):
            return np.array(list(map(_as_float, items)))
    raise TypeError(
        "expected a string, a number, a dict, a list of strings or a vector of numbers, "
        f"got {brief(value)}"
    )


def unmasked(values: Any) -> Any:
    """NaN in place of what a masked array hides, so that it is refused as missing."""
    is_subclass = isinstance(values, np.ndarray) and type(values) is not np.ndarray
    return (
        values.astype(float).filled(np.nan) if is_subclass and np.ma.is_masked(values) else values
    )


def is_real(value: object) -> bool:
    unreal = complex | np.complexfloating | np.timedelta64
    return isinstance(value, Number | np.bool_) and not isinstance(value, unreal)


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"values must be at most {MAX_VALUE} in size") from None
