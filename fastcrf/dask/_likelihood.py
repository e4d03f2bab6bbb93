"""The sum over shards."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import Client, Future

from fastcrf.dask._shards import add, evaluate
from fastcrf.dask._tasks import BRANCHES, keep, results, submit, task
from fastcrf.training.objective.likelihood import FLOAT32_NOISE, Likelihood, Wanted
from fastcrf.training.vectors import Vector


class ClusterLikelihood(Likelihood):
    """The shards form a tree under the client: weights go down, gradients up.

    Every hop between tasks costs milliseconds in the scheduler, so a few workers get one task each.
    Weights and gradients travel as float32 for as long as the kernels round to that anyway.
    """

    def __init__(
        self,
        client: Client,
        shards: list[Future],
        homes: list[str],
        locate: Callable[[Any], Exception],
    ) -> None:
        self.client, self.shards, self.homes, self.locate = client, shards, homes, locate

    def __call__(self, weights: Vector, gradient: Vector, wanted: Wanted = None) -> float:
        self._rehouse()
        with np.errstate(over="ignore"):
            sent = weights.astype(np.float32 if self.noise == FLOAT32_NOISE else np.float64)
        try:
            tops = [self._subtree(node, (sent, wanted)) for node in self._below(-1)]
            loss, gradient[:] = add(*results(self.client, tops))
        except ValueError as error:
            if not hasattr(error, "place"):
                raise
            raise self.locate(error) from None
        self.is_start = False
        return float(loss)

    def _below(self, node: int) -> range:
        """The client is node -1."""
        return range(len(self.shards))[(node + 1) * BRANCHES : (node + 2) * BRANCHES]

    def _subtree(self, node: int, request: Any) -> Any:
        """The task that sums a shard and those below it, from its parent's copy of the request."""
        shard, home = self.shards[node], self.homes[node]
        if below := self._below(node):
            request = keep("weights", request, on=home)
        own = task(evaluate, shard, request, is_start=self.is_start, on=home)
        others = [self._subtree(child, request) for child in below]
        return task(add, own, *others, on=home) if others else own

    def _rehouse(self) -> None:
        """Move a shard whose worker has gone, and one that shares a worker while another idles.

        Dask would recompute a lost shard unasked, but leave it to double some worker's load.
        """
        homes = Counter(self.homes)
        load = {worker: homes[worker] for worker in self.client.nthreads()}
        for node, (shard, home) in enumerate(zip(self.shards, self.homes, strict=True)):
            if not load or load.get(home) == 1:
                continue
            target = min(load, key=load.__getitem__)
            if home in load:
                if load[home] - load[target] < 2:
                    continue
                load[home] -= 1
            load[target] += 1
            (self.shards[node],) = submit(self.client, [keep("shard", shard, on=target)])
            self.homes[node] = target
            shard.release()
