"""The forms of input that a model was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.templates import Expander
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf._warnings import warn
from fastcrf.encoding.edges import EdgePrefixes
from fastcrf.encoding.knowledge import Knowledge
from fastcrf.encoding.presets import CHARACTERS
from fastcrf.encoding.templates import Syntax, Templates, columns_used, expander_for, parse


class FileLayout(NamedTuple):
    """Where the training files had their tokens and labels, so that others can be read alike."""

    format: str
    columns: tuple[str, ...] = ()  # numbers from 1, or names
    label: tuple[str, ...] = ()
    width: int | None = None  # of a table, whose label is the last column by default
    segment: bool = False  # words were split into characters, with BMES labels
    characters: bool = False  # every token was one character
    header: tuple[str, ...] = ()  # the columns' names
    sequence: str | None = None  # the number of the column that names each row's sequence
    comment: str | None = None
    separator: str | None = None  # of CSV's cells, or before a word's tag
    encoding: str = "utf-8"
    label_names: tuple[str, ...] = ()  # of the labels 0, 1, 2, ...
    unusual: bool = False  # the columns looked wrongly chosen, so that is no news in other files
    tokenizer: str | None = None  # that cut their raw text


@dataclass
class Layout:
    """Unknown attributes are ignored, so input of another form would be tagged blindly.

    With `learn`, a method records what training input has. Without, it checks input against that.
    """

    named: bool = False  # dicts, lists of names or DataFrames
    columns: int | None = None  # of arrays and sparse matrices
    vectors: dict[str, int] = field(default_factory=dict)  # sizes, by name
    frame_columns: list[str] | None = None
    templates: str | None = None  # their text; a token is then a string, or a tuple of them
    token_columns: int | None = None
    file: FileLayout | None = None
    tokenizer: str | None = None  # if one was asked for
    knowledge: Knowledge | None = None  # what the templates name
    syntax: Syntax = field(default_factory=Syntax)
    edge_attributes: tuple[str, ...] = ()  # the prefixes that were asked for

    @property
    def parsed(self) -> Templates:
        assert self.templates is not None
        return parse(self.templates, self.syntax)

    @property
    def edge_prefixes(self) -> EdgePrefixes:
        only, also = EdgePrefixes() if self.templates is None else self.parsed.edge_prefixes
        return EdgePrefixes(only, also + self.edge_attributes)

    def starting_with(self, vocabulary: Vocabulary, prefixes: Iterable[str]) -> NDArray[np.bool_]:
        """Which attributes have one of these prefixes."""
        return np.frombuffer(vocabulary.starting_with(map(self.syntax.encoded, prefixes)), bool)

    def columns_used(self) -> int:
        """Of a token's, by the templates."""
        return columns_used(self.parsed, self.token_columns or 1)

    @property
    def text_tokenizer(self) -> str:
        """The one that cuts raw text most like the tokens of training."""
        file = self.file
        if chosen := self.tokenizer or (file and file.tokenizer):
            return chosen
        by_characters = file.characters if file else (self.templates or "").startswith(CHARACTERS)
        return "characters" if by_characters else "words"

    @property
    def dense_width(self) -> int:
        """How many numbers a token has in vectors, at most."""
        if self.templates and self.knowledge and self.knowledge.vectors:
            return len(self.parsed.vector_lines) * self.knowledge.vectors.size
        return sum(self.vectors.values())

    @property
    def has_transitions(self) -> bool:
        return self.templates is None or bool(self.parsed.transition_lines)

    def expander(self, token: object, learn: bool) -> Expander:
        """The templates, compiled for tokens like the first one of training."""
        if self.token_columns is None:
            self.token_columns = len(token) if isinstance(token, tuple | list) else 1
        return expander_for(self.parsed, self.token_columns, learn)

    def accept_names(self, learn: bool) -> None:
        if learn:
            self.named = True
        elif not self.named:
            raise ValueError(
                f"the model was trained on arrays of {self.columns} columns, got named attributes"
            )

    def accept_vector(self, name: str | None, size: int, learn: bool) -> None:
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

    def accept_frame(self, names: list[str], learn: bool) -> None:
        if self.frame_columns is None:
            if learn:
                self.frame_columns = names
        else:
            _require(self.frame_columns, names)

    def template_columns(self, names: list[str], learn: bool) -> list[int]:
        """Where a frame has the columns that the templates read, in the order of training."""
        if self.frame_columns is None and learn:
            self.frame_columns = names
        wanted, as_they_come = self.frame_columns, list(range(len(names)))
        if wanted is None or wanted == names:
            return as_they_come
        needed = wanted if learn else wanted[: columns_used(self.parsed, len(wanted))]
        if not set(needed) <= set(names) and _is_renamed(wanted, names):
            warn(
                f"the DataFrame has the columns {names}, and training had {wanted}, so they are "
                "read by position; rename them to have them matched by name"
            )
            return as_they_come
        _require(needed, names)
        if twice := [name for name in needed if max(names.count(name), needed.count(name)) > 1]:
            raise ValueError(
                f"a DataFrame's columns must have distinct names, got {twice[0]!r} twice"
            )
        return list(map(names.index, needed))


def _is_renamed(before: list[str], now: list[str]) -> bool:
    """Whether nothing shows that a column has moved or gone. Numbers are no names."""
    shared = {name for name in set(before) & set(now) if not name.isdecimal()}
    in_place = all(before.index(name) == now.index(name) for name in shared)
    return not shared or (in_place and len(before) == len(now))


def _require(wanted: list[str], names: list[str]) -> None:
    if missing := set(wanted).difference(names):
        raise ValueError(f"the DataFrame lacks the columns {sorted(missing)}")
