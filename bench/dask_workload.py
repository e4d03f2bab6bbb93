"""Trains on corpus files in a process of its own, and prints what that cost.

python -m bench.dask_workload ITERATIONS SCHEDULER|- FILE...
"""

import json
import sys
from itertools import pairwise
from time import perf_counter

import fastcrf
from bench.memory import peak_mebibytes
from tests.corpora import CHUNK_WINDOWS

TEMPLATES = "B\n" + "".join(
    f"U{number}:" + "|".join(f"%x[{offset},{column}]" for offset in offsets) + "\n"
    for number, (_, column, offsets) in enumerate(CHUNK_WINDOWS)
)


def train_alone(paths, **options):
    from fastcrf.corpus.files import CorpusFile
    from fastcrf.corpus.request import Request
    from fastcrf.corpus.stream import Corpus

    corpus = Corpus([CorpusFile(path, Request()) for path in paths])
    return fastcrf.train(corpus.X, corpus.y, **options)


def train_on_cluster(paths, address, **options):
    from distributed import Client

    import fastcrf.dask

    with Client(address) as client:
        return fastcrf.dask.train(paths, client=client, **options)


def main(iterations, address, *paths):
    options = {"templates": TEMPLATES, "max_iterations": int(iterations), "n_jobs": 1}
    started = perf_counter()
    if address == "-":
        model = train_alone(paths, **options)
    else:
        model = train_on_cluster(paths, address, **options)
    history = model.history
    costs = {
        "start": perf_counter() - started - (history[-1].seconds - history[0].seconds),
        "iterations": [b.seconds - a.seconds for a, b in pairwise(history)],
        "losses": [step.loss for step in history],
        "weights": history[-1].active_features,
        "peak": peak_mebibytes(),
    }
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
