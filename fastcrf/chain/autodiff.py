"""The layer as an autodiff framework needs it.

A chain's scores travel as one (K + 2, K) table: the transitions, then the start, then the end.
Its gradient has the same layout. Exported programs fix this, so it cannot change.

Numbers that a diverging network can produce give NaN where `LinearChain` would raise, because a
loss scaler looks for NaN gradients and skips the step. Faults in the data still raise: no later
step would cure them.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.chain import operations
from fastcrf._native.chain.prepared import below_infinity
from fastcrf._native.chain.scheduler import Failure
from fastcrf.chain.arrays import FLOAT64, ChainArrays, contiguous
from fastcrf.chain.batch import Batch
from fastcrf.chain.constraints import Constraints, check_fit
from fastcrf.chain.dispatch import run
from fastcrf.chain.linear_chain import LinearChain, Paths

Array = NDArray[Any]

# A number for each emission, for each score of the table, and for each edge if there are any.
Triple = tuple[Any, Any, Any]

INTEGER_EMISSIONS = (
    "the emissions are integers, so no gradient can reach the network through them; "
    "were they cast by mistake? Pass floats"
)
NO_MORE_DERIVATIVES = (
    "the CRF has first derivatives of marginals and entropy, and second derivatives of nll, "
    "log_partition and score, but none beyond those"
)

_BAD_NUMBERS = Failure.BAD_EMISSION, Failure.BAD_EDGE, Failure.OVERFLOW
_NUMERIC_FAILURES = *_BAD_NUMBERS, Failure.NO_PATH, Failure.FORBIDDEN_TAGS

# The quantities that have a value for each sequence: its operation, and that with gradients.
_OPERATIONS: dict[str, tuple[Callable[..., None], Callable[..., None]]] = {
    "nll": (operations.loss, operations.loss_and_gradients),
    "log_partition": (operations.log_partition, operations.log_z_and_gradients),
    "score": (operations.score, operations.score_and_gradients),
    "entropy": (operations.entropy, operations.log_z_and_gradients),  # along the scores themselves
}


class Direction(NamedTuple):
    """A rate of change for each score, as the kernels take it. None is 0."""

    emissions: Array | None
    edges: Array | None
    transitions: Array | None = None
    start: Array | None = None
    end: Array | None = None


def allowed_table(constraints: Constraints, num_tags: int) -> NDArray[np.bool_]:
    """The constraints in the table's layout."""
    check_fit(constraints, num_tags)
    return np.frombuffer(constraints._flags, bool).reshape(num_tags + 2, num_tags).copy()


def parts_of(table: Any) -> tuple[Any, Any, Any]:
    """Of a table, or of one for each sequence."""
    return table[..., :-2, :], table[..., -2, :], table[..., -1, :]


def part_shapes(num_tags: int, tables: int | None) -> tuple[list[int], ...]:
    """Those of `parts_of` so many tables, or with None of a single one."""
    each = [] if tables is None else [tables]
    return [*each, num_tags, num_tags], [*each, num_tags], [*each, num_tags]


def table_of(parts: Sequence[Any], concatenate: Callable[..., Any] = np.concatenate) -> Any:
    """The inverse of `parts_of`."""
    transitions, start, end = parts
    return concatenate([transitions, start[..., None, :], end[..., None, :]], -2)


def chain_of(table: Array) -> LinearChain:
    try:
        return LinearChain(*parts_of(table))
    except ValueError as error:
        raise ValueError(
            f"{error}. Either training has diverged, or they were never initialised: under "
            "transformers' from_pretrained, call the CRF's reset_parameters in _init_weights"
        ) from None


