"""One whole fit, for a fresh process to run."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import sklearn_crfsuite
from threadpoolctl import threadpool_limits

from bench.memory import added_mebibytes
from fastcrf.sklearn import CRF
from tests.corpora import WORKLOADS


class Fitted(NamedTuple):
    estimator: Any
    objective: float
    seconds: float
    mebibytes: float


def read(name, folder, part, *, for_peer=False):
    X, y = WORKLOADS[name].read(folder, part)
    if name == "ocr" and for_peer:  # CRFsuite takes no arrays, so it gets the pixels that are on
        X = [[list(map(str, np.flatnonzero(row))) for row in word] for word in X]
        y = [list(map(str, word)) for word in y]
    return X, y


def measure(estimator, X, y):
    def fit():
        started = perf_counter()
        estimator.fit(X, y)
        return perf_counter() - started

    with threadpool_limits(1):
        return added_mebibytes(fit)


def fit_peer(name, folder):
    crf = sklearn_crfsuite.CRF(**WORKLOADS[name].options)
    costs = measure(crf, *read(name, folder, "train", for_peer=True))
    return Fitted(crf, crf.training_log_.last_iteration["loss"], *costs)


def fit_own(name, folder, n_jobs):
    crf = CRF(**WORKLOADS[name].options, n_jobs=n_jobs)
    costs = measure(crf, *read(name, folder, "train"))
    return Fitted(crf, crf.model_.history[-1].loss, *costs)


def fit_copies(folder, copies):
    """A generator of the chunking data, in which each copy has words of its own."""
    X, y = read("chunking", folder, "train")
    renamed = (
        [[f"{copy}{name}" if name[0] == "w" else name for name in names] for names in tokens]
        for copy in range(copies)
        for tokens in X
    )
    crf = CRF(max_iterations=20, n_jobs=1)
    _, mebibytes = measure(crf, renamed, y * copies)
    return np.median(np.diff([step.seconds for step in crf.model_.history])), mebibytes
