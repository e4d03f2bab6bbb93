"""When L-BFGS has done enough."""

from collections.abc import Mapping
from typing import Any

# A stall is a plateau, and not the end, if a step still promises this many times `delta`.
PLATEAU = 10
# The fit gives up after so many plateaus, and without `max_iterations` after so many iterations.
MOST_PLATEAUS, MOST_ITERATIONS = 20, 5000


class StoppingRule:
    """CRFsuite's options, in terms that do not depend on any attribute's units or offset."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.epsilon, self.delta = options["epsilon"], options["delta"]
        self.period, self.limit = options["period"], options["max_iterations"]
        self.iterations = self.plateaus = 0
        self.gains: list[float] = []  # not the losses, which jump a little with the precision

    def add(self, gain: float) -> None:
        """Take note of an iteration that lowered the loss by so much."""
        self.iterations += 1
        self.gains.append(gain)

    def is_at_limit(self) -> bool:
        return bool(self.limit and self.iterations == self.limit)

    def has_given_up(self) -> bool:
        return not self.limit and self.iterations == MOST_ITERATIONS

    def is_flat(self, steepness: float, loss: float) -> bool:
        """The steepness g . M^-1 g is about twice what the loss has left to fall."""
        return not steepness > self.epsilon**2 * max(1, loss)

    def has_stalled(self, loss: float) -> bool:
        gains, period = self.gains, self.period
        return bool(0 < period <= len(gains) and sum(gains[-period:]) < self.delta * loss)

    def starts_another_period(self, promised: float, loss: float) -> bool:
        """After a stall, go on if a fresh step promises to gain enough. Returns whether it does."""
        self.gains.clear()
        self.plateaus += 1
        return bool(promised > PLATEAU * self.delta * loss and self.plateaus <= MOST_PLATEAUS)
