"""Hands a batch to the engine, on as many threads as it is worth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, heap, threads
from fastcrf.chain.batch import Batch

# Multiply-adds of one pass, about 100 microseconds of them, that repay waking a thread.
WORK_PER_THREAD = 2_000_000


def run(
    operation: engine.Operation,
    parameters: engine.Parameters,
    batch: Batch,
    values: NDArray[np.float64],
    *,
    count: bool = False,
    tolerate: tuple[str, ...] = (),
    **buffers: Any,
) -> Any:
    """Fill `values` and the `buffers` of `engine.Call`, or raise for the first bad sequence.

    With `count`, return the (K + 2, K) expected counts or gradients of the transitions, the start
    and the end. The failures named in `tolerate` only leave NaN or -inf in `values`.
    """
    call = engine.Call(
        operation, parameters, batch.emissions, batch.span, batch.first_rows, batch.lengths,
        batch.mask, batch.tags, batch.candidates, values, **buffers,
    )  # fmt: skip
    num_tags, cells = batch.num_tags, batch.emissions.size
    if cells >= heap.LARGE_BATCH:
        heap.keep_freed_memory()
    parts = 1
    if batch.size > 1:
        work = cells * (num_tags + 256 // num_tags)
        if (worth := work // WORK_PER_THREAD) > 1:
            parts = min(worth, batch.size, threads.get_num_threads())

    if parts == 1:
        counts = np.zeros((num_tags + 2, num_tags)) if count else None
        failures = call.run(0, batch.size, counts, True)
    else:
        counts, failures = _run_in_parts(call, batch, parts, count)
    if failures and (fatal := [failure for failure in failures if failure[2] not in tolerate]):
        raise batch.explain(*min(fatal))
    return counts


def _run_in_parts(
    call: engine.Call, batch: Batch, parts: int, count: bool
) -> tuple[Any, list[tuple[int, int, str]]]:
    # A fixed split, summed in a fixed order, gives the same bits on every run.
    bounds = batch.split(parts)
    num_tags = batch.num_tags

    def run_part(part: int) -> tuple[Any, list[tuple[int, int, str]]]:
        counts = np.zeros((num_tags + 2, num_tags)) if count else None
        return counts, call.run(bounds[part], bounds[part + 1], counts, threads.gets_signals())

    (counts, failures), *others = threads.run_parts(run_part, parts, call.cancel)
    for more_counts, more_failures in others:
        failures += more_failures
        if count:
            counts += more_counts
    return counts, failures
