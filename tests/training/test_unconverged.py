"""A fit that goes wrong says so, and returns the weights that it reports."""

import warnings

import numpy as np
import pytest

import fastcrf
from fastcrf import ConvergenceWarning
from fastcrf.training.optimisers import curvature
from tests.oracle import Recursion
from tests.samples import clusters, tagged, weights_of


def objective(model, X, y):
    weights, options = np.array(list(weights_of(model).values())), model.options
    total = options.get("c1", 0) * abs(weights).sum() + options["c2"] * weights @ weights
    for emissions, labels in zip(model.emissions(X), y, strict=True):
        oracle = Recursion(model.chain, emissions)
        total += oracle.log_partition - oracle.score(list(map(model.labels.index, labels)))
    return total


@pytest.mark.parametrize("c1", [0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_after_a_failed_line_search_the_weights_are_those_of_the_history(monkeypatch, c1, seed):
    X, y = tagged(30, seed)
    start = fastcrf.train(X, y, c1=c1, c2=0.1, max_iterations=3)
    monkeypatch.setattr(curvature, "FIRST_GAMMA", 1e4)  # so that the first step overshoots
    with pytest.warns(ConvergenceWarning, match="line search") as caught:
        again = fastcrf.train(X, y, c1=c1, c2=0.1, warm_start=start, max_linesearch=1)
    assert caught[0].filename == __file__
    assert weights_of(again) == weights_of(start)
    assert again.history[-1].loss == pytest.approx(objective(again, X, y), rel=1e-5)


X, Y = clusters(60)
AT_ZERO = sum(map(len, Y)) * np.log(3)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e20])
def test_l2sgd_finds_a_rate_for_large_values_and_says_what_that_costs(size):
    large = [size * rows for rows in X]
    with pytest.warns(ConvergenceWarning, match="large values held l2sgd to a rate of") as caught:
        model = fastcrf.train(large, Y, algorithm="l2sgd")
    assert caught[0].filename == __file__
    assert objective(model, large, Y) < AT_ZERO / 3


def test_l2sgd_finds_a_rate_for_large_sample_weights():
    model = fastcrf.train(X, Y, algorithm="l2sgd", sample_weight=[1e9] * len(X))
    assert objective(model, X, Y) < AT_ZERO / 3


def test_l2sgd_warns_if_it_ends_above_its_start():
    """The rate is forced; or the calibration's one sequence is not the one with an outlier."""
    outlier = [*X[:-1], 1e6 * X[-1][:, ::-1]]
    for data, options in [
        (X, {"calibration_eta": 100, "calibration_max_trials": 1, "c2": 0}),
        (outlier, {"calibration_samples": 10}),
    ]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = fastcrf.train(data, Y, algorithm="l2sgd", max_iterations=3, **options)
        assert objective(model, data, Y) > AT_ZERO
        assert f"above the {AT_ZERO:.6g} that it started from" in str(caught[0].message)


@pytest.mark.parametrize("patience", [1, 100])
def test_l2sgd_judges_the_weights_that_early_stopping_keeps(patience):
    options = {"calibration_eta": 100, "calibration_max_trials": 1, "c2": 0, "max_iterations": 30}
    with pytest.warns(ConvergenceWarning, match="that it started from") as caught:
        model = fastcrf.train(
            X, Y, algorithm="l2sgd", X_dev=X, y_dev=Y, early_stopping=patience, **options
        )
    reported = float(str(caught[0].message).split()[4])
    assert reported == pytest.approx(max(objective(model, X, Y), model.history[-1].loss), rel=1e-4)
