"""The forms of input that a model was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fastcrf._native.encoding import Expander
from fastcrf.data.templates import expander_for, parse


class FileLayout(NamedTuple):
    """Where the training files had their tokens and labels, so that others can be read alike."""

    format: str
    columns: tuple[str, ...] = ()  # numbers from 1, or names
    label: tuple[str, ...] = ()
    width: int | None = None  # of a column file, whose label is the last column by default
    segment: bool = False  # words were split into characters, with BMES labels
    characters: bool = False  # every token was one character


@dataclass
class Layout:
    """Unknown attributes are ignored, so input of another form would be tagged blindly.

    Each method takes note of what training input has (`learn`), or checks other input against it.
    """

    named: bool = False  # dicts, lists of names or DataFrames
    columns: int | None = None  # of arrays and sparse matrices
    vectors: dict[str, int] = field(default_factory=dict)  # sizes, by name
    frame_columns: list[str] | None = None
    templates: str | None = None  # their text; a token is then a string, or a tuple of them
    token_columns: int | None = None
    file: FileLayout | None = None

    @property
    def has_transitions(self) -> bool:
        return self.templates is None or parse(self.templates).transitions

    def meet_token(self, token: object, learn: bool) -> Expander:
        """The templates, compiled for tokens like the first one of training."""
        assert self.templates is not None
        if self.token_columns is None:
            self.token_columns = len(token) if isinstance(token, tuple | list) else 1
        return expander_for(self.templates, self.token_columns, learn)

    def meet_names(self, learn: bool) -> None:
        if learn:
            self.named = True
        elif not self.named:
            raise ValueError(
                f"the model was trained on arrays of {self.columns} columns, got named attributes"
            )

    def meet_vector(self, name: str | None, size: int, learn: bool) -> None:
        if name is not None:
            expected = self.vectors.setdefault(name, size) if learn else self.vectors.get(name)
            if expected not in (None, size):
                raise ValueError(f"expected a vector of {expected} numbers, got {size}")
            return
        if self.columns is None:
            if not learn:
                raise ValueError("the model was trained on named attributes, got an array")
            self.columns = size
        if size != self.columns:
            raise ValueError(f"expected {self.columns} columns, got {size}")

    def meet_frame(self, columns: Iterable[object], learn: bool) -> None:
        names = list(map(str, columns))
        if self.frame_columns is None:
            if learn:
                self.frame_columns = names
        elif missing := set(self.frame_columns).difference(names):
            raise ValueError(f"the DataFrame lacks the columns {sorted(missing)}")
