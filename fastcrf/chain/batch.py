"""Padded, packed and single input, checked and brought to one layout."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcrf._native.chain.prepared import from_zero_to
from fastcrf._native.chain.scheduler import Failure
from fastcrf.chain.arrays import (
    INT64,
    ONE_MATRIX_EACH,
    ONE_WEIGHT_EACH,
    as_array,
    as_flags,
    as_real,
    as_token_scores,
    check_shape,
    contiguous,
    refuse_where,
)

IGNORE = -100
"""The tag of a token that is removed from its sequence."""


class ForbiddenPath(ValueError):
    """The given tags take a step that a -inf score or a constraint rules out."""


class SharedEdges(NamedTuple):
    """A model's edges for packed emissions: those into token t are ``scores[contexts[t]]``.

    Within fastcrf they may stand for `edges`, wherever no result has a matrix for each token.
    """

    scores: NDArray[np.float64]  # (C, K, K)
    contexts: NDArray[np.int32]  # (N,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The (N, K, K) edges that they stand for."""
        return np.asarray(self.scores[self.contexts], dtype)


class Batch:
    """Rows of emissions, and which of them make up each sequence.

    A padded or single sequence b starts at row ``b * span``. A packed one starts at
    ``first_rows[b]``, and `span` then counts all the rows.
    """

    edges: NDArray[Any] | None = None  # of the emissions' dtype
    contexts: NDArray[np.int32] | None = None  # if the edges are `SharedEdges.scores`
    tags: NDArray[np.int64] | None = None
    candidates: NDArray[np.bool_] | None = None
    first_rows: NDArray[np.int64] | None = None
    lengths: NDArray[np.int64] | None = None
    mask: NDArray[np.bool_] | None = None

    def __init__(
        self, emissions: ArrayLike, num_tags: int, lengths: ArrayLike | None,
        mask: ArrayLike | None, edges: ArrayLike | None = None,
    ) -> None:  # fmt: skip
        self.emissions = as_token_scores(emissions, "emissions", 3)
        shape = self.emissions.shape
        if len(shape) not in (2, 3) or shape[-1] != num_tags:
            raise ValueError(
                f"emissions must have shape (B, T, {num_tags}) or (T, {num_tags}), for a chain of "
                f"{num_tags} tags, got {shape}"
            )
        self.num_tags = num_tags
        self.span: int = shape[-2]
        self.single = len(shape) == 2 and lengths is None
        self.size: int = shape[0] if len(shape) == 3 else 1
        if mask is not None:
            if lengths is not None:
                raise ValueError("pass either lengths or mask, not both")
            self.mask = as_flags(mask, "mask")
            check_shape(self.mask, shape[:-1], "mask", "one flag for each row of emissions")
        elif lengths is not None:
            self._set_lengths(as_array(lengths, "lengths", "iu", "integers"))
        if isinstance(edges, SharedEdges):
            self.edges, self.contexts = edges
        elif edges is not None:
            self.edges = as_token_scores(edges, "edges", 4)
            check_shape(self.edges, (*shape, num_tags), "edges", ONE_MATRIX_EACH)
        if self.edges is not None and self.edges.dtype != self.emissions.dtype:
            self.widen()

    def widen(self) -> None:
        """Have the scores in float64."""
        self.emissions = contiguous(self.emissions, np.float64)
        if self.edges is not None:
            self.edges = contiguous(self.edges, np.float64)

    def _set_lengths(self, given: NDArray[Any]) -> None:
        packed = self.emissions.ndim == 2
        if not packed:
            check_shape(given, (self.size,), "lengths", "one for each sequence")
        elif given.ndim != 1:
            raise ValueError(f"lengths must have shape (B,), got {given.shape}")
        self.lengths = given.astype(INT64)  # a copy, so that it stays as it was checked
        if not from_zero_to(self.lengths, self.span):
            outside = (given < 0) | (given > self.span)
            refuse_where(outside, given, "lengths", f"values from 0 to {self.span}")
        if packed:
            ends = self.lengths.cumsum()
            total = ends[-1] if len(ends) else 0
            if total != self.span:
                raise ValueError(
                    f"the lengths of packed sequences must sum to the {self.span} rows of "
                    f"emissions, got {total}"
                )
            self.size = len(ends)
            self.first_rows = ends - self.lengths

    def with_tags(self, tags: ArrayLike) -> "Batch":
        """Attach a path for each sequence, or boolean candidates."""
        shape = self.emissions.shape
        given = as_array(tags, "tags", "iub", "integers, or booleans for partial labels")
        if given.dtype.kind == "b":
            check_shape(given, shape, "boolean tags", "one flag for each emission")
            self.candidates = contiguous(given, np.bool_)
        else:
            check_shape(given, shape[:-1], "tags", "one for each row of emissions")
            if given.dtype.kind == "u" and given.itemsize == 8:  # none may wrap round to IGNORE
                refuse_where(given >= 2**63, given, "tags", f"values from 0 to {shape[-1] - 1}")
            self.tags = contiguous(given, np.int64)
        return self

    def weights(self, sample_weight: ArrayLike | None) -> NDArray[np.float64] | None:
        if sample_weight is None:
            return None
        weights = contiguous(as_real(sample_weight, "sample_weight"), np.float64)
        if not (self.single and weights.ndim == 0):
            check_shape(weights, (self.size,), "sample_weight", ONE_WEIGHT_EACH)
        limit = np.finfo(self.emissions.dtype).max
        expected = f"values that are finite in {self.emissions.dtype}"
        refuse_where(~(abs(weights) <= limit), weights, "sample_weight", expected)
        return weights

    def empty_per_emission(self) -> NDArray[Any]:
        """Room for a result at each emission, batch-first whatever the emissions' layout."""
        return np.empty(self.emissions.shape, self.emissions.dtype)

    def empty_per_pair(self) -> NDArray[Any]:
        """Likewise, for each pair of tags at each token."""
        return np.empty((*self.emissions.shape, self.num_tags), self.emissions.dtype)

    def paths_shape(self, n: int) -> tuple[int, ...]:
        return (*self.emissions.shape[:-2], n, self.span)

    def per_sequence(self, values: NDArray[np.float64]) -> Any:
        """Drop the batch axis if the input had none."""
        return values[0] if self.single else values

    def all_first_rows(self) -> NDArray[np.int64]:
        """`first_rows`, in any layout."""
        if self.first_rows is None:
            return np.arange(self.size, dtype=INT64) * self.span
        return self.first_rows

    def kept_lengths(self) -> NDArray[np.int64]:
        """Each sequence's tokens that are not masked off."""
        if self.mask is not None:
            return np.array(np.count_nonzero(self.mask, axis=-1), INT64, ndmin=1)
        return np.full(self.size, self.span, INT64) if self.lengths is None else self.lengths

    def split(self, parts: int) -> list[int]:
        """The bounds of `parts` runs of sequences with about as many tokens each."""
        lengths = self.kept_lengths()
        ends = lengths.cumsum()
        cuts = (2 * ends - lengths).searchsorted(np.arange(1, parts) * (2 * ends[-1] / parts))
        return [0, *cuts.tolist(), self.size]

    def explain(self, sequence: int, row: int, failure: Failure) -> ValueError:
        """The error for a failure that the scheduler reported."""
        where = f"sequence {sequence}, position {row - self.all_first_rows()[sequence]}"
        num_tags = self.num_tags
        if failure is Failure.BAD_EMISSION:
            scores = self.emissions.reshape(-1, num_tags)[row]
            tag = np.argmin(scores < np.inf)
            problem = f"emissions must be finite or -inf, got {scores[tag]} for tag {tag}"
        elif failure is Failure.BAD_EDGE and self.edges is not None:
            at = row if self.contexts is None else self.contexts[row]
            scores = self.edges[np.unravel_index(at, self.edges.shape[:-2])]
            i, j = np.argwhere(~(scores < np.inf))[0]
            problem = f"edges must be finite or -inf, got {scores[i, j]} from tag {i} to tag {j}"
        elif failure is Failure.NO_PATH:
            problem = "no path is left: -inf scores or constraints forbid every tag"
        elif failure is Failure.OVERFLOW:
            problem = "the scores overflow what float64 can add and compare (use -inf to forbid)"
        elif self.tags is None:
            problem = "no allowed path goes through the candidate tags"
        elif failure is Failure.BAD_TAG:
            problem = (
                f"tags must be from 0 to {num_tags - 1}, or IGNORE ({IGNORE}), "
                f"got {self.tags.flat[row]}"
            )
        else:
            return ForbiddenPath(
                "the given path is forbidden: a -inf score or a constraint rules out tag "
                f"{self.tags.flat[row]} at {where}"
            )
        return ValueError(f"{problem} at {where}")
