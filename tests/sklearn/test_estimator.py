import inspect
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn_crfsuite
from sklearn.base import clone
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted
from sklearn_crfsuite import metrics as peer_metrics

import fastcrf
from fastcrf.sklearn import CRF, PerToken, metrics, scorers
from tests.samples import accuracy, assert_same_weights, clusters, sentences, tagged, weights_of

X, Y = tagged(60)
FITTED = [
    "classes_",
    "size_",
    "num_attributes_",
    "attributes_",
    "state_features_",
    "transition_features_",
]


def test_the_constructor_starts_with_sklearn_crfsuites_parameters():
    peers = list(inspect.signature(sklearn_crfsuite.CRF).parameters.values())
    ours = list(inspect.signature(CRF).parameters.values())
    assert [(p.name, p.default) for p in ours[: len(peers)]] == [(p.name, p.default) for p in peers]
    assert {p.kind for p in ours[len(peers) :]} == {inspect.Parameter.KEYWORD_ONLY}


def test_methods_and_attributes_are_sklearn_crfsuites():
    options = {"algorithm": "lbfgs", "c2": 0.5, "epsilon": 1e-9, "delta": 0.0}
    peer, crf = sklearn_crfsuite.CRF(**options).fit(X, Y), CRF(**options).fit(X, Y)
    assert crf.classes_ == peer.classes_
    assert crf.attributes_ == peer.attributes_
    assert crf.num_attributes_ == peer.num_attributes_
    assert_same_weights(crf.state_features_, peer.state_features_)
    assert_same_weights(crf.transition_features_, peer.transition_features_)
    assert crf.predict(X).tolist() == peer.predict(X).tolist()
    assert crf.predict_single(X[0]) == peer.predict_single(X[0])
    assert crf.score(X, Y) == pytest.approx(peer.score(X, Y))
    ours = [*crf.predict_marginals(X)[1], *crf.predict_marginals_single(X[0])]
    theirs = [*peer.predict_marginals(X)[1], *peer.predict_marginals_single(X[0])]
    for pair in zip(ours, theirs, strict=True):
        assert_same_weights(*pair)


def test_results_are_one_dimensional_even_when_lengths_are_equal():
    crf, same = CRF().fit(X, Y), [X[0], X[0]]
    for result in [crf.predict(same), crf.predict_marginals(same), crf.predict_proba(same),
                   crf.predict_spans(same), crf.predict_nbest(same, 2)]:  # fmt: skip
        assert (result.shape, result.dtype) == ((2,), object)
    assert type(crf.predict(same)[0]) is list
    assert crf.predict_proba(same)[0].shape == (len(X[0]), 5)


def test_an_unfitted_estimator_says_so():
    assert [getattr(CRF(), name) for name in FITTED] == [None] * len(FITTED)
    for use in (check_is_fitted, lambda crf: crf.predict(X)):
        with pytest.raises(NotFittedError):
            use(CRF())


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_fit_leaves_the_model_as_it_was(warm_start):
    crf = CRF(warm_start=warm_start).fit(X, Y)
    before = weights_of(crf.model_), crf.model_.attributes, crf.model_.labels
    with pytest.raises(ValueError, match="sequence 1, token 0"):
        crf.fit([[{"new": 1}], [{"a": np.nan}]], [["NEW"], ["O"]])
    assert (weights_of(crf.model_), crf.model_.attributes, crf.model_.labels) == before


def test_refitting_starts_afresh_unless_warm():
    for warm_start, expected in [(False, 1), (True, 6)]:
        crf = CRF(warm_start=warm_start).fit(X, Y)
        assert len(crf.classes_) == 5
        assert len(crf.fit([[["a"]]], [["NEW"]]).classes_) == expected


def test_a_warm_start_does_not_come_from_another_folds_file(tmp_path):
    crf = CRF(warm_start=True, model_filename=tmp_path / "model").fit(X, Y)
    assert clone(crf).fit([[["a"]]], [["NEW"]]).classes_ == ["NEW"]


def test_clone_and_pickle():
    bio = fastcrf.Constraints.from_scheme(["O", "I-PER", "I-LOC", "B-LOC", "B-PER"], "BIO")
    crf = CRF(c1=0.1, constraints=bio).fit(X, Y)
    assert clone(crf).classes_ is None
    assert clone(crf).fit(X, Y).state_features_ == crf.state_features_
    copy = pickle.loads(pickle.dumps(crf))
    assert copy.get_params() == crf.get_params()
    assert [getattr(copy, name) for name in FITTED] == [getattr(crf, name) for name in FITTED]


@pytest.mark.slow
def test_grid_search_in_two_processes():
    search = GridSearchCV(CRF(), {"c2": [1e4, 0.1]}, cv=3, n_jobs=2, scoring=scorers.entity_f1)
    assert search.fit(X, Y).best_params_ == {"c2": 0.1}
    assert search.predict(X).tolist() == CRF(c2=0.1).fit(X, Y).predict(X).tolist()


