"""Random batches for the layer, all float32."""

from typing import NamedTuple

import numpy as np

import fastcrf
from bench.timing import fastest_call
from fastcrf._native import heap


class Workload(NamedTuple):
    emissions: np.ndarray
    tags: np.ndarray
    lengths: np.ndarray
    transitions: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @property
    def mask(self):
        return np.arange(self.tags.shape[1]) < self.lengths[:, None]

    def chain(self, constraints=None):
        return fastcrf.LinearChain(self.transitions, self.start, self.end, constraints=constraints)

    def loss(self, constraints=None, edges=None):
        """What a trainer does at each step: its transitions are new, so it builds the chain."""
        chain = self.chain(constraints)
        return chain.nll_and_grad(self.emissions, self.tags, lengths=self.lengths, edges=edges)


def random_batch(size, length, num_tags):
    rng = np.random.default_rng(0)
    lengths = rng.integers(length // 2, length + 1, size)
    lengths[0] = length
    return Workload(
        2 * rng.standard_normal((size, length, num_tags), np.float32),
        rng.integers(num_tags, size=(size, length)),
        lengths,
        rng.standard_normal((num_tags, num_tags), np.float32),
        rng.standard_normal(num_tags, np.float32),
        rng.standard_normal(num_tags, np.float32),
    )


def time_of_a_step(shape, keeps_memory):
    """For a fresh process: the mean over many steps, since only some of them may fault."""
    if not keeps_memory:
        heap.keep_freed_memory = lambda: None
    fastcrf.set_num_threads(1)
    batch = random_batch(*shape)
    return fastest_call(lambda: [batch.loss()[0] for _ in range(20)], 0.5)[1] / 20


def shape_name(shape):
    return " x ".join(f"{size:,}" for size in shape)
