"""Training and prediction on features, against sklearn-crfsuite."""

import pytest

from bench.memory import in_fresh_process
from bench.training_workloads import fit_copies, fit_own, fit_peer, read
from tests.corpora import ALL_TRANSITIONS, WORKLOADS

FIT_TARGETS = dict.fromkeys(["chunking", "pos", "morphology", "ocr"], 10)
TO_OBJECTIVE_TARGETS = {"chunking": 20, "pos": 25, "ocr": 25}
ITERATION_TARGETS = {"morphology": 50, "supertags": 150}


@pytest.mark.parametrize("name", WORKLOADS)
def test_fit_and_predict(race, record, fit_in_turns, corpora, name):
    workload = WORKLOADS[name]
    task = workload.read, corpora, workload.options
    one, two, peer = fit_in_turns((fit_own, *task), (fit_own, *task, 2), (fit_peer, *task))

    def compare(row, own, theirs, unit, target=None):
        record(row, "fastcrf", own, unit)
        record(row, "sklearn-crfsuite", theirs, unit, target)

    compare(f"fit {name}", one.seconds, peer.seconds, "s", FIT_TARGETS.get(name))
    seconds, target = one.seconds_to(peer.losses[-1]), TO_OBJECTIVE_TARGETS.get(name)
    compare(f"fit {name}, to its objective", seconds, peer.seconds, "s", target)
    if target := ITERATION_TARGETS.get(name):
        row = f"fit {name}, an iteration"
        compare(row, one.iteration_seconds, peer.iteration_seconds, "s", target)
    if name == "chunking":
        compare(f"fit {name}, memory added", one.mebibytes, peer.mebibytes, "MiB", 2)
    record(f"fit {name}, two threads", "two threads", two.seconds, "s")
    record(f"fit {name}, two threads", "one thread", one.seconds, "s", 1.7)

    X, y = read(workload.read, corpora, "test")
    X_peer, y_peer = read(workload.read, corpora, "test", for_peer=True)
    contenders = {
        "fastcrf": lambda: one.estimator.predict(X),
        "sklearn-crfsuite": lambda: peer.estimator.predict(X_peer),
    }
    target = 8 if isinstance(X[0][0], dict) else 5
    predicted = race(f"predict {name}", contenders, {"sklearn-crfsuite": target}, turns=5)
    result = workload.score(y, predicted["fastcrf"])
    peer_result = workload.score(y_peer, predicted["sklearn-crfsuite"])
    print(f"{name}: objective {one.losses[-1]:,.2f} against {peer.losses[-1]:,.2f}")
    print(f"{name}: held-out result {result:.2f} against {peer_result:.2f}")
    assert two.losses[-1] <= peer.losses[-1] * (1 + workload.tolerance)
    assert result >= peer_result - 0.1


def test_morphology_with_just_the_transitions_that_occur(record, fit_in_turns, corpora):
    task = WORKLOADS["morphology"].read, corpora, {"max_iterations": 15}
    own, peer = fit_in_turns((fit_own, *task), (fit_peer, *task))
    row = "fit morphology, default transitions, an iteration"
    record(row, "fastcrf", own.iteration_seconds, "s")
    record(row, "sklearn-crfsuite", peer.iteration_seconds, "s", 50)
    assert own.losses[-1] <= peer.losses[-1]


def test_many_labels_under_l1(record, fit_in_turns, corpora):
    """Every transition has a weight, and the sparse steps take over as those fall to 0."""
    reader, options = WORKLOADS["supertags"][:2]
    lasso, plain = fit_in_turns(
        (fit_own, reader, corpora, options | {"c1": 0.05} | ALL_TRANSITIONS),
        (fit_own, reader, corpora, options),
    )
    row = "fit supertags, c1=0.05, all transitions, an iteration"
    record(row, "fastcrf", lasso.iteration_seconds, "s")
    record(row, "without those options", plain.iteration_seconds, "s")
    assert lasso.losses[-1] < lasso.losses[0]


def test_ten_times_the_data(record, corpora):
    small, large = (in_fresh_process(fit_copies, corpora, copies) for copies in (1, 10))
    for index, (what, unit) in enumerate([("an iteration", "s"), ("memory added", "MiB")]):
        row = f"chunking x 10, {what}"
        record(row, "ten copies", large[index], unit)
        record(row, "ten times one copy", 10 * small[index], unit, 1 / 1.1)
    assert large[1] > small[1]
