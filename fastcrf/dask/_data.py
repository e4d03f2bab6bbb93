"""Training data that lies on the workers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import copy, deepcopy
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from distributed import Client, Future, as_completed

from fastcrf._warnings import warn
from fastcrf.chain.arrays import bounds_of
from fastcrf.dask import _shards, _tallies
from fastcrf.dask._likelihood import ClusterLikelihood
from fastcrf.dask._partitions import Outline, outline_of, survey
from fastcrf.dask._sources import Source
from fastcrf.dask._tasks import BRANCHES, keep, release, result, results, submit, task
from fastcrf.encoding.errors import moved
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Encoding, Labelled
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import LabelIndex
from fastcrf.training.features.counts import Counts
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.sampling import Spread


def check_algorithm(algorithm: str) -> None:
    if algorithm != "lbfgs":
        raise ValueError(
            f"on Dask the algorithm must be 'lbfgs', got {algorithm!r}; online algorithms update "
            "after each sequence, so they run on one machine"
        )


class ClusterData(ExitStack):
    """`TrainingData`, once it is `read`. Each partition is a part.

    On exit the workers let go of the corpus, which a traceback would otherwise keep there.
    """

    def __init__(self, source: Source, client: Client) -> None:
        super().__init__()
        self.source, self.client = source, client

    def read(self, encoding: Encoding) -> Self:
        """Add to the labels and the layout. Attributes are numbered when they are counted."""
        self.encoding, client = encoding, self.client
        index, layout = encoding.labels, encoding.layout
        self.partitions = self._hold(self.source.partitions(copy(index), deepcopy(layout), client))
        outlines = self._hold([task(outline_of, each) for each in self.partitions])
        for future in as_completed(outlines, loop=client.loop):
            if future.status == "error":
                self._outcome(future.result, outlines.index(future))
        self.outlines: list[Outline] = client.gather(outlines)
        release(outlines)  # or Dask would read a partition again just to replace a lost outline
        self.findings = self.source.findings(self.outlines)
        for file in self.findings:
            for message in filter(None, [file.warning, *file.closing_warnings()]):
                warn(message)
        if not any(outline.is_labelled for outline in self.outlines):
            raise ValueError("there is no training data: the corpus holds no labelled token")

        for number, outline in enumerate(self.outlines):
            try:
                _extend(index, layout, outline)
            except ValueError:
                self._read_again(number, index, layout)
                _extend(index, layout, self.outlines[number])
        self.labels = list(index)
        self.sequences = sum(outline.sequences for outline in self.outlines)
        self.tokens = sum(outline.tokens for outline in self.outlines)
        return self

    def _read_again(self, number: int, index: LabelIndex, layout: Layout) -> None:
        """For a partition that does not go with the earlier ones.

        A reader that knows those either finds the sequence at fault, or puts a frame's columns in
        their order.
        """
        again = self.source.partitions(copy(index), deepcopy(layout), self.client)[number]
        self.partitions[number].release()
        (self.partitions[number],) = submit(self.client, [again])
        outline = partial(result, self.client, task(outline_of, self.partitions[number]))
        self.outlines[number] = self._outcome(outline, number)

    def survey(self, function: Callable[[Labelled], Any]) -> list[Any]:
        tasks = [self._on(number, survey, inspect=function) for number in range(len(self.outlines))]
        return results(self.client, tasks)

    def count(self, min_freq: float) -> tuple[Encoding, Counts]:
        level = [self._on(n, _tallies.tally) for n, each in enumerate(self.outlines) if each.tokens]
        while len(level) > 1:  # the tallies add up as a tree
            starts = range(0, len(level), BRANCHES)
            level = [task(_tallies.merge, *level[at : at + BRANCHES]) for at in starts]
        inherited = self.encoding.vocabulary
        root = task(_tallies.conclude, level[0], inherited=inherited, min_freq=min_freq)
        vocabulary, counts = result(self.client, root)
        self.encoding = self.encoding._replace(vocabulary=vocabulary)
        return self.encoding, counts

    def compile(self, space: FeatureSpace, num_threads: int) -> ClusterLikelihood:
        likelihood = ClusterLikelihood(self.client, *self._deal(space), self._locate)
        self.shards = likelihood.shards
        self.callback(release, self.shards)
        return likelihood

    def sample(self, chance: float, spread: Spread) -> Labelled:
        tasks = [task(_shards.sample, shard, chance=chance, spread=spread) for shard in self.shards]
        return Labelled.joined(results(self.client, tasks))

    def _deal(self, space: FeatureSpace) -> tuple[list[Future], list[str]]:
        """A shard for each worker, with tokens in proportion to its threads, and their addresses.

        The partitions are let go. Dask reads one again if a shard that needs it is lost.
        """
        while not (threads := self.client.nthreads()):
            self.client.wait_for_workers(1)
        workers = sorted(threads, key=lambda worker: (-threads[worker], worker))
        shared = keep("features", (self.encoding.vocabulary, space))

        shares = bounds_of(np.array([threads[worker] for worker in workers]))
        bounds = (shares * self.tokens // shares[-1]).tolist()
        shards = {
            worker: task(_shards.assemble, shared, *self._pieces(low, high), on=worker)
            for worker, (low, high) in zip(workers, pairwise(bounds), strict=True)
            if low < high
        }
        futures = submit(self.client, list(shards.values()))
        release(self.partitions)
        return futures, list(shards)

    def _pieces(self, low: int, high: int) -> Iterator[Any]:
        """Tasks that cut out the sequences that start from token `low` up to token `high`."""
        start, first = 0, 0
        for number, outline in enumerate(self.outlines):
            if tokens := range(max(low - start, 0), min(high - start, outline.tokens)):
                yield self._on(number, _shards.cut, tokens=tokens, first=first)
            start, first = start + outline.tokens, first + outline.sequences

    def _on(self, number: int, function: Callable[..., Any], **fixed: Any) -> Any:
        partition, outline = self.partitions[number], self.outlines[number]
        return task(function, partition, expected=outline, labels=self.labels, **fixed)

    def _hold(self, tasks: list[Any]) -> list[Future]:
        futures = submit(self.client, tasks)
        self.callback(release, futures)
        return futures

    def _locate(self, error: Any) -> Any:
        """For an error whose place counts sequences through the whole corpus."""
        partition, sequence = locate([o.sequences for o in self.outlines], error.place.sequence)
        return self.source.locate(moved(error, sequence=sequence), partition, self.client)

    def _outcome(self, fetch: Callable[[], Any], partition: int) -> Any:
        """A task's result, or its error with the place in the partition."""
        try:
            return fetch()
        except Exception as error:
            raise self.source.locate(error, partition, self.client) from None


def _extend(index: LabelIndex, layout: Layout, outline: Outline) -> None:
    for label in outline.labels:
        index[label]  # which adds it
    other = outline.layout
    layout.named |= other.named
    if other.columns is not None:
        layout.accept_vector(None, other.columns, True)
    for name, size in other.vectors.items():
        layout.accept_vector(name, size, True)
    if other.frame_columns is not None:
        layout.accept_frame(other.frame_columns, True)
        if layout.templates is not None and other.frame_columns != layout.frame_columns:
            raise ValueError("the partitions' DataFrames have their columns in different orders")
    layout.token_columns = layout.token_columns or other.token_columns
    if other.token_columns not in (None, layout.token_columns):
        raise ValueError("the partitions' tokens have different numbers of columns")
    if other.file is not None:
        if layout.file is None:
            layout.file, layout.templates = other.file, other.templates
        if (layout.file.format == "crfsuite") != (other.file.format == "crfsuite"):
            raise ValueError("CRFsuite's format cannot be mixed with another")
        layout.file = layout.file._replace(
            characters=layout.file.characters and other.file.characters
        )
