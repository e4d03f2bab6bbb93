"""The online algorithms, against CRFsuite and against their rules written out with enumeration."""

import itertools
from collections import Counter, defaultdict

import numpy as np
import pycrfsuite
import pytest

import fastcrf
from tests.crfsuite_case import (
    ALGORITHMS,
    assert_same_weights,
    random_data,
    random_sequence,
    train_file,
    weights_of,
)
from tests.processes import output

ONLINE = ALGORITHMS[1:]
X, Y = random_data(0, 40)
PEER_NAMES = {
    "pa_type": "type",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "min_freq": "feature.minfreq",
}


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ap", {}),
        ("ap", {"all_possible_states": True, "all_possible_transitions": True}),
        ("ap", {"min_freq": 7, "epsilon": 0.4}),
        ("pa", {}),
        ("pa", {"pa_type": 0, "averaging": False}),
        ("pa", {"pa_type": 1, "c": 0.01}),
        ("pa", {"pa_type": 2, "c": 0.01, "error_sensitive": False}),
        ("arow", {}),
        ("arow", {"variance": 0.1, "gamma": 3.0}),
        ("l2sgd", {}),
        ("l2sgd", {"c2": 0.05, "calibration_eta": 0.001, "calibration_candidates": 3}),
        ("l2sgd", {"calibration_rate": 3.0, "calibration_samples": 4, "calibration_max_trials": 6}),
        ("l2sgd", {"period": 2, "delta": 0.02}),
    ],
)
def test_weights_and_losses_are_crfsuites(algorithm, options, rng, tmp_path, each_isa):
    """On copies of one sequence, where the order of visits cannot matter."""
    tokens, labels = random_sequence(rng, 40)
    X, y, options = [tokens] * 6, [labels] * 6, {"max_iterations": 8, **options}
    params = {PEER_NAMES.get(k, k.replace("calibration_", "calibration.")): v
              for k, v in options.items()}  # fmt: skip
    log = train_file(pycrfsuite, tmp_path / "peer", X, y, algorithm, params).logparser
    model = fastcrf.train(X, y, algorithm=algorithm, **options)
    assert_same_weights(weights_of(model), weights_of(fastcrf.load(tmp_path / "peer")))
    losses = [[step["loss"] for step in each.iterations] for each in (model._log, log)]
    np.testing.assert_allclose(*losses, atol=1e-6)


def features_of(rows, path):
    counts = Counter(("->", *move) for move in itertools.pairwise(path))
    counts.update([("start", path[0]), ("end", path[-1])])
    for row, tag in zip(rows, path, strict=True):
        counts.update({(str(column), tag): value for column, value in enumerate(row)})
    return counts


def by_the_rules(algorithm, X, y, sample_weight, allowed, passes):
    """Three tags, dense columns, start and end weights, and a constraint. Seeded with 5."""
    rng, w, sums, seen = np.random.default_rng(5), Counter(), Counter(), 0
    variance = defaultdict(lambda: 1.0)
    if algorithm == "l2sgd":
        rng.permutation(len(X))  # the calibration's sample
    for i in np.concatenate([rng.permutation(len(X)) for _ in range(passes)]):
        paths = [p[::-1] for p in itertools.product(range(3), repeat=len(X[i]))]  # in tie order
        paths = [p for p in paths if all(allowed[move] for move in itertools.pairwise(p))]
        features = [features_of(X[i], path) for path in paths]
        true = np.array([all(b in (a, None) for a, b in zip(p, y[i], strict=True)) for p in paths])
        rate = 1 / (1 / 0.1 + 2 / len(X) * seen)
        seen += 1
        if algorithm == "l2sgd":
            w = Counter({key: value * (1 - rate * 2 / len(X)) for key, value in w.items()})
        scores = np.array([sum(w[key] * value for key, value in f.items()) for f in features])
        if algorithm == "l2sgd":
            mass = np.exp(scores)
            pulls = mass * true / (mass @ true) - mass / mass.sum()
            for pull, f in zip(pulls * rate * sample_weight[i], features, strict=True):
                w.update({key: pull * value for key, value in f.items()})
            continue
        best, gold = scores.argmax(), true.argmax()
        if best == gold:
            continue
        errors = np.not_equal(paths[best], paths[gold]).sum()
        delta = features[gold].copy()
        delta.subtract(features[best])
        margin, square = (
            scores[best] - scores[gold],
            sum(variance[k] * delta[k] ** 2 for k in delta),
        )
        step = {
            "ap": sample_weight[i],
            "pa": min(1, (margin + errors**0.5) / square),
            "arow": (margin + errors) / (1 + square),
        }[algorithm]
        for key, value in delta.items():
            w[key] += step * variance[key] * value
            if algorithm == "arow":
                variance[key] = 1 / (1 / variance[key] + value**2)
            else:
                sums[key] += seen * step * value
    return {key: value - sums[key] / (seen + 1) for key, value in w.items()}


