"""Lets a transformer of rows work on sequences of rows."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from fastcrf.encoding.errors import as_list, brief, is_frame, sequences_of


class PerToken(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply an ordinary transformer to all the tokens of all the sequences.

    Parameters
    ----------
    transformer : estimator
        Such as ``DictVectorizer()`` or ``StandardScaler()``. Its fitted clone is `transformer_`.

    Examples
    --------
    >>> from sklearn.preprocessing import MaxAbsScaler
    >>> PerToken(MaxAbsScaler()).fit_transform([[[1.0], [2.0]], [[4.0]]])[0].tolist()
    [[0.25], [0.5]]
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Iterable[Any], y: Iterable[Any] | None = None) -> Self:
        """Fit a clone of the transformer on the tokens and their labels."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Iterable[Any], y: Iterable[Any] | None = None) -> list[Any]:
        """`fit` and `transform`, reading `X` once."""
        tokens, lengths = _join(X)
        labels = None if y is None else [label for each in y for label in as_list(each)]
        transformer = clone(self.transformer)
        rows = transformer.fit_transform(tokens, labels)
        self.transformer_ = transformer
        return _split(rows, lengths)

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """The transformed rows of each sequence."""
        check_is_fitted(self)
        tokens, lengths = _join(X)
        if not any(lengths):
            return [[] for _ in lengths]
        return _split(self.transformer_.transform(tokens), lengths)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have the transformer give each sequence as a ``"pandas"`` or ``"polars"`` DataFrame."""
        for transformer in [self.transformer, getattr(self, "transformer_", None)]:
            if transformer is not None and transform is not None:
                transformer.set_output(transform=transform)
        return self


def _join(X: Iterable[Any]) -> tuple[Any, list[int]]:
    sequences = list(sequences_of(X, "X"))
    lengths = [each.shape[0] if hasattr(each, "shape") else len(each) for each in sequences]
    filled = [each for each, length in zip(sequences, lengths, strict=True) if length]
    first = filled[0] if filled else None
    if sparse.issparse(first):
        return sparse.vstack(filled), lengths
    if is_frame(first) or hasattr(first, "iloc"):
        return _stack_frames(filled), lengths
    if isinstance(first, np.ndarray):
        return np.concatenate(filled), lengths
    for index, sequence in enumerate(sequences):
        if lengths[index] and (is_frame(sequence) or isinstance(sequence, Mapping)):
            raise TypeError(
                f"X, sequence {index}: expected a list of tokens, got {brief(sequence)}"
            )
    return [token for sequence in filled for token in sequence], lengths


def _stack_frames(frames: list[Any]) -> Any:
    """Columns are matched by name."""
    library = type(frames[0]).__module__.partition(".")[0]
    if library == "polars":
        return import_module("polars").concat(frames, how="diagonal_relaxed")
    if library == "pyarrow":
        pyarrow = import_module("pyarrow")
        return pyarrow.concat_tables(map(pyarrow.table, frames), promote_options="permissive")
    stacked = import_module("pandas").concat(frames, ignore_index=True)
    if is_frame(stacked):  # pandas makes plain numbers of codes whose categories differ by frame
        coded = frames[0].select_dtypes("category").columns
        numeric = stacked.select_dtypes(["number", "bool"]).columns
        stacked = stacked.astype(dict.fromkeys(coded.intersection(numeric), "category"))
    return stacked


def _split(rows: Any, lengths: list[int]) -> list[Any]:
    rows = rows.tocsr() if sparse.issparse(rows) else rows
    return [_safe_indexing(rows, slice(*ends)) for ends in pairwise(accumulate(lengths, initial=0))]
