"""The kinds of corpus that workers can read."""

import os
import uuid
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from dask.bag import Bag
from dask.delayed import Delayed
from distributed import Client

from fastcrf.corpus.files import Corpus
from fastcrf.corpus.lines import STDIN, error_in
from fastcrf.corpus.sentence import Request
from fastcrf.dask._partitions import Partition, read_pairs
from fastcrf.dask._tasks import result, task
from fastcrf.encoding.errors import brief, error_at, is_list_like
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import LabelIndex
from fastcrf.encoding.templates import template_text


class BagSource:
    def __init__(self, bag: Bag) -> None:
        self.bag = bag

    def partitions(self, index: LabelIndex, layout: Layout) -> list[Delayed]:
        """A task for each `Partition`, which Dask can run again at any time."""
        # Dask fuses this with the bag's own steps, so the pairs stream into the encoder. A new
        # name keeps it from reusing what an earlier fit read.
        read = partial(read_pairs, index=index, layout=layout)
        encoded = self.bag.map_partitions(read, token=f"read-{uuid.uuid4().hex}")
        tasks: list[Delayed] = encoded.to_delayed()
        return tasks

    def locate(self, error: Any, partition: int, client: Client) -> Any:
        """The error to raise for one that arose in a partition."""
        if not hasattr(error, "place"):
            error.add_note(f"This arose in partition {partition} of the bag.")
            return error
        place = error.place._replace(argument=f"partition {partition}")
        return error_at(type(error)(error.problem), place)


class FileSource:
    """Each file is a partition."""

    def __init__(self, paths: list[str], request: Request) -> None:
        self.paths, self.request = paths, request

    def partitions(self, index: LabelIndex, layout: Layout) -> list[Delayed]:
        known: dict[str, Any] = {"request": self.request, "index": index, "layout": layout}
        return [task(read_file, path=path, **known) for path in self.paths]

    def locate(self, error: Any, partition: int, client: Client) -> Any:
        if not hasattr(error, "place"):  # so it has its file and line already
            return error
        _, sequence, token, _ = error.place
        return error_in(*self.place(partition, sequence, token, client), error.problem)

    def place(
        self, partition: int, sequence: int, token: int | None, client: Client
    ) -> tuple[str, int]:
        """The file and the line, for which a worker reads that far again."""
        path = self.paths[partition]
        find = task(find_line, path=path, request=self.request, sequence=sequence, token=token)
        return path, result(client, find)


Source = BagSource | FileSource


def source_of(data: Any, request: Request, layout: Layout) -> Source:
    if isinstance(data, Bag):
        if request != Request():
            raise ValueError("format, columns, label, encoding and segment are for corpus files")
        return BagSource(data)
    paths = list(data) if is_list_like(data) and not hasattr(data, "dask") else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            f"data must be a Dask bag of (x, y) pairs, or paths of corpus files, got {brief(data)}"
        )
    if not paths:
        raise ValueError("there is no training data: data names no files")
    request = request._replace(trained_on=layout.file, token_columns=layout.token_columns)
    return file_source(paths, request, layout)


def file_source(paths: list[Any], request: Request, layout: Layout) -> FileSource:
    """`layout` is the fit's, which is to describe these files and not those of a warm start."""
    if STDIN in paths:
        raise ValueError("workers cannot read standard input; save it to a file that they can open")
    layout.file = None
    # A worker's current folder need not be ours.
    return FileSource([os.path.join(os.getcwd(), path) for path in paths], request)


def read_file(path: str, request: Request, index: LabelIndex, layout: Layout) -> Partition:
    corpus, layout = Corpus([path], request), deepcopy(layout)
    corpus.layout = layout.file  # of earlier files, which this one must go with
    pairs = zip(corpus.X, corpus.y, strict=True)
    first = next(pairs)  # which shows the format
    if layout.templates is None and corpus.layout and corpus.layout.format != "crfsuite":
        layout.templates = template_text("words")
    with corpus.placing_errors():
        partition = read_pairs(chain([first], pairs), index, layout)
    partition.data.sample_weights[:] = np.asarray(corpus.weights)
    partition.outline.layout.file = corpus.file_layout()
    return partition


def find_line(path: str, request: Request, sequence: int, token: int | None) -> int:
    corpus = Corpus([path], request)
    for _ in zip(range(sequence + 1), corpus.X, corpus.y, strict=False):
        pass
    return corpus.place(sequence, token)[1]