class Problem:
    """A padded batch with its scores. `kept` is (B,) lengths, a (B, T) mask, or None."""

    def __init__(
        self, emissions: Array, table: Array, edges: Array | None, kept: Array | None,
        tags: Array | None = None,
    ) -> None:  # fmt: skip
        self.table = table.astype(FLOAT64, order="C", copy=False)
        lengths, mask = (kept, None) if kept is not None and kept.ndim == 1 else (None, kept)
        self.batch = Batch(emissions, table.shape[1], lengths, mask, edges)
        self.has_tags = tags is not None
        if tags is not None:
            self.batch.with_tags(tags)

    def values(self, quantity: str) -> NDArray[np.float64]:
        """Each sequence's nll, log_partition, score or entropy."""
        return self._solve(_OPERATIONS[quantity][0])[0]

    def marginals(self, out: Array, gives_nan: bool) -> None:
        """Fill in those of tokens or, if `out` has four axes, of pairs.

        With `gives_nan`, as in training, NaN and +inf are no error. Having no path always is.
        """
        operation = operations.marginals if out.ndim == 3 else operations.pair_marginals
        if not gives_nan:
            chain_of(self.table)._values(operation, self.batch, out)
        elif (failed := self._solve(operation, out, tolerate=_BAD_NUMBERS)[1]) is not None:
            out[failed] = np.nan

    def best_paths(self, n: int | None) -> Paths:
        """`LinearChain.nbest`, or without `n` its `viterbi`."""
        chain, emissions = chain_of(self.table), self.batch.emissions
        if n is None:
            return chain.viterbi(emissions, **self._options())
        return chain.nbest(emissions, n, **self._options())

    def sample(self, uniforms: NDArray[np.float64]) -> Array:
        """Paths in the shape of these random numbers from [0, 1)."""
        return chain_of(self.table)._draw(self.batch, contiguous(uniforms, np.float64))

    def spans(self, labels: Any) -> list[Any]:
        return chain_of(self.table).spans(self.batch.emissions, labels, **self._options())

    def _options(self) -> dict[str, Any]:
        return {"lengths": self.batch.lengths, "mask": self.batch.mask, "edges": self.batch.edges}

    def gradients(
        self, quantity: str, weights: Array | float | None = None,
        direction: Triple | None = None, *, separate: bool = False, out: Triple | None = None,
    ) -> tuple[NDArray[np.float64], Triple]:  # fmt: skip
        """The values, and the gradients of ``sum(weights * values)``.

        The gradients have the emissions' dtype, and the table's come as its three parts. A sequence
        whose value or weight is not finite makes its own rows NaN, and all the table's.

        Parameters
        ----------
        direction
            Find instead the Hessian's product with this. Its parts may be None for 0, and its
            table may be one for each sequence.
        separate
            Whether each sequence has its own table in the result, and not their sum.
        out
            Arrays to fill, like those of `room_for_gradients`.
        """
        batch = self.batch
        out = out or self.room_for_gradients(separate, batch.edges is not None)
        if quantity == "entropy":
            return self._entropy_gradients(weights, separate, out)
        by_token, by_part, by_edge = out
        unusable = None
        if isinstance(weights, float):
            weights = np.full(batch.size, weights)
        elif weights is not None:
            unusable = ~np.isfinite(weights)
            weights = batch.weights(np.where(unusable, 0, weights))
        along = None if direction is None else self._direction(*direction)
        arrays = _OPERATIONS[quantity][1], weights, along, by_token, by_edge

        if separate:
            values, failed = self._solve(*arrays, *by_part)
        else:
            sums = ChainArrays.zeros(batch.num_tags)
            values, failed = self._solve(*arrays, counts=sums)
            _copy_each(sums, by_part)

        for spoilt in failed, unusable:
            if spoilt is not None and spoilt.any():
                by_token[spoilt] = np.nan
                for part in by_part:
                    part[spoilt if separate else ...] = np.nan
                if by_edge is not None:
                    by_edge[spoilt] = np.nan
        return values, out

    def room_for_gradients(self, separate: bool, with_edges: bool) -> Triple:
        batch = self.batch
        shapes = part_shapes(batch.num_tags, batch.size if separate else None)
        by_part = [np.empty(shape, batch.emissions.dtype) for shape in shapes]
        return batch.empty_per_emission(), by_part, batch.empty_per_pair() if with_edges else None

    def _direction(self, emissions: Any, table: Any, edges: Any) -> Direction:
        dtype = self.batch.emissions.dtype.type
        emissions, edges = (None if x is None else contiguous(x, dtype) for x in (emissions, edges))
        chain = () if table is None else parts_of(table)
        return Direction(emissions, edges, *(contiguous(part, np.float64) for part in chain))

    def _entropy_gradients(
        self, weights: Array | float | None, separate: bool, out: Triple
    ) -> tuple[NDArray[np.float64], Triple]:
        """H = log Z - E[score], so its gradient is minus the Hessian of log Z times the scores."""
        by_token, by_part, by_edge = out
        self.batch.widen()  # as the entropy itself is found in float64
        table = np.vstack([_gaps_to_peak(np.atleast_2d(part), 2) for part in parts_of(self.table)])
        edges = None if self.batch.edges is None else _gaps_to_peak(self.batch.edges, 2)
        direction = _gaps_to_peak(self.batch.emissions, 1), table, edges
        wide = self.room_for_gradients(separate, by_edge is not None)
        self.gradients("log_partition", weights, direction, separate=separate, out=wide)
        by_token[...] = wide[0]
        _copy_each(wide[1], by_part)
        if by_edge is not None:
            by_edge[...] = wide[2]
        return self.values("entropy"), out

    def _solve(
        self, operation: Callable[..., None], *arrays: Any, counts: Sequence[Array] = (),
        tolerate: tuple[Failure, ...] = _NUMERIC_FAILURES,
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:  # fmt: skip
        """The values and, unless all are finite, which are not."""
        batch, values = self.batch, np.zeros(self.batch.size)
        if not below_infinity(self.table):
            return values + np.nan, np.ones(batch.size, bool)
        chain = isa.prepare(*parts_of(self.table))
        if not run(operation, chain, batch, values, *arrays, counts=counts, tolerate=tolerate):
            return values, None
        if self.has_tags:
            # Tags that fail even with harmless scores break the constraints, so this raises.
            harmless = copy.copy(batch)
            harmless.emissions, harmless.edges = np.zeros_like(batch.emissions), None
            run(operations.score, chain, harmless, values.copy(), tolerate=(Failure.OVERFLOW,))
        return values, ~np.isfinite(values)


def _copy_each(sources: Sequence[Array], targets: Sequence[Array]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[...] = source


def _gaps_to_peak(scores: Array, axes: int) -> Array:
    """How far each score is below the highest over its last axes.

    A shift that all paths share changes no gradient, and would only cost precision. A score that
    is out of reach has probability 0, and any finite distance will do for it.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        peaks = scores.max(axis=tuple(range(-axes, 0)), keepdims=True)
        distances: Array = peaks - scores
    return np.fmin(distances, 1e30, out=distances)
