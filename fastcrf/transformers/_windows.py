"""Parts a text that is too long for an encoder into windows that overlap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastcrf.chain.arrays import bounds_of


class Window(NamedTuple):
    """Words by their numbers in the text."""

    read: range  # those that the encoder reads
    scored: range  # those of them whose scores are kept: the others are only context


def windows(sizes: Sequence[int], room: int) -> Iterator[Window]:
    """For words of so many subwords. Each is scored in exactly one window.

    A window reads at most `room` subwords, unless it scores just one word, which is then its last.
    An eighth of that on each side is context: more sees further, and takes more windows.
    """
    bounds, margin, first = bounds_of(np.array(sizes, np.int64)), room // 8, 0

    def words_within(subwords: int) -> int:
        """How many of the text's words end that early; but at least one is new."""
        return max(int(bounds.searchsorted(subwords, "right")) - 1, first + 1)

    while first < len(sizes):
        start = int(bounds.searchsorted(bounds[first] - margin))
        end = words_within(bounds[start] + room)
        last = end if end == len(sizes) else min(words_within(bounds[end] - margin), end)
        yield Window(range(start, end), range(first, last))
        first = last