@pytest.mark.parametrize("algorithm", ONLINE)
def test_what_crfsuite_lacks_follows_the_same_rules(algorithm, rng, each_isa):
    y = [[0, 1, 2], [2], [1, 1, 0, 0], [2, 0], [0, 1], [1, 2, 2]]
    X, sample_weight = [rng.normal(size=(len(tags), 2)) for tags in y], np.ones(len(y))
    allowed, options = np.ones((3, 3), bool), {}
    allowed[0, 2] = False
    if algorithm in ("ap", "l2sgd"):
        sample_weight = rng.uniform(0.5, 2, len(y))
    if algorithm == "l2sgd":
        y[2][1], options = None, {"calibration_max_trials": 1}
    model = fastcrf.train(
        [[], *X], [[], *y], algorithm=algorithm, sample_weight=[1, *sample_weight], start_end=True,
        constraints=fastcrf.Constraints(allowed, [True] * 3, [True] * 3), max_iterations=3,
        all_possible_transitions=True, random_state=5, **options,
    )  # fmt: skip
    edges = {(e, tag): getattr(model.chain, e)[tag] for e in ("start", "end") for tag in range(3)}
    expected = by_the_rules(algorithm, X, y, sample_weight, allowed, len(model.history))
    assert_same_weights(weights_of(model) | edges, expected)


@pytest.mark.parametrize("algorithm", ONLINE)
def test_a_seed_repeats_exactly_on_any_number_of_threads(algorithm):
    def fit(**options):
        return weights_of(fastcrf.train(X, Y, algorithm=algorithm, max_iterations=4, **options))

    assert fit(random_state=1, n_jobs=1) == fit(random_state=1, n_jobs=3) != fit(random_state=2)
    assert fit() == fit(random_state=0)


def test_l2sgd_nears_the_optimum_of_lbfgs():
    online, batch = fastcrf.train(X, Y, algorithm="l2sgd", period=0), fastcrf.train(X, Y)
    assert_same_weights(weights_of(online), weights_of(batch), 0.01)


def test_l2sgd_keeps_the_pass_of_lowest_loss():
    options = {"algorithm": "l2sgd", "period": 0, "c2": 0.01}
    model = fastcrf.train(X, Y, max_iterations=57, **options)
    losses = [step["loss"] for step in model._log.iterations]
    assert len(model.history) == np.argmin(losses) + 1 < len(losses)
    shorter = fastcrf.train(X, Y, max_iterations=len(model.history), **options)
    assert weights_of(model) == weights_of(shorter)


@pytest.mark.parametrize("rate", [0.5, 2.0])
def test_l2sgd_survives_a_step_that_shrinks_the_weights_to_nothing_or_past_it(rate):
    model = fastcrf.train(
        [[["a"]]], [["x"]], labels=["x", "y"], algorithm="l2sgd", max_iterations=1,
        calibration_eta=rate, calibration_max_trials=1,
    )  # fmt: skip
    assert model.state_features == {("a", "x"): pytest.approx(rate / 2)}


@pytest.mark.parametrize(("algorithm", "factor"), [("ap", 1), ("arow", 1), ("l2sgd", 0.8)])
def test_a_warm_start_keeps_or_shrinks_weights_that_the_new_data_lacks(algorithm, factor):
    old = fastcrf.train([[["a"], ["b"]]], [["x", "y"]])
    options = {"calibration_max_trials": 1} if algorithm == "l2sgd" else {}
    new = fastcrf.train(
        [[["c"]]], [["y"]], algorithm=algorithm, warm_start=old, max_iterations=1, **options
    )
    assert new.state_features["a", "x"] == pytest.approx(factor * old.state_features["a", "x"])
    assert new.state_features["c", "y"] > 0


