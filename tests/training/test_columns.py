"""Columns with offsets, units or near-copies train to the optimum, as arrays and as dicts."""

import numpy as np
import pytest
import sklearn_crfsuite

import fastcrf
from fastcrf.training import preconditioner
from fastcrf.training.optimisers import stopping
from tests.samples import accuracy, assert_same_weights, clusters, weights_of
from tests.training.odd_columns import CHANGES, make_case, objective, optimum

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


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_float32_columns_give_the_weights_of_the_same_values_as_float64(algorithm):
    X, y = columns("correlated")
    X = [np.tile(rows, (20, 1)).astype(np.float32) for rows in X[:10]]
    y = [labels * 20 for labels in y[:10]]
    options = TIGHT if algorithm == "lbfgs" else {"max_iterations": 3, "random_state": 0}
    narrow, wide = (
        weights_of(fastcrf.train(each, y, algorithm=algorithm, **options))
        for each in (X, [rows.astype(np.float64) for rows in X])
    )
    assert_same_weights(narrow, wide)


def test_more_columns_than_a_panel_holds_of_which_few_have_weights(monkeypatch):
    case = make_case("latitude", 0, constant="bias", columns=6, sequences=60)
    best = fit(case, "dicts", 0, 1).history[-1].loss
    monkeypatch.setattr(preconditioner.columns, "PANEL", 3)
    assert fit(case, "dicts", 0, 1).history[-1].loss == pytest.approx(best, rel=1e-3)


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


PENALTIES = [(0, 1), (0, 0), (0.1, 0.1), (1, 0.001)]
CONSTANTS = ["bias", "category", "nothing"]


def fit(case, form, c1, c2, **options):
    return fastcrf.train(
        getattr(case, form)(), case.tags.tolist(), labels=range(case.num_tags), c1=c1, c2=c2,
        all_possible_states=True, all_possible_transitions=True, **options,
    )  # fmt: skip


@pytest.mark.parametrize(("seed", "penalties"), list(enumerate(PENALTIES)))
@pytest.mark.parametrize(("number", "change"), list(enumerate(CHANGES)))
@pytest.mark.slow
def test_odd_columns_reach_scipys_optimum_without_a_warning(number, change, seed, penalties):
    case = make_case(change, seed, constant=CONSTANTS[(number + seed) % 3], sequences=60)
    best = optimum(case, *penalties)
    for form in ("arrays", "dicts"):
        model = fit(case, form, *penalties)
        found = objective(case, model, *penalties)
        assert 0.99 * best < found < 1.001 * best  # SciPy can stop a little short under L1
        assert model.history[-1].loss == pytest.approx(found, rel=1e-4)


@pytest.mark.parametrize("penalties", PENALTIES[:3])
@pytest.mark.parametrize("constant", CONSTANTS)
@pytest.mark.parametrize("change", ["latitude", "nearly equal"])
def test_so_do_columns_that_need_a_bundle_for_each_tag(monkeypatch, change, constant, penalties):
    for room in ("COLUMN_WEIGHTS", "VALLEY_WEIGHTS"):
        monkeypatch.setattr(preconditioner, room, 0)
    case = make_case(change, 0, constant=constant, sequences=60)
    found = objective(case, fit(case, "dicts", *penalties), *penalties)
    assert found == pytest.approx(optimum(case, *penalties), rel=1e-3)


@pytest.mark.parametrize("penalties", PENALTIES)
@pytest.mark.parametrize("change", ["latitude", "nearly equal"])
@pytest.mark.parametrize(
    "size", [{"columns": 20, "num_tags": 7}, {"sequences": 2500}], ids=["wide", "sampled"]
)
@pytest.mark.slow
def test_so_do_more_columns_and_more_tokens(size, change, penalties):
    case = make_case(change, 0, constant="bias", **size)
    found = objective(case, fit(case, "arrays", *penalties), *penalties)
    assert 0.99 < found / optimum(case, *penalties) < 1.001


def test_without_a_penalty_the_units_change_no_step():
    case = make_case("plain", 0, constant="bias")
    rescaled = case._replace(values=case.values * [1e-5, 99, 101, 1])
    first, second = (
        [step.loss for step in fit(c, "arrays", 0, 0).history] for c in (case, rescaled)
    )
    assert second[:6] == pytest.approx(first[:6], rel=1e-4)


def test_epsilon_holds_whatever_the_units():
    case = make_case("units", 0, constant="bias")
    loose, usual = (fit(case, "arrays", 0, 1, epsilon=epsilon).history for epsilon in (0.1, 1e-5))
    assert len(loose) < len(usual)
    assert loose[-1].loss == pytest.approx(usual[-1].loss, rel=0.02)


