"""A pool of Python threads for kernels that release the GIL.

OpenMP would be the usual choice, but it hangs in a forked child once the parent has used it.
"""

import operator
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

from fastcrf._native.cores import usable_cores

T = TypeVar("T")

MAX_THREADS = 1024

_chosen: int | None = None
_limit: ContextVar[int | None] = ContextVar("fastcrf threads", default=None)


def set_num_threads(n: int | None) -> None:
    """Set how many threads a call may use, for the whole process.

    Parameters
    ----------
    n : int or None
        From 1 to 1,024. None restores the default: ``FASTCRF_NUM_THREADS``, else
        ``OMP_NUM_THREADS``, else the cores that this process may use, within its CPU quota.
    """
    global _chosen
    if n is not None and not hasattr(n, "__index__"):
        raise TypeError(f"the number of threads must be an integer or None, got {n!r}")
    if n is not None and not 1 <= (n := operator.index(n)) <= MAX_THREADS:
        raise ValueError(f"expected from 1 to {MAX_THREADS} threads, got {n}")
    _chosen = n


def get_num_threads() -> int:
    """Return how many threads a call may use. See `set_num_threads`."""
    if chosen := _limit.get() or _chosen:
        return chosen
    if own := os.environ.get("FASTCRF_NUM_THREADS", "").strip():
        if not (own.isdecimal() and 1 <= int(own) <= MAX_THREADS):
            raise ValueError(f"FASTCRF_NUM_THREADS must be from 1 to {MAX_THREADS}, got {own!r}")
        return int(own)
    # OpenMP allows a list, outermost level first. A bad value is not ours to complain about.
    shared = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return min(int(shared), MAX_THREADS)
    return usable_cores()


def count_for(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, where -1 is every core, but with None as our default."""
    if n_jobs is None:
        return get_num_threads()
    if not hasattr(n_jobs, "__index__") or n_jobs == 0 or n_jobs > MAX_THREADS:
        raise ValueError(
            f"n_jobs must be None, negative, or from 1 to {MAX_THREADS}, got {n_jobs!r}"
        )
    return int(n_jobs) if n_jobs > 0 else max(usable_cores() + 1 + int(n_jobs), 1)


class limited_to:
    """A context that sets the number of threads for calls from this thread alone."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __enter__(self) -> None:
        self.token = _limit.set(self.count)

    def __exit__(self, *_: object) -> None:
        _limit.reset(self.token)


def gets_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as a forked child must: it inherits no threads."""
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.size = 0

    def grow(self, size: int) -> int:
        """Return how many of these threads there are: a limit on memory or threads may bar some."""
        with suppress(RuntimeError, MemoryError):
            while self.size < size:  # a race here only makes a spare thread
                threading.Thread(target=self.serve, name="fastcrf", daemon=True).start()
                self.size += 1
        return min(self.size, size)

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def run_parts(
    function: Callable[[int], T], parts: int, cancel: Callable[[], None] = lambda: None
) -> list[T]:
    """Return ``[function(0), ..., function(parts - 1)]``, computed side by side.

    Part 0 runs on the calling thread. On an error or Ctrl-C there, `cancel` asks the other parts
    to stop. They may outlive the call by a moment, so they must own what they write to.
    """
    if parts == 1:
        return [function(0)]
    results: list[Any] = [None] * parts
    finished: SimpleQueue[BaseException | None] = SimpleQueue()
    unclaimed = list(range(parts - 1, 0, -1))

    def run_unclaimed() -> None:
        while True:
            try:
                part = unclaimed.pop()
            except IndexError:
                return
            try:
                results[part] = function(part)
            except BaseException as error:
                unclaimed.clear()
                finished.put(error)
            else:
                finished.put(None)

    try:
        for _ in range(_pool.grow(parts - 1)):
            _pool.jobs.put(run_unclaimed)
        results[0] = function(0)
        run_unclaimed()  # if the pool is too small, busy with another's work, or slow to wake
        for _ in range(parts - 1):
            if (error := finished.get()) is not None:
                raise error
    except BaseException:
        unclaimed.clear()
        cancel()
        raise
    return results
