"""Hands a batch to a compiled operation, on as many threads as it is worth."""

from collections.abc import Callable, Sequence
from typing import Any

from fastcrf._native import heap, threads
from fastcrf._native.chain.operations import Call
from fastcrf._native.chain.prepared import PreparedChain
from fastcrf._native.chain.scheduler import Failure, Scheduler
from fastcrf.chain.arrays import ChainArrays
from fastcrf.chain.batch import Batch

# Multiply-adds of one pass, about 100 microseconds of them, that repay waking a thread.
WORK_PER_THREAD = 2_000_000
WORK_PER_EDGE = 8  # each is read from memory, and mostly takes an exponential

Failures = list[tuple[int, int, Failure]]  # the sequence, its row, and what went wrong there


def threads_worth(cells: int, num_tags: int, edges: int = 0) -> int:
    """How many threads so many emissions and edges would repay."""
    return (cells * (num_tags + 256 // num_tags) + edges * WORK_PER_EDGE) // WORK_PER_THREAD


def run(
    operation: Callable[..., None],
    chain: PreparedChain,
    batch: Batch,
    *arrays: Any,
    counts: Sequence[Any] = (),
    tolerate: tuple[Failure, ...] = (),
) -> Failures:
    """Apply a function of `fastcrf._native.chain.operations`, or raise for the first bad sequence.

    `arrays` and `counts` are its arguments; the latter are `ChainArrays` of zeros that it adds to.
    The failures in `tolerate` only leave NaN or -inf in its values, and are returned.
    """
    cells, edges, parts = batch.emissions.size, 0 if batch.edges is None else batch.edges.size, 1
    if cells + edges >= heap.LARGE_BATCH:
        heap.keep_freed_memory()
    if batch.size > 1 and (worth := threads_worth(cells, batch.num_tags, edges)) > 1:
        parts = min(worth, batch.size, threads.get_num_threads())

    if parts == 1:
        operation(call := Call(chain, batch, 0, batch.size), *arrays, *counts)
        failures = call.finish()
    else:
        bounds = batch.split(parts)
        calls = [Call(chain, batch, bounds[part], bounds[part + 1]) for part in range(parts)]
        by_part = run_side_by_side(
            calls, lambda part, own: operation(calls[part], *arrays, *own), counts
        )
        failures = [failure for part in by_part for failure in part]
    if failures and (fatal := [failure for failure in failures if failure[2] not in tolerate]):
        raise batch.explain(*min(fatal))
    return failures


def run_side_by_side(
    schedulers: Sequence[Scheduler], function: Callable[[int, Any], None], counts: Sequence[Any]
) -> list[Failures]:
    """Call ``function(part, its own counts)`` on a thread for each scheduler; list their failures.

    The parts' counts are added to `counts` in a fixed order, so every run gives the same bits.
    """

    def run_part(part: int) -> tuple[Sequence[Any], Failures]:
        own = ChainArrays.zeros(len(counts[0])) if part and counts else counts
        schedulers[part].checks_signals = threads.gets_signals()
        function(part, own)
        return own, schedulers[part].finish()

    def cancel() -> None:
        for scheduler in schedulers:
            scheduler.cancel()

    results = threads.run_parts(run_part, len(schedulers), cancel)
    for own, _ in results[1:]:
        for total, more in zip(counts, own, strict=True):
            total += more
    return [failures for _, failures in results]
