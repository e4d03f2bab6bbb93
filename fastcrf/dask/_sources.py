"""The kinds of corpus that workers can read."""

import uuid
from functools import partial
from typing import Any, Protocol

from dask.bag import Bag
from dask.delayed import Delayed

from fastcrf.dask._partitions import read_pairs
from fastcrf.data.errors import Place, error_at
from fastcrf.data.layout import Layout
from fastcrf.data.targets import LabelIndex


class Source(Protocol):
    def partitions(self, index: LabelIndex, layout: Layout) -> list[Delayed]:
        """A task for each `Partition`, which Dask can run again at any time."""

    def locate(self, error: Exception, partition: int) -> Exception:
        """The error to raise for one that arose in a partition."""


class BagSource:
    def __init__(self, bag: Bag) -> None:
        self.bag = bag

    def partitions(self, index: LabelIndex, layout: Layout) -> list[Delayed]:
        # Dask fuses this with the bag's own steps, so the pairs stream into the encoder. A new
        # name keeps it from reusing what an earlier fit read.
        read = partial(read_pairs, index=index, layout=layout)
        encoded = self.bag.map_partitions(read, token=f"read-{uuid.uuid4().hex}")
        tasks: list[Delayed] = encoded.to_delayed()
        return tasks

    def locate(self, error: Any, partition: int) -> Any:
        if not isinstance(place := getattr(error, "place", None), Place):
            error.add_note(f"This arose in partition {partition} of the bag.")
            return error
        place = place._replace(argument=f"partition {partition}")
        return error_at(type(error)(error.problem), place)
