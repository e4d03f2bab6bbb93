"""Clocks and cores."""

import os
from contextlib import contextmanager
from time import perf_counter


def fastest_call(function, seconds):
    """Call `function` for about that long, at least once: its result, best time and calls."""
    deadline, best, calls = perf_counter() + seconds, float("inf"), 0
    while True:
        started = perf_counter()
        result = function()
        finished = perf_counter()
        best, calls = min(best, finished - started), calls + 1
        if finished > deadline:
            return result, best, calls


@contextmanager
def one_core():
    """Confine this thread, and for good any thread that it starts meanwhile, to one core."""
    if not hasattr(os, "sched_getaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
