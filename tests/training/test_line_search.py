import pytest

from fastcrf.training.optimisers.line_search import Trial, search
from fastcrf.training.options import LINE_SEARCHES


@pytest.mark.parametrize("method", ["Armijo", *LINE_SEARCHES])
def test_a_step_that_gains_nothing_is_not_taken(method):
    """The promised gain is below the loss's rounding, so adding it changes nothing."""

    def attempt(step):
        return Trial(step, 1.0, 0.0, -1e-20 * step)

    assert search(attempt, Trial(0, 1.0, -1e-20, 0), method, 5, noise=0) == (None, 5)
