"""Dense columns are trained along their principal axes, which must not show in the model."""

import numpy as np
import pytest
import sklearn_crfsuite

import fastcrf
from tests.samples import accuracy, assert_same_weights, clusters, weights_of

TIGHT = {"epsilon": 1e-9, "delta": 0.0}
MIXTURE = np.array([[1, 0.9, 1, 0.8], [0.1, 0.2, 0, 0.1], [0, 0.05, 0.1, 0], [1, 1, 1, 1]])
COLUMNS = {
    "correlated": lambda rows: rows @ MIXTURE,
    "offset": lambda rows: rows / 4 + 20,
    "repeated and empty": lambda rows: np.hstack([rows, rows, 0 * rows]),
    "all empty": np.zeros_like,
}


def columns(kind, count=60, seed=0):
    X, y = clusters(count, seed)
    return [COLUMNS[kind](rows) for rows in X], [["abc"[tag] for tag in tags] for tags in y]


def crfsuite(X, y):
    """It takes no arrays, and drops features whose values sum to less than min_freq."""
    options = {"all_possible_states": True, "min_freq": -1e9, "max_iterations": 5000}
    return sklearn_crfsuite.CRF(**options, **TIGHT).fit(X, y)


def named(row, prefix=""):
    return {f"{prefix}{column}": value for column, value in enumerate(row.tolist())}


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_default_stopping_rules_reach_crfsuites_tightest_optimum(each_isa, kind):
    X, y = columns(kind)
    peer = crfsuite([[named(row) for row in rows] for rows in X], y)
    best = peer.training_log_.last_iteration["loss"]
    assert fastcrf.train(X, y).history[-1].loss == pytest.approx(best, rel=1e-5)
    expected = peer.state_features_ | peer.transition_features_
    assert_same_weights(weights_of(fastcrf.train(X, y, **TIGHT)), expected)


def test_a_vector_beside_other_attributes_gets_crfsuites_weights():
    X, y = columns("correlated")
    peer = crfsuite([[named(row, "v:") | {"up": row[1] > 0} for row in rows] for rows in X], y)
    tokens = [[{"up": row[1] > 0, "v": row} for row in rows] for rows in X]
    model = fastcrf.train(tokens, y, all_possible_states=True, **TIGHT)
    assert_same_weights(weights_of(model), peer.state_features_ | peer.transition_features_)


def test_an_empty_column_gets_no_features():
    X, y = columns("correlated")
    model = fastcrf.train([rows * [1, 0, 1, 1] for rows in X], y)
    assert {attribute for attribute, _ in model.state_features} == {"0", "2", "3"}
    assert model.history[-1].active_features == len(weights_of(model))


def test_a_warm_start_at_the_optimum_stays_there():
    X, y = columns("correlated")
    best = fastcrf.train(X, y, **TIGHT)
    again = fastcrf.train(X, y, warm_start=best, max_iterations=1)
    assert_same_weights(weights_of(again), weights_of(best))


def test_development_data_is_scored_with_the_models_weights():
    X_dev, y_dev = columns("correlated", seed=1)
    model = fastcrf.train(*columns("correlated"), X_dev=X_dev, y_dev=y_dev, early_stopping=3)
    assert model.history[-1].dev_accuracy == pytest.approx(accuracy(model, X_dev, y_dev))
