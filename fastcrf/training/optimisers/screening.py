"""Spares most evaluations the gradient of the transitions that L1 holds firmly at 0.

With many labels those are nearly all, and their gradient would be most of the work. The loss is
always exact, and so is the gradient of every weight that can move.
"""

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.vectors import Vector

# A transition is idle if its weight is 0, and its gradient was last seen under this share of c1.
FIRMLY = 0.5
# One iteration in so many looks at the idle ones too, which is when they can wake.
WHOLE_EVERY = 4
# One by one, transitions cost so many times what they do all together. Few cost little either way.
COST_APART, LEAST_IDLE = 4, 10_000


class Screen:
    """`wanted` marks the transitions whose gradient the next trials need, or is None for all."""

    def __init__(self, transitions: slice, c1: float) -> None:
        self.transitions, self.c1 = transitions, c1
        self.wanted: NDArray[np.bool_] | None = None
        self.is_stale = False  # whether the accepted gradient has values from an earlier point

    def choose(self, weights: Vector, gradient: Vector, iterations: int) -> None:
        """After a step to these weights."""
        self.is_stale = self.wanted is not None  # as it was for that step's trials
        self.wanted = None
        if self.c1 and iterations % WHOLE_EVERY:
            part = self.transitions
            wanted = (weights[part] != 0) | (abs(gradient[part]) > FIRMLY * self.c1)
            count = np.count_nonzero(wanted)
            if len(wanted) - count > COST_APART * count + LEAST_IDLE:
                self.wanted = wanted

    def carry_over(self, old_gradient: Vector, new_gradient: Vector) -> None:
        """The idle transitions keep the gradient that they had, so they stay at 0."""
        if self.wanted is not None:
            part = self.transitions
            np.copyto(new_gradient[part], old_gradient[part], where=~self.wanted)

    def lift(self) -> None:
        """For the evaluations up to the next step, of which the first is at the same weights."""
        self.wanted, self.is_stale = None, False
