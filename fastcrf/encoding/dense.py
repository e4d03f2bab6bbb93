"""Gathers vectors and dense columns into one matrix."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import as_real
from fastcrf.encoding.examples import ranges
from fastcrf.encoding.values import unmasked


class Columns:
    """The rows that some tokens have for one set of attributes, in one dtype."""

    def __init__(self, names: Sequence[str], attributes: NDArray[np.int32], dtype: Any) -> None:
        self.names, self.attributes, self.dtype = names, attributes, dtype
        self.data = bytearray()
        self.starts, self.sizes = array("q"), array("q")

    def add(self, token: int, rows: NDArray[Any]) -> None:
        self.data += rows.data
        self.starts.append(token)
        self.sizes.append(len(rows))

    def matrix(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(-1, len(self.names))

    def tokens(self) -> NDArray[np.int64]:
        return ranges(np.array(self.starts), np.array(self.sizes))


def as_rows(values: Any) -> NDArray[Any]:
    """Contiguous floats: float32 where that holds the values exactly."""
    rows = np.asarray(unmasked(values))
    if rows.dtype.kind in "iub" and rows.itemsize <= 2:
        rows = rows.astype(np.float32)
    return as_real(rows, "an array of features")


_NO_ATTRIBUTES = np.empty(0, np.int32)


def assemble(groups: list[Columns], count: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """A matrix of `count` rows, with 0 where a token had no value, and each column's attribute."""
    if not groups:
        return np.empty((count, 0), np.float32), _NO_ATTRIBUTES
    if len(groups) == 1 and np.array_equal(groups[0].tokens(), np.arange(count)):
        return groups[0].matrix(), groups[0].attributes
    attributes = np.unique(np.concatenate([group.attributes for group in groups]))
    dense = np.zeros((count, len(attributes)), np.result_type(*(group.dtype for group in groups)))
    for group in groups:
        cells = group.tokens()[:, None], attributes.searchsorted(group.attributes)
        if (np.diff(cells[0][:, 0]) > 0).all():
            dense[cells] += group.matrix()
        else:  # a token has two vectors of one name, and they add up like any attribute's values
            np.add.at(dense, cells, group.matrix())
    return dense, attributes
