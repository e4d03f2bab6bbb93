"""Training finds the optimum that CRFsuite and SciPy find."""

from functools import cache

import numpy as np
import pytest
import sklearn_crfsuite
from scipy.optimize import minimize

import fastcrf
from tests.corpora import WORKLOADS
from tests.oracle import Enumeration, loss_and_gradients
from tests.samples import accuracy, assert_same_weights, clusters, tagged, weights_of

TIGHT = {"epsilon": 1e-9, "delta": 0.0}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"c2": 0.05, "num_memories": 2},
        {"c1": 0.3, "c2": 0.1},
        {"min_freq": 5},
        {"all_possible_states": True},
        {"all_possible_transitions": True, "linesearch": "Backtracking"},
        {"all_possible_states": True, "all_possible_transitions": True, "min_freq": 2},
        {"all_possible_states": True, "c1": 1.0, "linesearch": "StrongBacktracking"},
    ],
    ids=str,
)
def test_the_weights_are_crfsuites(each_isa, options):
    X, y = tagged(60)
    peer = sklearn_crfsuite.CRF(**options, **TIGHT, max_iterations=3000).fit(X, y)
    model = fastcrf.train(X, y, **options, **TIGHT)
    assert model.labels == peer.classes_
    assert model.history[-1].loss == pytest.approx(peer.training_log_.last_iteration["loss"])
    assert_same_weights(weights_of(model), peer.state_features_ | peer.transition_features_)
    assert model.state_features.keys() == peer.state_features_.keys()
    assert model.predict(X) == list(peer.predict(X))


def test_lasso_alone_reaches_crfsuites_objective():
    X, y = tagged(60)
    peer = sklearn_crfsuite.CRF(c1=0.5, c2=0, **TIGHT, max_iterations=3000).fit(X, y)
    loss = fastcrf.train(X, y, c1=0.5, c2=0).history[-1].loss
    assert loss == pytest.approx(peer.training_log_.last_iteration["loss"], rel=1e-4)


def test_everything_at_once_reaches_scipys_optimum_of_the_enumerated_objective(rng, each_isa):
    X = [rng.standard_normal((length, 2)) for length in (3, 1, 2, 3, 2)]
    y = [["B", "I", "O"], ["O"], [None, "I"], [{"B", "O"}, "B", None], ["O", "B"]]
    labels, weights = ["O", "B", "I"], [1, 2, 0.5, 3, 1]
    bio = fastcrf.Constraints.from_scheme(labels, "BIO")

    def objective(flat):
        state, transitions, (start,), (end,) = np.split(flat.reshape(-1, 3), [2, 5, 6])
        chain = fastcrf.LinearChain(transitions, start, end, constraints=bio)
        total, gradient = 0.2 * flat @ flat, 0.4 * flat
        for rows, truth, weight in zip(X, y, weights, strict=True):
            allowed = np.array([[t is None or label in t for label in labels] for t in truth])
            loss, (by_token, *rest) = loss_and_gradients(Enumeration, chain, rows @ state, allowed)
            total += weight * loss
            gradient += weight * np.vstack([rows.T @ by_token, *rest]).ravel()
        return total, gradient

    best = minimize(objective, np.zeros(21), jac=True, tol=1e-9)
    model = fastcrf.train(
        X, y, labels=labels, sample_weight=weights, constraints="BIO", start_end=True, c2=0.2,
        all_possible_transitions=True, **TIGHT,
    )  # fmt: skip
    assert model.history[-1].loss == pytest.approx(best.fun, rel=1e-10)
    chain = model.chain
    found = np.vstack([model.emissions([np.eye(2)])[0], chain.transitions, chain.start, chain.end])
    np.testing.assert_allclose(found.ravel(), best.x, atol=1e-5)


def objective_of(model, X, y, c1=0.0, c2=1.0):
    weights = np.array(list(weights_of(model).values()))
    tags = [[model.labels.index(label) for label in labels] for labels in y]
    losses = map(model.chain.nll, model.emissions(X), tags)
    return sum(losses) + c1 * abs(weights).sum() + c2 * weights @ weights


