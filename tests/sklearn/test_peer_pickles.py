"""Pickles that the real sklearn-crfsuite made, opened where fastcrf stands in for it."""

import pickle

import joblib
import pycrfsuite
import pytest
import sklearn_crfsuite
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn_crfsuite import metrics, scorers

from fastcrf import crfsuite
from tests.processes import output
from tests.samples import assert_same_weights, tagged

X, Y = tagged(20)
STAND_INS = {"pycrfsuite": "fastcrf.crfsuite", "sklearn_crfsuite": "fastcrf.sklearn"}


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    """The folder that has their pickles, and the estimators."""
    folder, CRF = tmp_path_factory.mktemp("pickles"), sklearn_crfsuite.CRF
    search = GridSearchCV(CRF(), {"c2": [0.1, 1]}, cv=2, scoring=scorers.flat_accuracy)
    peers = {
        "plain": CRF(c1=0.1, max_iterations=20).fit(X, Y),
        "held out": CRF("ap", max_iterations=3).fit(X, Y, X[:5], Y[:5]),
        "own file": CRF(model_filename=str(folder / "model.crfsuite")).fit(X, Y),
        "own trainer": CRF(trainer_cls=pycrfsuite.Trainer).fit(X, Y),
        "best": search.fit(X, Y).best_estimator_,
    }
    others = search, CRF(c2=3), peers["plain"].tagger_.info()
    joblib.dump((peers, *others), folder / "joblib")
    (folder / "pickle").write_bytes(pickle.dumps((peers, *others), protocol=2))
    return folder, peers


@pytest.mark.parametrize(
    ("replaced", "loader"),
    [
        (["pycrfsuite"], "pickle"),
        (["sklearn_crfsuite"], "pickle"),
        (["pycrfsuite", "sklearn_crfsuite"], "joblib"),
    ],
)
def test_they_open_and_predict_the_same(peers, replaced, loader):
    folder, estimators = peers
    code = f"""
    import importlib, joblib, pickle, sys
    import fastcrf.sklearn
    from tests.samples import tagged

    for name in {replaced}:
        sys.modules[name] = importlib.import_module({STAND_INS}[name])
    with open({str(folder / loader)!r}, "rb") as file:
        peers, search, unfitted, info = {loader}.load(file)
    X, y = tagged(20)
    assert search.predict(X).tolist() == peers["best"].predict(X).tolist()
    assert (unfitted.c2, unfitted.classes_) == (3, None)
    assert list(info.labels) == peers["plain"].classes_
    if "sklearn_crfsuite" in {replaced}:
        assert {{type(crf) for crf in peers.values()}} == {{fastcrf.sklearn.CRF}}
        assert b"crfsuite." not in pickle.dumps(peers["plain"])  # it needs no stand-in any more
    print({{
        name: (crf.predict(X).tolist(), crf.training_log_.last_iteration["loss"], crf.c1,
               crf.state_features_)
        for name, crf in peers.items()
    }})
    """
    found = eval(output(code))
    for name, peer in estimators.items():
        *facts, weights = found[name]
        assert facts == [
            peer.predict(X).tolist(),
            peer.training_log_.last_iteration["loss"],
            peer.c1,
        ]
        assert_same_weights(weights, peer.state_features_, 1e-6)


def test_a_search_that_is_pickled_again_needs_no_stand_in(tmp_path):
    scoring = make_scorer(metrics.flat_f1_score, average="macro")
    search = GridSearchCV(sklearn_crfsuite.CRF(), {"c2": [1]}, cv=2, scoring=scoring).fit(X, Y)
    search.best_estimator_._private = "of a subclass"
    (path := tmp_path / "search").write_bytes(pickle.dumps(search))
    output(f"""
    import pathlib, pickle, sys
    import fastcrf.crfsuite, fastcrf.sklearn
    sys.modules["pycrfsuite"] = fastcrf.crfsuite
    sys.modules["sklearn_crfsuite"] = fastcrf.sklearn
    sys.modules["sklearn_crfsuite.metrics"] = fastcrf.sklearn.metrics
    path = pathlib.Path({str(path)!r})
    path.write_bytes(pickle.dumps(pickle.loads(path.read_bytes())))
    """)
    assert b"sklearn_crfsuite" not in path.read_bytes()
    again = pickle.loads(path.read_bytes())
    assert (again.score(X, Y), again.best_estimator_._private) == (
        search.score(X, Y),
        "of a subclass",
    )


def test_a_pickled_log_leaves_the_training_data_behind():
    trainer = crfsuite.Trainer(verbose=False)
    trainer.append([["a secret"]], ["x"])
    trainer.train("")
    assert b"a secret" not in pickle.dumps(trainer.logparser)
