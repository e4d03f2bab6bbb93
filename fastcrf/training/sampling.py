"""Samples that draw no random numbers, so that threads and workers agree on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import Examples, ranges
from fastcrf.encoding.labelled import Labelled

# A longer sequence is sampled in runs of so many tokens.
RUN = 64
# A token is extreme from this mean square of its standard scores on.
EXTREME = 8
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Spread(NamedTuple):
    """Of some numeric attributes, in rising order, over all the tokens of a corpus."""

    columns: NDArray[np.intp]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]

    def extremeness(self, examples: Examples) -> NDArray[np.float64]:
        """1 for most tokens, and more for one with an outlier, a gap or a rare column.

        A few such tokens can make most of the loss's curvature, so no sample may miss them.
        """
        squares = np.zeros(len(examples.dense))
        if width := len(self.columns):
            tokens = np.arange(len(squares), dtype=np.int64)
            for chunk, scores in examples.matrices(self.columns, tokens):
                scores -= self.means
                scores *= 1 / self.deviations
                squares[chunk] = np.einsum("td,td->t", scores, scores) / width
        return np.maximum(squares / EXTREME, 1)


def lots(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """A lot from 0 to 1 for each number. Those of evenly spaced numbers are evenly spread."""
    result: NDArray[np.float64] = numbers * GOLDEN_RATIO % 1
    return result


def sample_of(data: Labelled, numbers: NDArray[Any], chance: float, spread: Spread) -> Labelled:
    """Runs of tokens, each with at least that chance, and with weights that make up for it.

    The sequences have these `numbers` in the whole corpus.
    """
    lengths = data.examples.lengths
    counts = -(-lengths // RUN)
    sequences, runs = np.arange(len(lengths)).repeat(counts), ranges(0 * counts, counts)
    starts = bounds_of(lengths)[sequences] + runs * RUN
    sizes = np.minimum(lengths[sequences] - runs * RUN, RUN)
    chances = np.minimum(chance * np.maximum.reduceat(spread.extremeness(data.examples), starts), 1)
    is_chosen = lots(numbers[sequences] + runs * 2**0.5) < chances
    weights = data.sample_weights[sequences] / chances
    return data.runs(starts[is_chosen], sizes[is_chosen], weights[is_chosen])