@pytest.mark.parametrize("penalties", PENALTIES)
def test_columns_that_agree_to_nine_digits_earn_a_warning_that_is_true(penalties):
    case = make_case("plain", 0, constant="bias", sequences=40)
    case.values[..., :2] += 1.7e9 + 1e6 * case.values[..., 2:3]
    with pytest.warns(fastcrf.ConvergenceWarning, match=r"values of \['0', '1'") as caught:
        model = fit(case, "dicts", *penalties, max_iterations=100)
    assert caught[0].filename == __file__
    assert objective(case, model, *penalties) > 1.001 * optimum(case, *penalties)


def test_exact_copies_earn_no_warning():
    case = make_case("sensors", 0, constant="bias")
    copied = case._replace(values=np.dstack([case.values, case.values, 3 * case.values]))
    assert len(fit(copied, "arrays", 0, 0, max_iterations=2).history) == 2
    loss = fit(copied, "arrays", 0, 0).history[-1].loss
    assert loss == pytest.approx(optimum(case, 0, 0), rel=1e-3)


def test_a_few_huge_cells_in_more_tokens_than_the_sample_takes():
    """Their tag is the one that large values point to, so they hardly move the optimum."""
    case = make_case("plain", 0, constant="bias", sequences=2500)
    best, column = optimum(case, 0, 1), case.values[..., 1]
    favoured = np.bincount(case.tags[column > 2]).argmax()
    column.flat[np.flatnonzero((column > 2) & (case.tags == favoured))[:3]] = 2**31 - 1
    assert fit(case, "arrays", 0, 1).history[-1].loss == pytest.approx(best, rel=1e-3)


def test_a_few_gaps_in_a_column_with_an_offset(rng):
    case = make_case("plain", 0, constant="nothing", sequences=2500)
    case.values[:] += 1e5
    case.values.flat[rng.integers(case.values.size, size=10)] = 0
    assert fit(case, "arrays", 0, 1).history[-1].loss < 1.001 * optimum(case, 0, 1)


@pytest.mark.parametrize("form", ["arrays", "dicts"])
def test_columns_with_an_offset_that_few_sequences_have(rng, form):
    case = make_case("plain", 0, constant="bias", sequences=2500)
    case.values[..., :2] += 1e4
    case.values[rng.random(len(case.values)) > 0.02, :, :2] = 0
    loss = fit(case, form, 0, 1).history[-1].loss
    assert loss == pytest.approx(optimum(case, 0, 1), rel=1e-4)


@pytest.mark.parametrize("size", [1e7, 1e10, 1e13])
def test_one_huge_cell_is_no_reason_to_stop(size):
    case = make_case("plain", 0, constant="bias")
    best, column = optimum(case, 0, 1), case.values[..., 1]
    column[column == column.max()] = size
    assert fit(case, "arrays", 0, 1).history[-1].loss < 1.001 * best


@pytest.mark.parametrize("penalties", [(0.1, 1e-6), (0, 1e-3)])
@pytest.mark.parametrize("seed", [5, 6, 19, 22])
def test_outliers_that_hold_some_weights_together_do_not_end_the_fit(seed, penalties):
    """The words alone tell the labels, so the column has little to gain against its outliers."""
    rng = np.random.default_rng(seed)
    means, X, y = rng.normal(size=9), [], []
    for index in range(60):
        tag = int(rng.integers(9))
        value = means[tag] * (1e6 * rng.choice([-1, 1]) if index < 3 else 1)
        X.append([{"word": f"{tag}.{rng.integers(3)}", "v": np.array([value]), "bias": 1}])
        y.append([tag])
    options = dict(zip(["c1", "c2"], penalties, strict=True))
    model = fastcrf.train(X, y, **options)
    further = fastcrf.train(X, y, **options, **TIGHT, warm_start=model, max_iterations=200)
    assert model.history[-1].loss < 1.001 * further.history[-1].loss


def test_the_last_loss_is_that_of_the_model_where_float32_would_lose_it():
    case = make_case("plain", 0, constant="bias")
    case.values[..., :3] += 1e5
    model = fit(case, "arrays", 0, 0, warm_start=fit(case, "arrays", 0, 0), epsilon=10)
    assert model.history[-1].loss == pytest.approx(objective(case, model, 0, 0), rel=2e-5)


def test_a_fit_without_a_limit_gives_up_in_the_end_and_says_so(monkeypatch):
    monkeypatch.setattr(stopping, "MOST_ITERATIONS", 3)
    case = make_case("plain", 0, constant="bias")
    assert len(fit(case, "arrays", 0, 1, max_iterations=5).history) == 5
    with pytest.warns(fastcrf.ConvergenceWarning, match="after 3 iterations"):
        assert len(fit(case, "arrays", 0, 1).history) == 3
