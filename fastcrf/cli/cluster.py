"""What `fastcrf train --scheduler` asks of a Dask cluster, besides the fit itself."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fastcrf._extras import needs_extra

with needs_extra("dask"):
    from distributed import Client, KilledWorker

from fastcrf.cli.output import counted, note
from fastcrf.corpus.sentence import Request
from fastcrf.dask._fit import ClusterFit, check_algorithm
from fastcrf.dask._sources import FileSource, file_source
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Labelled
from fastcrf.evaluation.scheme_choice import Adherence, adherence, likeliest_scheme, scheme_evidence
from fastcrf.training.fit import Fit


@contextmanager
def connected(address: str, fit: Fit, paths: list[str], request: Request) -> Iterator[ClusterFit]:
    check_algorithm(str(fit.options["algorithm"]))
    source = file_source(paths, request, fit.layout)
    with Client(address, set_as_default=False) as client, ClusterFit(fit, source, client) as stages:
        workers = len(client.nthreads())
        note(
            f"connected to {counted(workers, 'worker')}" + ("" if workers else "; waiting for one")
        )
        try:
            yield stages
        except KilledWorker:
            raise OSError(
                "workers keep dying, perhaps for lack of memory; see their logs"
            ) from None
        except CancelledError:
            raise OSError(
                f"the scheduler at {address} has gone, or has cancelled the fit"
            ) from None


def find_scheme(stages: ClusterFit, name: str | None) -> tuple[Adherence, int, Any] | None:
    """The scheme, the number of tags that break it, and the label, file and line of the first."""
    labels = stages.labels
    if name is None:
        evidence = sum(stages.survey(partial(_evidence, labels)), Counter[str]())
        if (name := likeliest_scheme(labels, evidence)) is None:
            return None
    scheme, first = adherence(name, labels, np.empty(0, int), np.empty(0, np.int64)), None
    found = stages.survey(partial(_ill_formed, name, labels))
    if broken := [partition for partition, (count, *_) in enumerate(found) if count]:
        _, label, (sequence, token) = found[broken[0]]
        assert isinstance(stages.source, FileSource)
        first = label, *stages.source.place(broken[0], sequence, token, stages.client)
    return scheme, sum(count for count, *_ in found), first


def _evidence(labels: list[Any], data: Labelled) -> Counter[str]:
    return scheme_evidence(labels, data.targets.tags, data.examples.lengths)


def _ill_formed(name: str, labels: list[Any], data: Labelled) -> tuple[Any, ...]:
    """How many there are, and the first's label and (sequence, token)."""
    tags, lengths = data.targets.tags, data.examples.lengths
    tokens = adherence(name, labels, tags, lengths).ill_formed
    return (
        (len(tokens), labels[tags[tokens[0]]], locate(lengths, tokens[0])) if len(tokens) else (0,)
    )
