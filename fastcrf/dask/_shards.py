"""A worker's share of the corpus: a run of sequences, put together from pieces of partitions."""

import threading
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker
from numpy.typing import NDArray

from fastcrf._native import threads
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.arrays import bounds_of
from fastcrf.dask._partitions import Outline, Partition, renumbering, size_of
from fastcrf.encoding.errors import moved
from fastcrf.encoding.examples import Tokens
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import Label
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.objective.likelihood import ThreadedLikelihood, Wanted
from fastcrf.training.sampling import Spread, sample_of


class Piece(NamedTuple):
    data: Labelled
    vocabulary: Vocabulary  # its partition's
    first: int  # sequence, counted through the whole corpus


class Sum(NamedTuple):
    """Over some shards. The gradient has the dtype of the weights."""

    loss: float
    gradient: NDArray[Any]


class WorkerShard:
    """Compiles itself where it is first used. It pickles uncompiled, so Dask may move it."""

    def __init__(self, data: Labelled, space: FeatureSpace, numbers: NDArray[np.int64]) -> None:
        """`numbers` are those that its sequences have in the whole corpus."""
        self.data, self.space, self.numbers = data, space, numbers
        self.likelihood: ThreadedLikelihood | None = None
        self.lock = threading.Lock()  # a task that Dask has given up on may still be running

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerShard, (self.data, self.space, self.numbers)

    def __sizeof__(self) -> int:
        return 3 * size_of(self.data)  # about twice as much again, once compiled


def cut(
    partition: Partition, expected: Outline, labels: list[Label], tokens: range, first: int
) -> Piece:
    """The sequences that start at one of these tokens. `first` is the partition's first."""
    whole = partition.retagged(expected, labels)
    starts = bounds_of(whole.examples.lengths)
    sequences = slice(*starts.searchsorted([tokens.start, tokens.stop]).tolist())
    lengths, weights = whole.examples.lengths[sequences], whole.sample_weights[sequences]
    data = whole.runs(starts[sequences], lengths, weights)
    return Piece(data, partition.vocabulary, first + sequences.start)


def assemble(shared: tuple[Vocabulary, FeatureSpace], *pieces: Piece) -> WorkerShard:
    vocabulary, space = shared
    data = Labelled.joined([_renumbered(piece, vocabulary) for piece in pieces])
    numbers = np.concatenate(
        [each.first + np.arange(len(each.data.sample_weights)) for each in pieces]
    )
    return WorkerShard(data, space, numbers)


def _renumbered(piece: Piece, vocabulary: Vocabulary) -> Labelled:
    """Without the attributes that `min_freq` has ruled out."""
    examples, new = piece.data.examples, renumbering(piece.vocabulary, vocabulary, grow=False)
    bounds, attributes, values = examples.tokens
    attributes = new[attributes]
    if not (kept := attributes >= 0).all():
        bounds, attributes = bounds_of(kept)[bounds], attributes[kept]
        values = None if values is None else values[kept]
    tokens = Tokens(bounds, attributes, values)
    examples = examples._replace(tokens=tokens, dense_attributes=new[examples.dense_attributes])
    return piece.data._replace(examples=examples)


def sample(shard: WorkerShard, chance: float, spread: Spread) -> Labelled:
    return sample_of(shard.data, shard.numbers, chance, spread)


def evaluate(shard: WorkerShard, request: tuple[NDArray[Any], Wanted], is_start: bool) -> Sum:
    """At the request's weights and in their precision, on all of the worker's threads."""
    weights, wanted = request
    gradient = np.zeros(len(weights))
    with shard.lock:
        if shard.likelihood is None:
            num_threads = min(get_worker().state.nthreads, threads.MAX_THREADS)
            shard.likelihood = ThreadedLikelihood(shard.data, shard.space, num_threads)
        if weights.dtype == np.float64:
            shard.likelihood.refine()
        shard.likelihood.is_start = is_start  # a recomputed shard may begin at a wild step
        try:
            loss = shard.likelihood(weights.astype(np.float64), gradient, wanted)
        except ValueError as error:
            if (place := getattr(error, "place", None)) is None:
                raise
            raise moved(error, sequence=int(shard.numbers[place.sequence])) from None
    with np.errstate(over="ignore"):
        return Sum(loss, gradient.astype(weights.dtype, copy=False))


def add(*sums: Sum) -> Sum:
    gradient = sums[0].gradient.copy()
    with np.errstate(over="ignore", invalid="ignore"):  # the line search expects wild steps
        for other in sums[1:]:
            gradient += other.gradient
    return Sum(sum(each.loss for each in sums), gradient)