def test_cross_val_predict():
    predicted = cross_val_predict(CRF(), X, Y, cv=3)
    assert predicted[:20].tolist() == CRF().fit(X[20:], Y[20:]).predict(X[:20]).tolist()


def test_a_pipeline_with_a_dict_vectorizer_learns_like_the_dicts():
    X_plain = [[{"word": token["word"], "size": token["size"]} for token in row] for row in X]
    pipeline = make_pipeline(PerToken(DictVectorizer()), CRF()).fit(X_plain, Y)
    expected = CRF().fit(X_plain, Y)
    assert pipeline[-1].model_.history[-1].loss == pytest.approx(expected.model_.history[-1].loss)
    assert pipeline.predict([[], *X_plain]).tolist() == [[], *expected.predict(X_plain)]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_pipeline_with_a_scaler_undoes_a_change_of_units(form):
    X, y = clusters(50)
    pipelines = [make_pipeline(PerToken(StandardScaler()), CRF()) for _ in range(2)]
    plain, moved = pipelines[0].fit(X, y), pipelines[1].fit([form(1e3 * x + 7) for x in X], y)
    assert_same_weights(moved[-1].state_features_, plain[-1].state_features_, 1e-3)
    assert accuracy(plain, X, y) > 0.85


def test_metadata_routing_carries_weights_and_development_data():
    weights = np.arange(60) % 4
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(CRF(), X, Y, params={"sample_weight": weights})
        crf = CRF().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        folds = cross_validate(
            crf, X, Y, cv=KFold(2), params={"sample_weight": weights}, return_estimator=True
        )
        expected = CRF().fit(X[30:], Y[30:], sample_weight=weights[30:])
        assert folds["estimator"][0].state_features_ == expected.state_features_

        steps = [
            ("rows", PerToken(DictVectorizer())),
            ("crf", CRF().set_fit_request(X_dev=True, y_dev=True)),
        ]
        pipeline = Pipeline(steps, transform_input=["X_dev"]).fit(X, Y, X_dev=X[:9], y_dev=Y[:9])
        assert pipeline[-1].model_.history[-1].dev_accuracy == pytest.approx(
            pipeline.score(X[:9], Y[:9])
        )


def test_score_weighs_sequences_and_takes_partial_labels():
    crf, X = CRF().fit([[["a"], ["b"]]], [["x", "y"]]), [[["a"], ["b"]], [["a"]]]
    assert crf.score(X, [[{"x", "y"}, None], ["y"]]) == 0.5
    assert crf.score(X, [["x", "y"], ["y"]], sample_weight=[1, 6]) == 0.25


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("flat_accuracy_score", {}),
        ("flat_precision_score", {"average": "macro"}),
        ("flat_recall_score", {"average": "weighted", "labels": ["O", "B-PER"]}),
        ("flat_f1_score", {"average": "macro"}),
        ("flat_fbeta_score", {"beta": 2, "average": "macro"}),
        ("flat_classification_report", {"labels": ["O", "B-LOC"], "digits": 3}),
        ("sequence_accuracy_score", {}),
    ],
)
def test_metrics_are_sklearn_crfsuites(name, options):
    predicted = CRF(c2=3).fit(X, Y).predict(X)
    expected = getattr(peer_metrics, name)(Y, predicted.tolist(), **options)
    assert getattr(metrics, name)(Y, predicted, **options) == expected


def test_scorers_score_the_predictions():
    crf, X = CRF().fit([[["a"], ["b"]]], [["B-x", "O"]]), [[["a"], ["b"]]] * 2
    truth = [["B-x", "O"], ["B-x", "B-x"]]
    assert scorers.flat_accuracy(crf, X, truth) == 0.75
    assert scorers.sequence_accuracy(crf, X, truth) == 0.5
    assert scorers.entity_f1(crf, X, truth) == 0.8


def test_strings_of_labels_and_options_as_text_are_read_as_sklearn_crfsuite_reads_them():
    X, y = [[["a"], ["b"], ["c"]], [["c"], ["b"]]], ["BES", "BE"]
    options = {"c1": "0.1", "c2": "1e-1", "max_iterations": "200", "all_possible_transitions": "1"}
    peer, crf = (make(**options).fit(X, y, X, y) for make in (sklearn_crfsuite.CRF, CRF))
    assert_same_weights(
        weights_of(crf.model_), peer.state_features_ | peer.transition_features_, 1e-2
    )
    assert (crf.c1, crf.score(X, y)) == ("0.1", peer.score(X, y))
    with pytest.raises(ValueError, match="c1 must be a number, got 'some'"):
        CRF(c1="some").fit(X, y)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_each_fit_a_seed_that_repeats_it(make):
    crf = CRF("ap", max_iterations=2, random_state=make(0))
    twin, first = clone(crf), crf.fit(X, Y).model_
    assert (
        weights_of(twin.fit(X, Y).model_) == weights_of(first) != weights_of(crf.fit(X, Y).model_)
    )
    crf.set_params(random_state=first.options["random_state"])
    assert weights_of(crf.fit(X, Y).model_) == weights_of(first)