def of_every_kind(num_labels):
    """Tokens that take rows, pairs and dense columns together."""
    rng = np.random.default_rng(0)
    y = [rng.integers(num_labels, size=rng.integers(1, 30)).tolist() for _ in range(100)]
    X = [
        [{"b": 1, "hint": str(tag // 2), "rare": {str(rng.integers(900)): 1.5}, "v": [tag % 3, -1]}
         for tag in tags]
        for tags in y
    ]  # fmt: skip
    return X, y


@cache
def crfsuites_optimum(num_labels):
    X, y = of_every_kind(num_labels)
    flat = [[t | {"v": {"0": t["v"][0], "1": -1}} for t in tokens] for tokens in X]
    names = [list(map(str, tags)) for tags in y]
    peer = sklearn_crfsuite.CRF(all_possible_states=True, min_freq=-1e9).fit(flat, names)
    return peer.training_log_.last_iteration["loss"]


@pytest.mark.parametrize("num_labels", [2, 9, 20, 45, 70, 150])
def test_the_reported_loss_and_the_optimum_hold_for_any_width(each_isa, num_labels):
    """On one thread and on three."""
    X, y = of_every_kind(num_labels)
    one, three = (fastcrf.train(X, y, n_jobs=n, max_iterations=8) for n in (1, 3))
    assert one.history[-1].loss == pytest.approx(objective_of(one, X, y), rel=1e-6)
    assert_same_weights(weights_of(three), weights_of(one), 1e-2)
    assert [step.loss for step in one.history] == sorted(
        (s.loss for s in one.history), reverse=True
    )
    if num_labels <= 20:
        loss = fastcrf.train(X, y, all_possible_states=True).history[-1].loss
        assert loss <= crfsuites_optimum(num_labels) * (1 + 1e-4)


def test_the_same_threads_give_the_same_bits():
    X, y = tagged(3000)
    first, second = (fastcrf.train(X, y, n_jobs=3, max_iterations=10) for _ in range(2))
    assert weights_of(first) == weights_of(second)


def test_a_weight_counts_like_repeats_and_zero_like_absence():
    X, y = tagged(20)
    weights = np.arange(20) % 3
    repeats = np.arange(20).repeat(weights)
    weighted = fastcrf.train(X, y, sample_weight=weights, min_freq=2, **TIGHT)
    repeated = fastcrf.train([X[i] for i in repeats], [y[i] for i in repeats], min_freq=2, **TIGHT)
    assert_same_weights(weights_of(weighted), weights_of(repeated), 1e-6)


def as_dicts(X):
    return [[{f"x{j}": value for j, value in enumerate(row)} for row in rows] for rows in X]


def test_negative_values_keep_their_features():
    X, y = clusters(60)
    sparse, dense = fastcrf.train(as_dicts(X), y), fastcrf.train(X, y)
    assert sparse.history[-1].loss == pytest.approx(dense.history[-1].loss, rel=1e-5)


@pytest.mark.parametrize("form", [list, as_dicts])
@pytest.mark.parametrize("c1", [0, 0.1])
@pytest.mark.parametrize("column", ["times 1e6", "times 1e20", "seconds", "nanoseconds"])
def test_a_badly_scaled_column_trains_properly(rng, form, c1, column):
    """Either change frees a weight of its penalty, so the optimum can only fall."""
    X, y = clusters(100)
    if column.startswith("times"):
        scaled = [rows * [float(column[6:]), 1, 1, 1] for rows in X]
    else:
        unit = 1e9 if column == "nanoseconds" else 1
        scaled = [np.c_[rows, unit * rng.uniform(1.70e9, 1.71e9, len(rows))] for rows in X]
    plain, model = fastcrf.train(form(X), y, c1=c1), fastcrf.train(form(scaled), y, c1=c1)
    assert model.history[-1].loss == pytest.approx(
        objective_of(model, form(scaled), y, c1), rel=1e-5
    )
    assert model.history[-1].loss < plain.history[-1].loss
    assert accuracy(model, form(scaled), y) > accuracy(plain, form(X), y) - 0.02


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        ([[["a"]]], [["only"]], {}),
        ([[[], {}]], [["a", "b"]], {"start_end": True}),
        ([[["a"], ["b"]], []], [["x", "y"], []], {"c2": 0}),
        ([[["a"]], [["a"]]], [["x"], ["x"]], {"min_freq": 10}),
    ],
)
def test_degenerate_data_converges_without_a_warning(X, y, options):
    model = fastcrf.train(X, y, **options)
    assert model.predict(X) == y
    assert np.isfinite(model.history[-1].loss)


@pytest.mark.parametrize("form", [list, as_dicts])
def test_the_gap_between_two_timestamps_is_learned(rng, form):
    starts, days = rng.uniform(1.7e9, 1.703e9, (60, 10)), rng.uniform(0, 3, (60, 10))
    X = form(np.dstack([starts, starts + 86400 * days]))
    y = (days > 1.5).astype(int).tolist()
    assert accuracy(fastcrf.train(X, y), X, y) > 0.99


@pytest.mark.parametrize("change", ["offset", "outlier", "tiny"])
def test_a_plateau_is_not_taken_for_the_optimum(change):
    """Without a penalty, the first and last changes leave the optimum where it was."""
    X, y = clusters(100)
    X = [np.c_[rows, np.ones(len(rows))] for rows in X]
    c2 = float(change == "outlier")
    expected = fastcrf.train(X, y, c2=c2).history[-1].loss
    if change == "outlier":  # in the direction that makes its token certain
        sequence = next(index for index, tags in enumerate(y) if tags[0] == 0)
        X[sequence][0, 0] = 1e6
    else:
        X = [rows + 1e4 * (rows != 1) if change == "offset" else rows * 1e-9 for rows in X]
    assert fastcrf.train(X, y, c2=c2).history[-1].loss < expected * 1.001


def test_unknown_labels_may_hide_any_transition():
    model = fastcrf.train([[["a"], [], ["b"]]], [["A", None, "B"]])
    assert len(model.transition_features) == 4


@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.slow
def test_public_corpora_give_crfsuites_result(corpora, name):
    workload = WORKLOADS[name]
    model = fastcrf.train(*workload.read(corpora, "train"), **workload.options)
    assert model.history[-1].loss <= workload.objective * (1 + workload.tolerance)
    X, y = workload.read(corpora, "test")
    assert workload.score(y, model.predict(X)) >= workload.result - 0.1
