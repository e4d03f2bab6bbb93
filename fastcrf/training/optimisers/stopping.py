"""When L-BFGS has done enough."""

from collections.abc import Mapping
from typing import Any

from fastcrf.training.optimisers.base import warn_unconverged

# An offset or an outlier in a column puts long plateaus in the way, which the usual rules take for
# the optimum. With ill-scaled columns the rules are stricter by these factors, and iterations are
# limited instead.
STRICT_DELTA, STRICT_PERIODS = 1e-5, 10
STRICT_ITERATIONS = 3000


class StoppingRule:
    """CRFsuite's, by `epsilon`, `delta`, `period` and `max_iterations`."""

    def __init__(self, options: Mapping[str, Any], ill_scaled: list[str]) -> None:
        self.epsilon, self.delta = options["epsilon"], options["delta"]
        self.period, self.limit = options["period"], options["max_iterations"]
        self.ill_scaled = ill_scaled
        if ill_scaled:
            self.epsilon = 0
            self.delta, self.period = self.delta * STRICT_DELTA, self.period * STRICT_PERIODS
        self.gains: list[float] = []  # not the losses, which jump a little with the precision

    def is_flat(self, gradient_norm: float, weight_norm: float) -> bool:
        return not gradient_norm > self.epsilon * max(1, weight_norm)

    def holds_after(self, gain: float, loss: float) -> bool:
        """Take note of an iteration that lowered the loss by `gain`."""
        self.gains.append(gain)
        done, period = len(self.gains), self.period
        has_stalled = 0 < period <= done and sum(self.gains[-period:]) < self.delta * loss
        if self.ill_scaled and done == STRICT_ITERATIONS and not (has_stalled or self.limit):
            cause = f"the values of {self.ill_scaled} are far from 1 in size"
            warn_unconverged(loss, f"after {done:,} iterations, and {cause}. Standardise them")
            return True
        return bool(has_stalled or done == self.limit)
