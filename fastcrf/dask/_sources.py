"""The kinds of corpus that workers can read."""

import os
import uuid
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from dask.bag import Bag
from dask.delayed import Delayed
from distributed import Client

from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.findings import Findings
from fastcrf.corpus.lines import STDIN, Part, error_in
from fastcrf.corpus.parts import parts_of
from fastcrf.corpus.request import Request, for_each_file
from fastcrf.corpus.stream import Corpus
from fastcrf.dask._partitions import Outline, Partition, read_pairs
from fastcrf.dask._tasks import keep, result, results, task
from fastcrf.encoding.errors import brief, is_list_like, moved
from fastcrf.encoding.knowledge import Knowledge
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.presets import WORDS
from fastcrf.encoding.targets import LabelIndex

# Bytes of a file's part. Each part has a vocabulary to merge, so small ones do not pay; large ones
# hold up the other workers, and take their memory.
SMALLEST_PART, LARGEST_PART = 1 << 19, 1 << 25


class BagSource:
    def __init__(self, bag: Bag) -> None:
        self.bag = bag

    def partitions(self, index: LabelIndex, layout: Layout, client: Client) -> list[Delayed]:
        """A task for each `Partition`, which Dask can run again at any time."""
        knowledge, layout = _apart(layout)
        # Dask fuses this with the bag's own steps, so the pairs stream into the encoder. A new
        # name keeps it from reusing what an earlier fit read.
        read = partial(read_pairs, index=index, layout=layout)
        encoded = self.bag.map_partitions(read, knowledge, token=f"read-{uuid.uuid4().hex}")
        tasks: list[Delayed] = encoded.to_delayed()
        return tasks

    def locate(self, error: Any, partition: int, client: Client) -> Any:
        """The error to raise for one that arose in a partition."""
        if not hasattr(error, "place"):
            error.add_note(f"This arose in partition {partition} of the bag.")
            return error
        return moved(error, argument=f"partition {partition}")

    def findings(self, outlines: list[Outline]) -> list[Findings]:
        return []


class FilePiece(NamedTuple):
    """A part of a file, or all of it."""

    path: str
    request: Request
    part: Part | None

    def corpus(self) -> Corpus:
        """A worker's warnings would not reach the user, so they are left to the client."""
        return Corpus([CorpusFile(*self, warns=False)])


class FileSource:
    """A partition is a file, or a part of one that is large enough to share among workers."""

    def __init__(self, files: list[tuple[str, Request]]) -> None:
        self.files = files
        self.pieces: list[FilePiece] = []

    def partitions(self, index: LabelIndex, layout: Layout, client: Client) -> list[Delayed]:
        self.pieces = self.pieces or self._cut(client)
        knowledge, layout = _apart(layout)
        return [
            task(read_piece, knowledge, piece=each, index=index, layout=layout)
            for each in self.pieces
        ]

    def _cut(self, client: Client) -> list[FilePiece]:
        """Into about one for each thread. Workers do it, as the client may not see the files."""
        sizes = result(client, task(sizes_of, paths=[path for path, _ in self.files]))
        share = sum(sizes) // max(sum(client.nthreads().values()), 1)
        share = min(max(share, SMALLEST_PART), LARGEST_PART)
        tasks = {
            number: task(parts_of, path=path, request=request, size=size // count)
            for number, ((path, request), size) in enumerate(zip(self.files, sizes, strict=True))
            if (count := round(size / share)) > 1
        }
        parts = dict(zip(tasks, results(client, list(tasks.values())), strict=True))
        return [
            FilePiece(*file, part)
            for number, file in enumerate(self.files)
            for part in parts.get(number, [None])
        ]

    def findings(self, outlines: list[Outline]) -> list[Findings]:
        """Those of each file."""
        files: list[Findings] = []
        for piece, outline in zip(self.pieces, outlines, strict=True):
            assert outline.findings is not None
            if piece.part and piece.part.start:
                files[-1] = files[-1].joined(outline.findings)
            else:
                files.append(outline.findings)
        return files

    def locate(self, error: Any, partition: int, client: Client) -> Any:
        if not hasattr(error, "place"):  # so it has its file and line already
            return error
        _, sequence, token, _ = error.place
        return error_in(*self.place(partition, sequence, token, client), error.problem)

    def place(
        self, partition: int, sequence: int, token: int | None, client: Client
    ) -> tuple[str, int]:
        """The file and the line, for which a worker reads that far again."""
        piece = self.pieces[partition]
        return piece.path, result(
            client, task(find_line, piece=piece, sequence=sequence, token=token)
        )


Source = BagSource | FileSource


def _apart(layout: Layout) -> tuple[Delayed | None, Layout]:
    """Lexicons and vectors are large, so they travel to each worker once, and not in each task."""
    return layout.knowledge and keep("knowledge", layout.knowledge), replace(layout, knowledge=None)


def source_of(data: Any, request: Request, labels_from: Any, layout: Layout) -> Source:
    if isinstance(data, Bag):
        if request != Request(encoding="utf-8", in_python=True) or labels_from is not None:
            raise ValueError("format, columns and the other reading options are for corpus files")
        return BagSource(data)
    paths = list(data) if is_list_like(data) and not hasattr(data, "dask") else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            f"data must be a Dask bag of (x, y) pairs, or paths of corpus files, got {brief(data)}"
        )
    if not paths:
        raise ValueError("there is no training data: data names no files")
    request = request._replace(
        trained_on=layout.file, token_columns=layout.token_columns, tokenizer=layout.text_tokenizer
    )
    requests = for_each_file(request, labels_from, len(paths))
    return file_source(list(zip(map(os.fsdecode, paths), requests, strict=True)), layout)


def file_source(files: list[tuple[str, Request]], layout: Layout) -> FileSource:
    """`layout` is the fit's, which is to describe these files and not those of a warm start."""
    if any(STDIN in (path, request.labels_from) for path, request in files):
        raise ValueError("workers cannot read standard input; save it to a file that they can open")
    layout.file = None
    from_here = partial(os.path.join, os.getcwd())  # a worker's current folder need not be ours
    absolute = []
    for path, request in files:
        labels_from = request.labels_from and from_here(request.labels_from)
        absolute.append((from_here(path), request._replace(labels_from=labels_from)))
    return FileSource(absolute)


def sizes_of(paths: list[str]) -> list[int]:
    return list(map(os.path.getsize, paths))


def read_piece(
    knowledge: Knowledge | None, piece: FilePiece, index: LabelIndex, layout: Layout
) -> Partition:
    corpus, layout = piece.corpus(), deepcopy(layout)
    corpus.format = layout.file and layout.file.format  # of earlier files, which this must go with
    pairs = zip(corpus.X, corpus.y, strict=True)
    first = list(islice(pairs, 1))  # which shows the format; a part may have only comments
    if layout.templates is None and corpus.format not in (None, "crfsuite"):
        layout.templates = WORDS
    with corpus.placing_errors():
        partition = read_pairs(chain(first, pairs), knowledge, index, layout)
    partition.data.sample_weights[:] = np.asarray(corpus.weights)
    partition.outline.layout.file = corpus.file_layout() if first else None
    return replace(partition, outline=partition.outline._replace(findings=corpus.files[0].findings))


def find_line(piece: FilePiece, sequence: int, token: int | None) -> int:
    corpus = piece.corpus()
    for _ in zip(range(sequence + 1), corpus.X, corpus.y, strict=False):
        pass
    return corpus.place(sequence, token)[1]
