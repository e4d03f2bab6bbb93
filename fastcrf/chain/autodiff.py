"""The layer as an autodiff framework needs it.

A chain's scores travel as one (K + 2, K) table: the transitions, then the start, then the end.
Its gradient has the same layout. Exported programs fix this, and only `_parts` reads it.

Numbers that a diverging network can produce give NaN where `LinearChain` would raise, because a
loss scaler looks for NaN gradients and skips the step. Faults in the data still raise: no later
step would cure them.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.chain import operations
from fastcrf._native.chain.prepared import below_infinity
from fastcrf._native.chain.scheduler import Failure
from fastcrf.chain.batch import Batch
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.dispatch import run
from fastcrf.chain.linear_chain import LinearChain

Array = NDArray[Any]

INTEGER_EMISSIONS = (
    "the emissions are integers, so no gradient can reach the network through them; "
    "were they cast by mistake? Pass floats"
)

_NUMERIC_FAILURES = tuple(kind for kind in Failure if kind is not Failure.BAD_TAG)


def allowed_table(constraints: Constraints, num_tags: int) -> NDArray[np.bool_]:
    """The constraints in the table's layout."""
    LinearChain(np.zeros((num_tags, num_tags)), constraints=constraints)  # checks that they fit
    return np.vstack([constraints.transitions, constraints.start, constraints.end])


def chain_of(table: Array) -> LinearChain:
    return LinearChain(*_parts(table))


def _parts(table: Array) -> tuple[Array, Array, Array]:
    return table[:-2], table[-2], table[-1]


class Objective:
    """Each sequence's loss or, without tags, its log Z, on a padded batch."""

    def __init__(
        self,
        emissions: Array,
        table: Array,
        tags: Array | None,
        lengths: Array | None = None,
        mask: Array | None = None,
    ) -> None:
        self.table = table.astype(np.float64, order="C")
        self.is_valid = below_infinity(self.table)
        self.batch = Batch(emissions, table.shape[1], lengths, mask)
        self.has_tags = tags is not None
        if tags is not None:
            self.batch.with_tags(tags)

    def values(self) -> NDArray[np.float64]:
        return self._solve(operations.loss if self.has_tags else operations.log_partition)

    def values_and_gradients(self, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """The values, and the gradients of ``sum(weights * values)``: emissions' and table's.

        A sequence whose value or weight is not finite makes its own rows NaN, and all the table's.
        """
        usable = None
        if weights is not None:
            usable = np.isfinite(weights)
            weights = self.batch.weights(np.where(usable, weights, 0))
        by_token, by_table = self.batch.empty_per_emission(), np.zeros(self.table.shape)
        operation = (
            operations.loss_and_gradients if self.has_tags else operations.log_z_and_gradients
        )
        values = self._solve(operation, weights, None, by_token, None, counts=_parts(by_table))
        sound = np.isfinite(values) if usable is None else np.isfinite(values) & usable
        if not (sound.all() and self.is_valid):
            by_token[~sound] = by_table[:] = np.nan
        return values, by_token, by_table

    def _solve(self, operation: Any, *arrays: Any, **options: Any) -> NDArray[np.float64]:
        batch, values = self.batch, np.zeros(self.batch.size)
        if not self.is_valid:
            return values + np.nan
        chain = isa.prepare(*_parts(self.table))
        run(operation, chain, batch, values, *arrays, tolerate=_NUMERIC_FAILURES, **options)
        if self.has_tags and np.isnan(values).any():
            # Tags that fail even with harmless emissions break the constraints, so this raises.
            harmless = copy.copy(batch)
            harmless.emissions = np.zeros_like(batch.emissions)
            run(operations.score, chain, harmless, values.copy(), tolerate=(Failure.OVERFLOW,))
        return values
