"""The training data and the weights, as the online algorithms' kernels take them."""

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import engine, isa
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.forbidden import raise_if_forbidden
from fastcrf.training.shard import Shard, aligned_zeros
from fastcrf.training.space import Space


class _OneByOne(Shard):
    def _cut(self, first: int, last: int) -> list[int]:
        return list(range(first, last))


class Table:
    """`weights` has a shard's table, the chain's scores, and the features that no token uses.

    Weight i of the `Space` is ``weights[slots[i]]``, and the n-th sequence that is not empty is
    block ``blocks[n]``.
    """

    def __init__(self, data: Labelled, space: Space) -> None:
        self.shard = shard = _OneByOne(data, np.flatnonzero(data.examples.lengths), space.features)
        shard.use_precision(np.float64)
        self.blocks, self.longest = shard.sequences.argsort(), int(shard.lengths.max())

        self.space, num_tags = space, space.features.num_tags
        self.scores, self.barriers = np.zeros((2, num_tags + 2, num_tags))
        if (allowed := space.constraints) is not None:
            self.barriers[~np.vstack([allowed.transitions, allowed.start, allowed.end])] = -np.inf
        kernels = isa.for_tags(num_tags)
        self.parameters = engine.Parameters(kernels, self.scores[:-2], *self.scores[-2:])

        self.chain_start = shard.table_size
        self.slots = np.full(len(space.start), -1)
        self.slots[shard.features] = shard.feature_slots
        self.slots[space.num_states :] = self.chain_start + space.cells
        unused, end = np.flatnonzero(self.slots < 0), self.chain_start + self.scores.size
        self.slots[unused] = end + np.arange(len(unused))

        self.weights, self.is_feature = (aligned_zeros(end + len(unused), float) for _ in range(2))
        self.weights[self.slots], self.is_feature[self.slots] = space.start, 1

    def run(self, kernel: engine.OnlineKernel, blocks: NDArray[np.intp], *, learn: bool) -> float:
        """The summed loss of one pass, which is infinite if the scores overflow."""
        loss, failures = kernel.run(blocks, learn)
        if not learn:
            raise_if_forbidden([(self.shard, failure) for failure in failures], self.space)
        return np.inf if failures else loss
