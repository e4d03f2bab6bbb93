import re
import signal

import numpy as np
import pytest

import fastcrf
from fastcrf import Constraints
from tests.processes import output
from tests.samples import accuracy, assert_same_weights, clusters, tagged, weights_of

X, Y = tagged(60)


def test_max_iterations_stops_quietly():
    assert [step.iteration for step in fastcrf.train(X, Y, max_iterations=3).history] == [1, 2, 3]


def test_a_warm_start_at_the_optimum_stays_there():
    model = fastcrf.train(X, Y, start_end=True)
    again = fastcrf.train(X[::-1], Y[::-1], start_end=True, warm_start=model, max_iterations=1)
    assert again.history[-1].loss == pytest.approx(model.history[-1].loss, rel=1e-6)


@pytest.mark.parametrize("labels", [None, ["I-LOC", "O", "I-PER", "B-PER", "B-LOC"]])
def test_a_warm_start_takes_new_attributes_and_labels(labels):
    some = [index for index, truth in enumerate(Y) if "B-LOC" not in truth]
    early = fastcrf.train([X[i] for i in some], [Y[i] for i in some])
    before = weights_of(early)
    warm, cold = fastcrf.train(X, Y, warm_start=early, labels=labels), fastcrf.train(X, Y)
    assert warm.labels == labels or warm.labels[:3] == early.labels
    assert_same_weights(weights_of(warm), weights_of(cold), 5e-3)
    assert weights_of(early) == before
    assert "word:York" not in early.attributes


def test_a_warm_start_keeps_what_the_new_data_does_not_mention():
    model = fastcrf.train(X, Y)
    tuned = fastcrf.train([[{"word": "x"}]], [["NEW"]], warm_start=model, c2=0, max_iterations=3)
    assert weights_of(model).items() <= weights_of(tuned).items()


def test_partial_labels_teach_nearly_as_well_as_whole_ones(rng):
    X, y = tagged(400)
    partial = [[(label, None, {label, "O"})[rng.integers(3)] for label in row] for row in y]
    test = tagged(200, seed=1)
    assert accuracy(fastcrf.train(X, partial), *test) > accuracy(fastcrf.train(X, y), *test) - 0.03


def test_constraints_are_matched_to_the_labels_however_they_are_given():
    order = sorted({label for row in Y for label in row})
    bio = Constraints.from_scheme(order, "BIO")
    bare = Constraints(bio.transitions, bio.start, bio.end)
    expected = weights_of(fastcrf.train(X, Y, constraints="BIO"))
    for options in [
        {"constraints": bio},
        {"constraints": bio, "labels": order[::-1]},
        {"constraints": bare, "labels": order},
    ]:
        model = fastcrf.train(X, Y, **options)
        assert_same_weights(weights_of(model), expected, 5e-3)
        assert model.predict([[{"word": "York", "before": "New"}]]) != [["I-LOC"]]
    numbered = fastcrf.train(
        X, [[order.index(label) for label in row] for row in Y], constraints=bare
    )
    assert numbered.history[-1].loss == pytest.approx(model.history[-1].loss)


def test_development_scores_are_those_of_the_model():
    X_dev, y_dev = tagged(30, seed=1)
    model = fastcrf.train(X, Y, X_dev=X_dev, y_dev=y_dev)
    tags = [[model.labels.index(label) for label in row] for row in y_dev]
    loss = sum(map(model.chain.nll, model.emissions(X_dev), tags))
    assert model.history[-1].dev_loss == pytest.approx(loss)
    assert model.history[-1].dev_accuracy == accuracy(model, X_dev, y_dev)
    assert weights_of(model) == weights_of(fastcrf.train(X, Y))


def test_an_unseen_development_label_is_an_error_and_an_unknown_one_is_skipped():
    dev = {"X_dev": [[{"word": "the"}] * 3], "y_dev": [["O", None, "NEW"]]}
    assert fastcrf.train(X, Y, **dev).history[-1].dev_accuracy == 0.5


def test_early_stopping_keeps_the_best_iteration(rng):
    noisy = [[token | {"noise": str(rng.integers(200))} for token in row] for row in X]
    dev = dict(zip(["X_dev", "y_dev"], tagged(100, seed=1), strict=True))
    whole = fastcrf.train(noisy, Y, c2=1e-3, **dev).history
    model = fastcrf.train(
        noisy, Y, c2=1e-3, early_stopping=5, early_stopping_metric="accuracy", **dev
    )
    kept = model.history[-1]
    assert kept.iteration + 5 < len(whole)
    assert kept.dev_accuracy == max(step.dev_accuracy for step in whole[: kept.iteration + 5])
    assert accuracy(model, *dev.values()) == kept.dev_accuracy


