"""One whole fit, for a fresh process to run."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import sklearn_crfsuite
from threadpoolctl import threadpool_limits

from bench.memory import added_mebibytes
from fastcrf.sklearn import CRF
from tests.corpora import read_chunks, read_ocr, read_wnut_with_vectors


class Fitted(NamedTuple):
    estimator: Any
    losses: list[float]  # after each iteration
    durations: list[float]  # of each iteration
    seconds: float
    mebibytes: float

    @property
    def iteration_seconds(self):
        return float(np.median(self.durations))

    def loss_after(self, iterations):
        return self.losses[:iterations][-1]

    def seconds_to(self, objective):
        """The whole fit, less the iterations after the first that is at or below the objective."""
        reached = [loss <= objective for loss in self.losses]
        assert any(reached), f"the fit ended at {self.losses[-1]}, above {objective}"
        return self.seconds - sum(self.durations[reached.index(True) + 1 :])


def read(reader, folder, part, *, for_peer=False):
    """CRFsuite takes no arrays. It gets the pixels that are on, and vectors as dicts."""
    X, y = reader(folder, part)
    if for_peer and reader is read_ocr:
        X = [[list(map(str, np.flatnonzero(row))) for row in word] for word in X]
        y = [list(map(str, word)) for word in y]
    if for_peer and reader is read_wnut_with_vectors:
        for token in (token for tokens in X for token in tokens):
            token["vector"] = {str(i): x for i, x in enumerate(token["vector"].tolist()) if x}
    return X, y


def measure(estimator, X, y):
    def fit():
        started = perf_counter()
        estimator.fit(X, y)
        return perf_counter() - started

    with threadpool_limits(1):
        return added_mebibytes(fit)


def fit_peer(reader, folder, options):
    """CRFsuite would otherwise drop the features whose values add up to less than 0."""
    crf = sklearn_crfsuite.CRF(**options, min_freq=-1e9)
    costs = measure(crf, *read(reader, folder, "train", for_peer=True))
    steps = crf.training_log_.iterations
    return Fitted(crf, [step["loss"] for step in steps], [step["time"] for step in steps], *costs)


def fit_own(reader, folder, options, n_jobs=1):
    crf = CRF(**options, n_jobs=n_jobs)
    costs = measure(crf, *read(reader, folder, "train"))
    steps = crf.model_.history
    durations = np.diff([0, *(step.seconds for step in steps)]).tolist()
    return Fitted(crf, [step.loss for step in steps], durations, *costs)


def fit_copies(folder, copies):
    """A generator of the chunking data, in which each copy has words of its own."""
    X, y = read_chunks(folder, "train")
    renamed = (
        [[f"{copy}{name}" if name[0] == "w" else name for name in names] for names in tokens]
        for copy in range(copies)
        for tokens in X
    )
    crf = CRF(max_iterations=20, n_jobs=1)
    _, mebibytes = measure(crf, renamed, y * copies)
    return np.median(np.diff([step.seconds for step in crf.model_.history])), mebibytes
