"""The layer as an autodiff framework needs it.

A chain's scores travel as one (K + 2, K) table: the transitions, then the start, then the end.
Its gradient has the same layout.

Numbers that a diverging network can produce give NaN where `LinearChain` would raise, because a
loss scaler looks for NaN gradients and skips the step. Faults in the data still raise: no later
step would cure them.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, isa
from fastcrf.chain.batch import Batch
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.dispatch import run
from fastcrf.chain.linear_chain import LOSS, PARTITION, SCORE, LinearChain

Array = NDArray[Any]

INTEGER_EMISSIONS = (
    "the emissions are integers, so no gradient can reach the network through them; "
    "were they cast by mistake? Pass floats"
)

_NUMERIC_FAILURES = ("bad emission", "overflow", "no path", "forbidden tags")


def allowed_table(constraints: Constraints, num_tags: int) -> NDArray[np.bool_]:
    """The constraints in the table's layout."""
    LinearChain(np.zeros((num_tags, num_tags)), constraints=constraints)  # checks that they fit
    return np.vstack([constraints.transitions, constraints.start, constraints.end])


def chain_of(table: Array) -> LinearChain:
    return LinearChain(table[:-2], table[-2], table[-1])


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
        self.batch = Batch(emissions, table.shape[1], lengths, mask)
        self.operation = PARTITION if tags is None else LOSS
        if tags is not None:
            self.batch.with_tags(tags)

    def values(self) -> NDArray[np.float64]:
        return self._solve()[0]

    def values_and_gradients(self, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """The values, and the gradients of ``sum(weights * values)``: emissions' and table's.

        A sequence whose value or weight is not finite makes its own rows NaN, and all the table's.
        """
        usable = None
        if weights is not None:
            usable = np.isfinite(weights)
            weights = self.batch.weights(np.where(usable, weights, 0))
        by_token = self.batch.empty_per_emission()
        values, by_table = self._solve(count=True, marginals=by_token, weights=weights)
        sound = np.isfinite(values) if usable is None else np.isfinite(values) & usable
        if not sound.all() or by_table is None:
            by_token[~sound] = np.nan
            by_table = np.full_like(self.table, np.nan)
        return values, by_token, by_table

    def _solve(self, **options: Any) -> tuple[NDArray[np.float64], Any]:
        values, table = np.empty(self.batch.size), self.table
        if not engine.below_infinity(table):
            return np.full_like(values, np.nan), None
        parameters = engine.Parameters(
            isa.for_tags(table.shape[1]), table[:-2], table[-2], table[-1]
        )
        counts = run(
            self.operation, parameters, self.batch, values, tolerate=_NUMERIC_FAILURES, **options
        )
        if self.operation == LOSS and np.isnan(values).any():
            # Tags that fail even with harmless emissions break the constraints, so this raises.
            harmless = copy.copy(self.batch)
            harmless.emissions = np.zeros_like(harmless.emissions)
            run(SCORE, parameters, harmless, np.empty_like(values), tolerate=("overflow",))
        return values, counts
