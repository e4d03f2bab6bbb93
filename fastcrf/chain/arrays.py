"""Turns what callers pass into the arrays that the kernels take, or says why it cannot."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_TAGS = 4096  # as in src_c/job.pxd, where it sizes arrays on the stack

# Given a type in place of its dtype, NumPy looks the dtype up at every call.
FLOAT64, INT64 = np.dtype(np.float64), np.dtype(np.int64)
_NATIVE = (np.dtype(np.float32), FLOAT64)

SOFT_LABELS = (
    "soft labels are not supported: pass each token's tag as an integer, as from "
    "argmax, or its candidate tags as booleans"
)
ONE_MATRIX_EACH = "a K x K matrix for each row of emissions, the first row included"
ONE_WEIGHT_EACH = "one number for each sequence, and not for each token"

_PAD = "; pad sequences of unequal length, or concatenate them, and pass lengths="
_ADVICE_IF_RAGGED = {
    "emissions": _PAD,
    "edges": _PAD,
    "tags": _PAD,
    "mask": "; pad its rows with False",
    "sample_weight": f" of {ONE_WEIGHT_EACH}",
}


class ChainArrays(NamedTuple):
    """Something for each score of a chain: the score itself, a count, or a flag."""

    transitions: NDArray[Any]  # (K, K) as [from, to]
    start: NDArray[Any]  # (K,)
    end: NDArray[Any]  # (K,)

    @classmethod
    def zeros(cls, num_tags: int) -> "ChainArrays":
        return cls(np.zeros((num_tags, num_tags)), np.zeros(num_tags), np.zeros(num_tags))


def as_array(value: ArrayLike, name: str, kinds: str, expected: str) -> NDArray[Any]:
    """Convert to an array whose dtype is of one of NumPy's `kinds`."""
    if type(value) is not np.ndarray:
        if isinstance(value, np.ndarray) and np.ma.is_masked(value):
            raise TypeError(f"{name} is a masked array; pass its data, and the mask as mask=")
        try:
            value = np.asarray(value)
        except ValueError as error:
            advice = _ADVICE_IF_RAGGED.get(name, "")
            raise ValueError(f"{name} must be a rectangular array{advice} ({error})") from None
    if value.dtype.kind not in kinds and value.size:  # an empty list has no dtype of its own
        if "f" in kinds and np.can_cast(value.dtype, np.float32):  # ml_dtypes' bfloat16 and kin
            return value.astype(np.float32)
        raise TypeError(f"{name} must hold {expected}, got dtype {value.dtype}")
    return value


def contiguous(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """The array itself if C can read it as `dtype`, else a copy that it can."""
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    return array.astype(dtype, order="C")


def as_numbers(value: ArrayLike, name: str) -> NDArray[Any]:
    return as_array(value, name, "fiub", "real numbers")


def as_real(value: ArrayLike, name: str) -> NDArray[Any]:
    """Contiguous float32 for floats of at most 32 bits, float64 for any other numbers."""
    if type(value) is np.ndarray and value.dtype in _NATIVE and value.flags.carray:
        return value
    array = as_numbers(value, name)
    single = array.itemsize <= 4 and array.dtype.kind == "f"
    return contiguous(array, np.float32 if single else np.float64)


def as_token_scores(value: ArrayLike, name: str, batch_rank: int) -> NDArray[Any]:
    """`as_real`, but a view of a time-major batch, as recurrent networks make, stays as it is."""
    if type(value) is np.ndarray and value.dtype in _NATIVE:
        flags = value.flags
        if not flags.c_contiguous and value.ndim == batch_rank:
            flags = value.swapaxes(0, 1).flags
        if flags.c_contiguous and flags.aligned:
            return value
    return as_real(value, name)


def as_flags(value: ArrayLike, name: str) -> NDArray[np.bool_]:
    """Booleans, from booleans or from numbers that are all 0 or 1."""
    array = as_array(value, name, "biuf", "booleans")
    flags = contiguous(array, np.bool_)
    if array.dtype.kind != "b":
        refuse_where(flags != array, array, name, "booleans, or 0 and 1")
    return flags


def check_shape(array: Any, shape: tuple[int, ...], name: str, why: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, {why}, got {tuple(array.shape)}")


def count_tags(transitions: Any, name: str = "transitions") -> int:
    """K, from a K x K matrix."""
    if transitions.ndim != 2 or transitions.shape[0] != transitions.shape[1]:
        raise ValueError(f"{name} must be a square matrix, got shape {tuple(transitions.shape)}")
    check_num_tags(len(transitions))
    return len(transitions)


def check_num_tags(count: int) -> None:
    if not 1 <= count <= MAX_TAGS:
        raise ValueError(f"expected from 1 to {MAX_TAGS:,} tags, got {count:,}")


def refuse_where(bad: NDArray[np.bool_], array: NDArray[Any], name: str, expected: str) -> None:
    """Raise a ValueError that names the first bad element, if there is one."""
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        where = f"{name}[{', '.join(map(str, index))}]" if index else name
        raise ValueError(f"{name} must hold {expected}, but {where} is {array[index]}")


def bounds_of(sizes: NDArray[Any]) -> NDArray[np.int64]:
    """[0, sizes[0], sizes[0] + sizes[1], ...]"""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def unpack(packed: Any, lengths: NDArray[np.int64]) -> list[Any]:
    """The slices that have these lengths, one after another."""
    return [packed[first:last] for first, last in pairwise(accumulate(lengths.tolist(), initial=0))]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be made writable, of an array that nobody else holds."""
    array.setflags(write=False)
    return array.view()
