"""Builds and submits Dask's tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from distributed import Client, Future

# Branches at each node of a tree. More make it shallower, but queue at the node's network link.
BRANCHES = 4


def task(function: Callable[..., Any], *inputs: Any, on: str | None = None, **fixed: Any) -> Any:
    """Call `function` with the results of other tasks, on that worker as long as it lives.

    Dask does not look into the `fixed` arguments. The scheduler keeps them, so unlike scattered
    data they outlive any worker.
    """
    call = delayed(partial(function, **fixed), name=function.__name__, pure=False)
    with dask.annotate(**({"workers": [on], "allow_other_workers": True} if on else {})):
        return call(*inputs)


def same(value: Any) -> Any:
    return value


def submit(client: Client, tasks: list[Delayed]) -> list[Future]:
    """As they are: fusing tasks would lose their workers."""
    # Dask warns of a large graph, which it takes for a corpus. Ours are the size of the model.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures: list[Future] = client.compute(tasks, optimize_graph=False)
    return futures


def result(client: Client, root: Delayed) -> Any:
    (future,) = submit(client, [root])
    try:
        return future.result()
    finally:
        future.release()
