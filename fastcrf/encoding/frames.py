"""DataFrames of pandas and polars, and tables of pyarrow. Their columns go by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf._warnings import warn
from fastcrf.encoding.errors import as_list
from fastcrf.encoding.values import is_real


def column_names(frame: Any) -> list[str]:
    return list(map(str, _keys(frame)))


def _keys(frame: Any) -> Any:
    """In pyarrow, `columns` holds the columns themselves."""
    return frame.column_names if hasattr(type(frame), "column_names") else frame.columns


def cells_of(frame: Any) -> tuple[dict[str, NDArray[Any]], dict[str, list[Any]]]:
    """By name: the numeric columns, and the others as a dict's values (text, lists, vectors)."""
    names, numeric, others = column_names(frame), {}, {}
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"a DataFrame's columns must have distinct names, got {twice!r} twice")
    for name, key in zip(names, _keys(frame), strict=True):
        column = frame[key]
        dtype = column.dtype if hasattr(column, "dtype") else column.type
        if str(dtype).startswith(("category", "dictionary")):  # pandas' name for it, and Arrow's
            others[name] = [None if each is None else str(each) for each in items_of(column)]
            continue
        values = np.asarray(column)
        kind = getattr(dtype, "kind", values.dtype.kind)
        if kind in "mM":  # times and durations count as seconds
            since_1970 = np.asarray(column, f"{kind}8[us]") - np.zeros(1, f"{kind}8[s]")
            numeric[name] = since_1970 / np.timedelta64(1, "s")
        elif values.dtype.kind in "fiub" and values.ndim == 1:
            numeric[name] = values
        else:
            others[name] = items_of(column)
    return numeric, others


def items_of(column: Any) -> list[Any]:
    """With None for a missing one, which pandas spells in several ways."""
    if not hasattr(column, "isna"):
        return as_list(column)
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else item for item, is_missing in pairs]


class KnownColumns:
    """What a vocabulary tells of the kind of each column.

    The number 3 is the attribute ``name``, and the category 3 is ``name:3``, so the weights of one
    say nothing of the other.
    """

    def __init__(self, vocabulary: Vocabulary, columns: Sequence[str]) -> None:
        self.vocabulary, self.columns = vocabulary, columns

    def refuse_change(self, name: str, values: Any) -> None:
        """Raise if a column's numbers became categories, or the reverse."""
        first, was_numeric = values[0], self._number_of(name) >= 0
        if isinstance(first, str) and was_numeric:
            if not (self._has_categories(name) or any(map(is_real, values))):
                raise _changed(name, "numbers", f"the text {first!r}")
        elif is_real(first) and not was_numeric and self._has_categories(name):
            # Among text, False often stands for "none", and some sequences then hold nothing else.
            says_something = any(values) or self._number_of(f"{name}:{first}") >= 0
            if says_something and not any(isinstance(each, str) for each in values):
                raise _changed(name, "text or categories", f"the number {first}")

    def warn_of_both_kinds(self, is_in_use: NDArray[np.bool_]) -> None:
        """For training. `is_in_use` says which attributes have any value but 0, or a weight."""
        for name in self.columns:
            number = self._number_of(name)
            if number >= 0 and is_in_use[number] and self._has_categories(name):
                warn(
                    f"column {name!r} holds numbers in some places and categories in others, "
                    "which share no weights; give it one dtype"
                )

    def _number_of(self, attribute: str) -> int:
        return int(np.frombuffer(self.vocabulary.numbers([attribute], False), np.int32)[0])

    def _has_categories(self, name: str) -> bool:
        prefix = f"{name}:"  # which may also be how another column's name starts
        return self.vocabulary.has_prefix(prefix) and not any(
            column.startswith(prefix) for column in self.columns
        )


def _changed(name: str, before: str, now: str) -> ValueError:
    return ValueError(
        f"column {name!r} held {before} in training, got {now}; convert it, or train again"
    )
