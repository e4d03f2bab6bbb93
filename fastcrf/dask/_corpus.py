"""The client's view of a corpus that lies on the workers."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any

import numpy as np
from distributed import Client, Future, as_completed

from fastcrf._native.encoding import Vocabulary
from fastcrf.dask import _shards, _tallies
from fastcrf.dask._partitions import Outline, outline_of
from fastcrf.dask._sources import Source
from fastcrf.dask._tasks import BRANCHES, keep, result, submit, task
from fastcrf.data.errors import error_at
from fastcrf.data.examples import bounds_of, locate
from fastcrf.data.layout import Layout
from fastcrf.data.targets import LabelIndex
from fastcrf.training.space import Space


class Corpus:
    """Its stages are `read`, `count` and `deal`."""

    def __init__(self, client: Client, source: Source) -> None:
        self.client, self.source = client, source
        self.partitions: list[Future] = []

    def read(self, index: LabelIndex, layout: Layout) -> None:
        """Add the corpus's labels to `index`, and its forms of input to `layout`."""
        client = self.client
        self.partitions = submit(client, self.source.partitions(copy(index), deepcopy(layout)))
        outlines = submit(client, [task(outline_of, each) for each in self.partitions])
        try:
            for future in as_completed(outlines, loop=client.loop):
                if future.status == "error":
                    self._raise_from(future.result, outlines.index(future))
            self.outlines: list[Outline] = client.gather(outlines)
        finally:  # a traceback would keep them, and the workers reading
            for future in outlines:
                future.release()
        if not any(outline.is_labelled for outline in self.outlines):
            raise ValueError("there is no training data: the corpus holds no labelled token")

        for number, outline in enumerate(self.outlines):
            try:
                _extend(index, layout, outline)
            except ValueError:  # a reader that knows the earlier partitions finds the sequence
                again = task(outline_of, self.source.partitions(index, layout)[number])
                self._raise_from(submit(client, [again])[0].result, number)
                raise
        self.labels = list(index)

    def count(self, inherited: Vocabulary, min_freq: float) -> _tallies.Tally:
        level = [
            task(_tallies.tally, partition, expected=outline, labels=self.labels)
            for partition, outline in zip(self.partitions, self.outlines, strict=True)
            if outline.tokens
        ]
        while len(level) > 1:
            groups = [level[at : at + BRANCHES] for at in range(0, len(level), BRANCHES)]
            level = [task(_tallies.merge, *group) for group in groups]
        root = task(_tallies.conclude, *level, inherited=inherited, min_freq=min_freq)
        whole: _tallies.Tally = result(self.client, root)
        return whole

    def deal(self, vocabulary: Vocabulary, space: Space) -> list[tuple[Future, str]]:
        """A shard for each worker, with tokens in proportion to its threads, and its address.

        The partitions are let go. Dask reads one again if a shard that needs it is lost.
        """
        self.client.wait_for_workers(1)
        workers = dict(sorted(self.client.nthreads().items(), key=lambda item: item[::-1]))
        lean = copy(space)
        lean.start = lean.scale = np.empty(0)  # only the optimiser needs them
        shared = keep("features", (vocabulary, lean))

        starts = bounds_of(np.array([outline.tokens for outline in self.outlines]))
        shares = bounds_of(np.array(list(workers.values())))
        edges = (shares * starts[-1] // shares[-1]).tolist()
        shards, homes = [], []
        for worker, low, high in zip(workers, edges, edges[1:], strict=False):
            if pieces := self._pieces(starts.tolist(), low, high):
                shards.append(task(_shards.assemble, shared, *pieces, on=worker))
                homes.append(worker)
        futures = submit(self.client, shards)
        self.release()
        return list(zip(futures, homes, strict=True))

    def release(self) -> None:
        while self.partitions:
            self.partitions.pop().release()

    def locate(self, error: Any) -> Any:
        """For an error whose place counts sequences through the whole corpus."""
        partition, sequence = locate([o.sequences for o in self.outlines], error.place.sequence)
        local = error_at(ValueError(error.problem), error.place._replace(sequence=sequence))
        return self.source.locate(local, partition, self.client)

    def _pieces(self, starts: list[int], low: int, high: int) -> list[Any]:
        """Tasks that cut out the sequences that start from token `low` to token `high`."""
        pieces, first = [], 0
        for partition, outline, at in zip(self.partitions, self.outlines, starts, strict=False):
            if tokens := range(max(low - at, 0), min(high - at, outline.tokens)):
                fixed: dict[str, Any] = {
                    "expected": outline,
                    "labels": self.labels,
                    "tokens": tokens,
                }
                pieces.append(task(_shards.cut, partition, first=first, **fixed))
            first += outline.sequences
        return pieces

    def _raise_from(self, outcome: Callable[[], object], partition: int) -> None:
        try:
            outcome()
        except Exception as error:
            raise self.source.locate(error, partition, self.client) from None


def _extend(index: LabelIndex, layout: Layout, outline: Outline) -> None:
    for label in outline.labels:
        index[label]  # which adds it
    other = outline.layout
    layout.named |= other.named
    if other.columns is not None:
        layout.meet_vector(None, other.columns, True)
    for name, size in other.vectors.items():
        layout.meet_vector(name, size, True)
    if other.frame_columns is not None:
        layout.meet_frame(other.frame_columns, True)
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
