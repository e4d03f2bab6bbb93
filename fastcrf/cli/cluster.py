"""The connection of `fastcrf train --scheduler` to a Dask cluster."""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

from fastcrf._extras import needs_extra
from fastcrf.encoding.errors import counted

with needs_extra("dask"):
    from distributed import Client, KilledWorker

from fastcrf.cli.output import note
from fastcrf.corpus.request import Request
from fastcrf.dask._data import ClusterData, check_algorithm
from fastcrf.dask._sources import file_source
from fastcrf.encoding.layout import Layout


@contextmanager
def connected(
    options: argparse.Namespace, files: list[tuple[str, Request]], layout: Layout
) -> Iterator[tuple[ClusterData, Callable[..., tuple[str, int]]]]:
    """The files, yet to be read, and their `Locator`."""
    check_algorithm(options.algorithm)
    address, source = options.scheduler, file_source(files, layout)
    with Client(address, set_as_default=False) as client, ClusterData(source, client) as data:
        workers = len(client.nthreads())
        note(
            f"connected to {counted(workers, 'worker')}" + ("" if workers else "; waiting for one")
        )
        try:
            yield data, partial(source.place, client=client)
        except KilledWorker:
            raise OSError(
                "workers keep dying, perhaps for lack of memory; see their logs"
            ) from None
        except CancelledError:
            raise OSError(
                f"the scheduler at {address} has gone, or has cancelled the fit"
            ) from None
