"""Training and prediction on features, against sklearn-crfsuite."""

import pytest

from bench import training_workloads as workloads
from bench.memory import in_fresh_process
from tests.corpora import WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_fit_and_predict(race, record, corpora, name):
    """CRFsuite fits once, between two turns of fastcrf on one thread and on two."""
    workload, own = WORKLOADS[name], {1: [], 2: []}
    for turn in range(2):
        if turn:
            peer = in_fresh_process(workloads.fit_peer, name, corpora)
        for n_jobs, fits in own.items():
            fits.append(in_fresh_process(workloads.fit_own, name, corpora, n_jobs))
    one, two = (min(fits, key=lambda fit: fit.seconds) for fits in own.values())
    record(f"fit {name}", "fastcrf", one.seconds, "s")
    record(f"fit {name}", "sklearn-crfsuite", peer.seconds, "s", 10)
    record(f"fit {name}, two threads", "two threads", two.seconds, "s")
    record(f"fit {name}, two threads", "one thread", one.seconds, "s", 1.6)
    if name == "chunking":
        record(f"fit {name}, memory added", "fastcrf", one.mebibytes, "MiB")
        record(f"fit {name}, memory added", "sklearn-crfsuite", peer.mebibytes, "MiB", 2)

    X, y = workloads.read(name, corpora, "test")
    X_peer, y_peer = workloads.read(name, corpora, "test", for_peer=True)
    contenders = {
        "fastcrf": lambda: one.estimator.predict(X),
        "sklearn-crfsuite": lambda: peer.estimator.predict(X_peer),
    }
    predicted = race(f"predict {name}", contenders, {"sklearn-crfsuite": 5}, turns=3)
    result = workload.score(y, predicted["fastcrf"])
    peer_result = workload.score(y_peer, predicted["sklearn-crfsuite"])
    print(f"{name}: objective {one.objective:,.2f} against {peer.objective:,.2f}")
    print(f"{name}: held-out result {result:.2f} against {peer_result:.2f}")
    assert max(one.objective, two.objective) <= peer.objective * (1 + workload.tolerance)
    assert result >= peer_result - 0.1


def test_ten_times_the_data(record, corpora):
    small, large = (in_fresh_process(workloads.fit_copies, corpora, copies) for copies in (1, 10))
    for index, (what, unit) in enumerate([("an iteration", "s"), ("memory added", "MiB")]):
        row = f"chunking x 10, {what}"
        record(row, "ten copies", large[index], unit)
        record(row, "ten times one copy", 10 * small[index], unit, 1 / 1.1)
    assert large[1] > small[1]
