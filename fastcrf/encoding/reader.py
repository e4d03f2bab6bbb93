"""Encodes sequences of tokens, in any of the forms that users have."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.encoder import MAX_VALUE, Encoder
from fastcrf._native.encoding.rows import Rows
from fastcrf._native.encoding.templates import Expander
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf._warnings import warn
from fastcrf.encoding.dense import Columns, as_rows, assemble
from fastcrf.encoding.errors import Place, as_list, brief, error_at, is_frame, is_list_like
from fastcrf.encoding.examples import Examples, Tokens, locate
from fastcrf.encoding.frames import KnownColumns, cells_of, column_names
from fastcrf.encoding.knowledge import VectorColumns
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.lexicon import UNLISTED, Lexicon
from fastcrf.encoding.tokenizer import Token
from fastcrf.encoding.values import interpret

ENTRIES_PER_SORT = 1 << 20  # Ctrl-C cannot interrupt a sort


class Reader:
    """Collects sequences as `Examples`. After an error it is of no further use.

    With `learn`, new attributes join the vocabulary and the layout. Errors count sequences from
    `first`, in the argument called `name`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        layout: Layout,
        *,
        learn: bool,
        name: str = "X",
        first: int = 0,
    ) -> None:
        self.vocabulary, self.layout, self.learn = vocabulary, layout, learn
        self.name, self.first = name, first
        self.encoder = Encoder(vocabulary, learn, interpret)
        self.lengths = array("q")
        self.groups: dict[object, Columns] = {}
        self.unnamed_tokens = 0
        self.expander: Expander | None = None
        self.lookups: list[tuple[int, str, Lexicon]] = []  # with the column and the name
        self.unmatched: set[str] = set()  # the lexicons that no token was in so far
        self.vector_columns: VectorColumns | None = None
        self.takes_rows = layout.knowledge is None and layout.syntax.encoding == "utf-8"
        if layout.templates and (knowledge := layout.knowledge):
            templates = layout.parsed
            self.lookups = [(at, name, knowledge.lexicons[name]) for at, name in templates.lookups]
            self.unmatched = {name for _, name in templates.lookups}
            if knowledge.vectors:
                self.vector_columns = VectorColumns(templates.vector_lines, knowledge.vectors)

    def add(self, sequence: Any) -> int:
        """Read one sequence and return its length."""
        before = self.encoder.tokens
        try:
            if self.layout.templates is not None:
                self._add_text(sequence)
            elif type(sequence) is list:
                self._add_tokens(sequence)
            else:
                self._add_other(sequence)
        except (TypeError, ValueError) as error:
            raise self._at(error, len(self.lengths)) from None
        self.lengths.append(self.encoder.tokens - before)
        return self.lengths[-1]

    def finish(self) -> Examples:
        for group in self.groups.values():
            matrix = group.matrix()
            if not -MAX_VALUE <= float(matrix.min()) <= float(matrix.max()) <= MAX_VALUE:
                row, column = np.argwhere(~(abs(matrix) <= MAX_VALUE))[0]
                place = locate(self.lengths, group.tokens()[row])
                raise self._at(_bad_value(matrix[row, column]), *place, group.names[column])
        lengths = np.frombuffer(self.lengths, np.int64)
        dense = assemble(list(self.groups.values()), self.encoder.tokens)
        if self.vector_columns:  # templates make no other dense columns
            dense = self.vector_columns.matrix(lengths), self._numbers(self.vector_columns.names())
        bounds, attributes, values = self.encoder.take()
        tokens = Tokens(
            np.frombuffer(bounds, np.int64),
            np.frombuffer(attributes, np.int32),
            np.frombuffer(values) if values else None,
        )
        return Examples(lengths, tokens, *dense)

    def warn_of_idle_knowledge(self) -> None:
        """After `finish`, for training data: a fit cannot learn to use what it never meets."""
        for name, lexicon in {name: lexicon for _, name, lexicon in self.lookups}.items():
            if name in self.unmatched and any(self.lengths):
                warn(
                    f"no training token is in the lexicon {name!r}, so it has no effect; its first "
                    f"entry was read as {brief(next(iter(lexicon.entries)))}"
                )
        if self.vector_columns:
            self.vector_columns.warn_if_few_found()

    def _add_text(self, tokens: Any) -> None:
        if (
            type(tokens) is Rows
            and self.takes_rows
            and self.expander
            and self.expander.takes(tokens)
        ):
            self.expander.expand(tokens, self.encoder)
            return
        if type(tokens) is not list or (tokens and type(tokens[0]) is Token):
            tokens = text_tokens(tokens, self.layout, self.learn)
        if not tokens:
            return
        before = self.encoder.tokens
        try:
            expander = self.expander = self.expander or self.layout.expander(tokens[0], self.learn)
            columns = expander.columns_of(tokens, self.encoder)
        except (TypeError, ValueError) as error:
            raise self._at(error, len(self.lengths), self.encoder.tokens - before) from None
        for column, name, lexicon in self.lookups:
            columns.append(values := lexicon.match(columns[column]))
            if name in self.unmatched and values.count(UNLISTED) < len(values):
                self.unmatched.remove(name)
        if self.vector_columns:
            self.vector_columns.add(columns)
        if (encoding := self.layout.syntax.encoding) != "utf-8":
            columns = [[cell.encode(encoding, "backslashreplace") for cell in c] for c in columns]
        expander.expand(columns, self.encoder)

    def _add_other(self, sequence: Any) -> None:
        if hasattr(sequence, "tocsr"):
            self._add_sparse(sequence)
        elif is_frame(sequence):
            self._add_frame(sequence)
        elif hasattr(sequence, "__array__") and np.asarray(sequence).dtype.kind not in "OUST":
            self._add_array(as_rows(sequence))
        elif is_list_like(sequence):
            self._add_tokens(as_list(sequence))
        else:
            raise TypeError(
                "a sequence must be a list of tokens, an array, a sparse matrix or a DataFrame, "
                f"got {brief(sequence)}; is one level of lists missing?"
            )

    def _add_tokens(self, tokens: list[Any]) -> None:
        before, unnamed = self.encoder.tokens, self.unnamed_tokens
        try:
            self.encoder.add_tokens(tokens, self._add_vector)
        except (TypeError, ValueError) as error:
            token, attribute = self.encoder.place()
            raise self._at(error, len(self.lengths), token - before, attribute) from None
        if len(tokens) > self.unnamed_tokens - unnamed:
            self.layout.accept_names(self.learn)

    def _add_vector(self, token: int, name: str | None, vector: NDArray[Any]) -> None:
        self.unnamed_tokens += name is None
        self.layout.accept_vector(name, len(vector), self.learn)
        self._add_dense(token, name, as_rows(vector)[None])

    def _add_array(self, rows: NDArray[Any]) -> None:
        if rows.ndim and len(rows) == 0:
            return
        if rows.ndim != 2:
            raise ValueError(
                f"an array must have shape (tokens, columns), got {rows.shape}; "
                "is one level of lists missing?"
            )
        self.layout.accept_vector(None, rows.shape[1], self.learn)
        self._add_dense(self.encoder.tokens, None, rows)
        self.encoder.add_rows(len(rows))

    def _add_frame(self, frame: Any) -> None:
        if len(frame) == 0:
            return
        self.layout.accept_names(self.learn)
        self.layout.accept_frame(column_names(frame), self.learn)
        numeric, others = cells_of(frame)
        if not self.learn:
            columns = numeric | others
            known = KnownColumns(self.vocabulary, self.layout.frame_columns or list(columns))
            for name in known.columns:
                known.refuse_change(name, columns[name])
        if numeric:
            matrix = as_rows(np.column_stack(list(numeric.values())))
            self._add_dense(self.encoder.tokens, tuple(numeric), matrix)
        if others:
            rows = zip(*others.values(), strict=True)
            self._add_tokens([dict(zip(others, row, strict=True)) for row in rows])
        else:
            self.encoder.add_rows(len(frame))

    def _add_dense(self, token: int, key: tuple[str, ...] | str | None, rows: NDArray[Any]) -> None:
        """`key` is the columns' names, or the name that their numbers follow, or None."""
        if rows.size == 0:
            return
        group_key = key, rows.shape[1], rows.dtype
        if (group := self.groups.get(group_key)) is None:
            if isinstance(key, tuple):
                names = list(key)
            else:
                names = [str(j) if key is None else f"{key}:{j}" for j in range(rows.shape[1])]
            group = self.groups[group_key] = Columns(names, self._numbers(names), rows.dtype)
        group.add(token, rows)

    def _add_sparse(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise ValueError(f"a sparse matrix must have two dimensions, got shape {matrix.shape}")
        self.layout.accept_vector(None, matrix.shape[1], self.learn)
        rows = matrix.tocsr(copy=True)
        rows.check_format()
        rows.eliminate_zeros()
        bounds, values = rows.indptr.astype(np.int64), as_rows(rows.data).astype(np.float64)
        if (bad := ~(abs(values) <= MAX_VALUE)).any():
            entry = int(bad.argmax())
            place = locate(np.diff(bounds), entry)[0], str(rows.indices[entry])
            raise self._at(_bad_value(values[entry]), len(self.lengths), *place)
        attributes = np.empty(len(values), np.int32)
        for first in range(0, len(values), ENTRIES_PER_SORT):
            part = slice(first, first + ENTRIES_PER_SORT)
            columns, positions = np.unique(rows.indices[part], return_inverse=True)
            attributes[part] = self._numbers(map(str, columns.tolist()))[positions]
        self.encoder.add_rows(matrix.shape[0], bounds, attributes, values)

    def _numbers(self, names: Iterable[str]) -> NDArray[np.int32]:
        return np.frombuffer(self.vocabulary.numbers(names, self.learn), np.int32)

    def _at(
        self, error: Exception, sequence: int, token: int | None = None, attribute: str = ""
    ) -> Exception:
        return error_at(error, Place(self.name, self.first + sequence, token, attribute))


def text_tokens(sequence: Any, layout: Layout, learn: bool) -> list[Any]:
    """A sequence as templates take it: for each token, a string or a list of its columns."""
    if hasattr(sequence, "__array__"):
        cells = np.asarray(sequence, object)
        if is_frame(sequence) and len(sequence):
            cells = cells[:, layout.template_columns(column_names(sequence), learn)]
        sequence = cells.tolist()
    if not is_list_like(sequence):
        raise TypeError(
            f"a sequence must be a list of tokens, got {brief(sequence)}; "
            "split text into words or characters first"
        )
    return [each.text if type(each) is Token else each for each in sequence]


def token_texts(sequence: Any, layout: Layout) -> list[str]:
    """The text of each token of a sequence that was read, or nothing if tokens are not text."""
    rows = text_tokens(sequence, layout, learn=False) if layout.templates else []
    return [each if isinstance(each, str) else each[0] for each in rows]


def _bad_value(value: float) -> ValueError:
    return ValueError(f"values must be finite and at most {MAX_VALUE} in size, got {value}")