@pytest.mark.parametrize("algorithm", ONLINE)
def test_tokens_without_features_do_no_harm(algorithm):
    model = fastcrf.train([[[]], [[]]], [["x"], ["y"]], algorithm=algorithm, max_iterations=2)
    assert model.predict([[["a"]]]) == [["x"]]


@pytest.mark.parametrize("algorithm", ONLINE)
def test_early_stopping_keeps_the_most_accurate_pass(algorithm):
    X_dev, y_dev = random_data(1, 20)
    model = fastcrf.train(X, Y, algorithm=algorithm, X_dev=X_dev, y_dev=y_dev, early_stopping=3)
    accuracies = [step["item_accuracy_float"] for step in model._log.iterations]
    assert len(accuracies) == len(model.history) + 3
    assert np.mean(np.concatenate(model.predict(X_dev)) == np.concatenate(y_dev)) == max(accuracies)


@pytest.mark.parametrize("algorithm", ONLINE)
def test_a_forbidden_label_is_named(algorithm):
    X, y = [[["a"]], [["a"], ["b"], ["c"]]], [["B-x"], ["B-x", "O", "I-x"]]
    with pytest.raises(ValueError, match="y, sequence 1, token 2: the constraints forbid"):
        fastcrf.train(X, y, algorithm=algorithm, constraints="BIO")


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("ap", {"c2": 1}, "ap has no option c2"),
        ("l2sgd", {"c1": 0.1}, "l2sgd has no option c1"),
        ("lbfgs", {"gamma": 1}, "lbfgs has no option gamma"),
        ("ap", {"max_iterations": 0}, "max_iterations must be at least 1"),
        ("ap", {"random_state": -1}, "random_state must be at least 0"),
        ("pa", {"pa_type": 3}, "pa_type must be from 0 to 2"),
        ("pa", {"c": 0}, "c must be finite and above 0"),
        ("arow", {"gamma": 0}, "gamma must be finite and above 0"),
        ("l2sgd", {"calibration_rate": 1}, "calibration_rate must be finite and above 1"),
        ("pa", {"sample_weight": [2] * 40}, "sample_weight must be 0 or 1"),
        ("arow", {"sample_weight": [0.5] * 40}, "sample_weight must be 0 or 1"),
        ("l2sgd", {"c2": 0, "calibration_eta": 1e300, "calibration_max_trials": 1}, "overflowed"),
    ],
)
def test_what_an_algorithm_cannot_honour_is_refused(algorithm, options, message):
    with pytest.raises(ValueError, match=message):
        fastcrf.train(X, Y, algorithm=algorithm, **options)


@pytest.mark.parametrize("algorithm", ["ap", "pa", "arow"])
def test_learning_from_mistakes_needs_whole_labels(algorithm):
    with pytest.raises(ValueError, match=f"sequence 1, token 0: {algorithm} needs every label"):
        fastcrf.train([[["a"]], [["b"]]], [["x"], [None]], algorithm=algorithm)


@pytest.mark.parametrize("algorithm", ["ap", "l2sgd"])
def test_ctrl_c_stops_a_fit(algorithm):
    """In a fresh process: Python drops an interrupt that lands in a callback of the garbage
    collector, and other tests leave such callbacks of PyTorch and JAX in this one."""
    options = {"period": 0} if algorithm == "l2sgd" else {}
    code = f"""
    import _thread, faulthandler, threading, fastcrf
    from tests.crfsuite_case import random_data
    X, y = random_data(0, 40)
    def labels():
        yield from y
        threading.Timer(0.1, _thread.interrupt_main).start()
    faulthandler.dump_traceback_later(60, exit=True)
    try:
        fastcrf.train(X, labels(), algorithm={algorithm!r}, max_iterations=10**9, **{options})
    except KeyboardInterrupt:
        print("stopped")
    """
    assert output(code) == "stopped"
