"""Errors that say where in the data they arose."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple


class Place(NamedTuple):
    argument: str
    sequence: int
    token: int | None = None
    attribute: str = ""

    def __str__(self) -> str:
        text = f"{self.argument}, sequence {self.sequence}"
        if self.token is not None:
            text += f", token {self.token}"
        if self.attribute:
            text += f", attribute {self.attribute.removesuffix(':')[:80]!r}"
        return text


def error_at(error: Exception, place: Place) -> Exception:
    """The same TypeError or ValueError with its `place` in front, unless it has one already."""
    if hasattr(error, "place"):
        return error
    placed = (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}")
    vars(placed).update(place=place, problem=str(error))  # for callers who know the file and line
    return placed


def moved(error: Any, **changes: Any) -> Exception:
    """An error from `error_at`, with some fields of its place changed."""
    return error_at(type(error)(error.problem), error.place._replace(**changes))


def is_list_like(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def is_frame(value: object) -> bool:
    """Iterating over one gives its columns or their names, never its rows."""
    return hasattr(value, "columns")


def as_list(items: Any) -> list[Any]:
    """Plain Python values, where iterating would give the scalars of NumPy or pyarrow."""
    if is_frame(items):
        raise TypeError(f"expected a list or a column, got {brief(items)}")
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(items, method):
            return list(getattr(items, method)())
    return list(items)


def sequences_of(X: Any, name: str) -> Iterator[Any]:
    """Iterate over sequences, unless `X` is plainly something else."""
    if type(X) is not list and (not is_list_like(X) or is_frame(X) or hasattr(X, "tocsr")):
        raise TypeError(
            f"{name} must be a list or iterator of sequences, got {brief(X)}; "
            "put a single sequence in a list"
        )
    sequences: Iterator[Any] = iter(as_list(X) if hasattr(X, "to_pylist") else X)
    return sequences


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def brief(value: object) -> str:
    plain = isinstance(value, str | bytes | float | int | list | tuple | dict | set | None)
    return reprlib.repr(value) if plain else f"an object of type {type(value).__name__}"
