"""Samples that draw no random numbers, so that threads and workers agree on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.encoding.examples import bounds_of, ranges
from fastcrf.encoding.labelled import Labelled

# A longer sequence is sampled in runs of so many tokens.
RUN = 128
GOLDEN_RATIO = (1 + 5**0.5) / 2


def lots(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """A lot from 0 to 1 for each number. Those of evenly spaced numbers are evenly spread."""
    result: NDArray[np.float64] = numbers * GOLDEN_RATIO % 1
    return result


def sample_of(data: Labelled, numbers: NDArray[Any], share: float) -> Labelled:
    """About that share of the tokens. The sequences have these `numbers` in the whole corpus."""
    lengths = data.examples.lengths
    counts = -(-lengths // RUN)
    sequences, runs = np.arange(len(lengths)).repeat(counts), ranges(0 * counts, counts)
    is_chosen = lots(numbers[sequences] + runs * 2**0.5) < share
    sequences, skipped = sequences[is_chosen], runs[is_chosen] * RUN
    starts = bounds_of(lengths)[sequences] + skipped
    sizes = np.minimum(lengths[sequences] - skipped, RUN)
    return data.runs(starts, sizes, data.sample_weights[sequences])
