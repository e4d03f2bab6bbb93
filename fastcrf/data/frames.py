"""DataFrames of pandas and polars, and tables of pyarrow. Their columns go by name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding import Vocabulary
from fastcrf.data.errors import as_list
from fastcrf.data.values import is_real


class Cells(NamedTuple):
    """A frame's columns, by name."""

    numeric: dict[str, NDArray[Any]]
    others: dict[str, list[Any]]  # as a dict's values: text, lists, vectors


def column_names(frame: Any) -> list[str]:
    return list(map(str, _keys(frame)))


def _keys(frame: Any) -> Any:
    """In pyarrow, `columns` holds the columns themselves."""
    return frame.column_names if hasattr(type(frame), "column_names") else frame.columns


def cells_of(frame: Any) -> Cells:
    names, cells = column_names(frame), Cells({}, {})
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"a DataFrame's columns must have distinct names, got {twice!r} twice")
    for name, key in zip(names, _keys(frame), strict=True):
        column = frame[key]
        dtype = column.dtype if hasattr(column, "dtype") else column.type
        if str(dtype).startswith(("category", "dictionary")):  # pandas' name for it, and Arrow's
            cells.others[name] = [None if each is None else str(each) for each in _items(column)]
            continue
        values = np.asarray(column)
        kind = getattr(dtype, "kind", values.dtype.kind)
        if kind in "mM":  # times and durations count as seconds
            since_1970 = np.asarray(column, f"{kind}8[us]") - np.zeros(1, f"{kind}8[s]")
            cells.numeric[name] = since_1970 / np.timedelta64(1, "s")
        elif values.dtype.kind in "fiub" and values.ndim == 1:
            cells.numeric[name] = values
        else:
            cells.others[name] = _items(column)
    return cells


def _items(column: Any) -> list[Any]:
    """With None for a missing one, which pandas spells in several ways."""
    if not hasattr(column, "isna"):
        return as_list(column)
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else item for item, is_missing in pairs]


def change_of_kind(
    name: str, values: Any, vocabulary: Vocabulary, columns: Sequence[str]
) -> tuple[str, str] | None:
    """What a column held before and what it holds now, if numbers and categories changed places.

    The number 3 is the attribute ``name``, and the category 3 is ``name:3``, so the weights of
    one say nothing of the other. `columns` has the names of all the frame's columns.
    """

    def is_known(attribute: str) -> bool:
        return bool(np.frombuffer(vocabulary.numbers([attribute], False), np.int32)[0] >= 0)

    def had_categories() -> bool:
        prefix = f"{name}:"  # which may also be how another column's name starts
        return vocabulary.has_prefix(prefix) and not any(c.startswith(prefix) for c in columns)

    first = values[0]
    if isinstance(first, str) and is_known(name) and not had_categories():
        return "numbers", f"the text {first!r}"
    # Among text, False often stands for "none", and some sequences then hold nothing else.
    if is_real(first) and not is_known(name) and had_categories():
        says_something = any(values) or is_known(f"{name}:{first}")
        return ("text or categories", f"the number {first}") if says_something else None
    return None