def test_a_warning_points_at_the_callers_line_through_a_pipeline():
    X, y = [[{"a": 1e6}]] * 101, [["x"]] * 51 + [["y"]] * 50
    crf = CRF(algorithm="l2sgd")
    for estimator in [crf, make_pipeline(PerToken(DictVectorizer()), crf)]:
        with pytest.warns(fastcrf.ConvergenceWarning) as caught:
            estimator.fit(X, y)
        assert caught[0].filename == __file__


def test_a_fit_outlives_a_failure_to_save_it(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    crf = CRF(model_filename=tmp_path / "model")
    with pytest.raises(OSError, match="No space"):
        crf.fit(X, Y)
    assert crf.state_features_ == CRF().fit(X, Y).state_features_


@pytest.mark.parametrize("weights", [[[1, 1], [1]], [[1, 1], [1, 1]], [1, 1, 1]])
def test_weights_for_tokens_are_told_that_they_go_by_sequence(weights):
    X, y = [[["a"], ["b"]], [["a"]]], [["x", "y"], ["x"]]
    for method in [CRF().fit, CRF().fit(X, y).score]:
        with pytest.raises(ValueError, match="for each sequence, and not for each token") as error:
            method(X, y, sample_weight=weights)
        assert "lengths=" not in str(error.value)


def test_one_object_goes_from_words_to_spans():
    words, y = sentences(40)
    knowledge = {"lexicons": {"city": ["New York", "Paris"]}, "vectors": {"ada": [1.0, 0.0]}}
    crf = CRF(templates="words", tokenizer="spaces", max_iterations=20, **knowledge)
    search = GridSearchCV(crf, {"c2": [0.1]}, cv=2).fit(words, y)
    crf = pickle.loads(pickle.dumps(search.best_estimator_))
    assert crf.predict_spans([["in", "New", "York"]])[0][0][:3] == (1, 3, "LOC")
    assert crf.model_.extract(["in New York"])[0][0].text == "New York"
    assert {"U@city[0]:B", "Uvector:0"} <= set(crf.attributes_)
    assert crf.predict([["in", "the"]], known=[["B-PER", None]])[0][0] == "B-PER"


def test_class_weight_points_to_the_bias():
    for attempt in [CRF, CRF().set_params, partial(CRF().fit, [], [])]:
        with pytest.raises((TypeError, ValueError), match="with_bias"):
            attempt(class_weight="balanced")


class Featuriser(CRF):
    def __init__(self, vectors=None, class_weight=None):
        self.vectors, self.class_weight = vectors, class_weight
        super().__init__(c2=0.01)

    def tokenizer(self, text):
        return [{"number": self.vectors[word]} for word in text.split()]


class Forwarder(CRF):
    def __init__(self, templates=None):
        super().__init__(templates=templates)


class WithAMethod(CRF):
    def tokenizer(self, text):
        return [[word] for word in text.split()]


class WithKeywords(CRF):
    def __init__(self, **keywords):
        super().__init__(**keywords)

    def get_params(self, deep=True):
        return {name: getattr(self, name) for name in CRF().get_params()}


def test_a_subclass_keeps_the_names_that_it_does_not_pass_on():
    own = clone(Featuriser({"a": 1.0, "b": -1.0})).set_params(class_weight="balanced")
    own = pickle.loads(pickle.dumps(own))
    X, y = [own.tokenizer("a b")], [["A", "B"]]
    assert own.fit(X, y).predict(X).tolist() == y
    own = pickle.loads(pickle.dumps(clone(WithAMethod(c2=0.01))))
    X = [own.tokenizer("a b")]
    assert own.fit(X, y).predict(X).tolist() == y
    assert clone(WithKeywords(c2=0.01)).fit(X, y).predict(X).tolist() == y
    forwarder = pickle.loads(pickle.dumps(Forwarder().set_params(templates="words")))
    assert forwarder.fit([["a", "b"]], y).model_.templates is not None


def test_a_score_needs_a_labelled_token_that_has_weight():
    crf = CRF().fit([[["a"]]], [["A"]])
    with pytest.raises(ValueError, match="no labelled token"):
        crf.score([[["a"]], [["a"]]], [[None], ["A"]], sample_weight=[1, 0])


def test_the_log_counts_no_unlabelled_sequence_as_right():
    crf = CRF().fit([[["a"], ["b"]]], [["A", "B"]], [[["a"]], [["b"]]], [["B"], [None]])
    assert crf.training_log_.last_iteration["instance_accuracy"] == 0
