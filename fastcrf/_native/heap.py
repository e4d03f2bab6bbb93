"""Keeps glibc from handing a training step's memory back to the system after every step."""

from contextlib import suppress
from functools import cache

import numpy as np

# Smaller batches' buffers never add up to what glibc would hand back.
LARGE_BATCH = 1 << 14  # scores


@cache
def keep_freed_memory() -> None:
    """Once in a process. docs/reference/layer.md has the effect, and bench/test_layer.py its worth.

    glibc keeps at most twice as much free memory as the largest block that was ever freed. A step's
    few buffers add up to more, and faulting them in again can cost much of the step. Freeing one
    untouched array raises that limit, as freeing any array of this size does.
    """
    with suppress(MemoryError):  # under a tight cap, the call itself may still fit
        np.empty(8 << 20, np.uint8)
