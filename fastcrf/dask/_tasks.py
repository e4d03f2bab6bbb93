"""Builds and submits Dask's tasks."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from distributed import Client, Future

# Branches at each node of a tree. More make it shallower, but queue at the node's network link.
BRANCHES = 4


def task(
    function: Callable[..., Any], *inputs: Any, name: str = "", on: str | None = None, **fixed: Any
) -> Any:
    """Call `function` with the results of other tasks, on that worker as long as it lives.

    Dask does not look into the `fixed` arguments. The scheduler keeps them, so unlike scattered
    data they outlive any worker.
    """
    call = delayed(partial(function, **fixed), pure=False)
    with dask.annotate(**({"workers": [on], "allow_other_workers": True} if on else {})):
        return call(*inputs, dask_key_name=f"{name or function.__name__}-{uuid.uuid4().hex}")


def keep(name: str, value: Any, on: str | None = None) -> Any:
    """A task that gives a worker its own copy of a value, or of another task's result."""
    if isinstance(value, Delayed | Future):
        return task(_same, value, name=name, on=on)
    return task(_same, value=value, name=name, on=on)


def _same(value: Any) -> Any:
    return value


def submit(client: Client, tasks: list[Delayed]) -> list[Future]:
    """As they are: fusing tasks would lose their workers."""
    # Dask warns of a large graph, which it takes for a corpus. Ours are the size of the model.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures: list[Future] = client.compute(tasks, optimize_graph=False)
    return futures


def release(futures: list[Future]) -> None:
    while futures:
        futures.pop().release()


def results(client: Client, tasks: list[Delayed]) -> list[Any]:
    futures = submit(client, tasks)
    try:
        return list(client.gather(futures))
    finally:
        release(futures)


def result(client: Client, root: Delayed) -> Any:
    return results(client, [root])[0]