@pytest.mark.parametrize("metric", [None, "loss"])
def test_early_stopping_watches_entities_where_there_is_a_scheme(rng, metric):
    noisy = [[token | {"noise": str(rng.integers(200))} for token in row] for row in X]
    X_dev, y_dev = tagged(60, seed=1)
    y_dev[0][0], y_dev[1][0], y_dev[2] = None, {"O", "B-LOC"}, ["B-NEW"] * len(y_dev[2])
    options = {"c2": 1e-3, "X_dev": X_dev, "y_dev": y_dev}
    steps = [fastcrf.train(noisy, Y, max_iterations=n, **options) for n in range(1, 13)]
    f1 = [fastcrf.evaluate(y_dev, each.predict(X_dev)).f1 * (metric is None) for each in steps]
    best = max(range(12), key=lambda n: (f1[n], -steps[n].history[-1].dev_loss))
    model = fastcrf.train(
        noisy, Y, max_iterations=12, early_stopping=12, early_stopping_metric=metric, **options
    )
    assert len(model.history) == best + 1 < 12
    assert model.options["early_stopping_metric"] == (metric or "f1")


def test_early_stopping_never_keeps_a_model_with_no_weights():
    """That one calls every token B-X, and so alone finds the entity."""
    X, y = [[["a"], ["b"], ["b"]]], [["B-X", "O", "O"]]
    model = fastcrf.train(X, y, X_dev=[[["b"]]], y_dev=[["B-X"]], early_stopping=3, c2=0.01)
    assert model.history[-1].iteration > 0
    assert model.predict(X) == y


def test_early_stopping_watches_accuracy_where_there_is_none():
    X, y = clusters(9)
    model = fastcrf.train(X, y, X_dev=X, y_dev=y, early_stopping=1)
    assert model.options["early_stopping_metric"] == "accuracy"


def test_verbose_shows_the_loss_on_stderr(capsys):
    model = fastcrf.train(X, Y, verbose=True)
    printed = capsys.readouterr()
    assert f"loss {model.history[-1].loss:.6g}" in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"early_stopping_metric": "auc"}, ValueError, "one of f1, accuracy, loss"),
        ({"c2": -1}, ValueError, "c2 must be finite and at least 0, got -1"),
        ({"c1": np.nan}, ValueError, "c1 must be finite"),
        ({"c2": "1"}, TypeError, "c2 must be a number"),
        ({"max_iterations": 2.5}, TypeError, "max_iterations must be an integer"),
        ({"num_memories": 0}, ValueError, "num_memories must be from 1"),
        ({"linesearch": "Newton"}, ValueError, "one of MoreThuente"),
        ({"algorithm": "adam"}, ValueError, "one of lbfgs"),
        ({"c3": 1}, ValueError, "no option c3"),
        ({"all_possible_states": "no"}, TypeError, "True or False"),
        ({"n_jobs": 0}, ValueError, "n_jobs must be"),
        ({"X_dev": X}, ValueError, "both X_dev and y_dev"),
        ({"early_stopping": 3}, ValueError, "needs X_dev"),
        ({"X_dev": [], "y_dev": []}, ValueError, "no labelled token"),
        ({"X_dev": [[{}]], "y_dev": [[0]]}, ValueError, "only labels that y lacks"),
        ({"warm_start": True}, TypeError, "must be a Model"),
        ({"sample_weight": [1]}, ValueError, "shape (60,)"),
        ({"sample_weight": [-1] * 60}, ValueError, "sample_weight[0] is -1"),
        ({"sample_weight": [0] * 60}, ValueError, "no training data"),
        ({"labels": ["O"]}, ValueError, "is not among those that labels="),
        ({"constraints": Constraints(np.ones((5, 5)))}, ValueError, "list them all in labels="),
        ({"constraints": "BMES"}, ValueError, "not in the BMES scheme"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        fastcrf.train(X, Y, **options)


@pytest.mark.parametrize("label", ["I-PER", {"I-PER", "I-LOC"}])
def test_labels_that_break_the_constraints_are_named(label):
    with pytest.raises(ValueError, match="y, sequence 60, token 1: the constraints forbid"):
        fastcrf.train([*X, [{}] * 2], [*Y, ["O", label]], constraints="BIO")


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.slow
def test_ctrl_c_stops_a_fit_whose_one_pass_would_take_minutes(n_jobs):
    code = f"""
    import os, signal, threading, fastcrf
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    def labels():
        yield from [range(2048)] * 400
        signal.setitimer(signal.ITIMER_REAL, 2)
    killer = threading.Timer(30, os._exit, [1])
    killer.start()
    try:
        fastcrf.train([[[]] * 2048] * 400, labels(), n_jobs={n_jobs})
    except KeyboardInterrupt:
        print("stopped")
    killer.cancel()
    """
    assert output(code) == "stopped"
