"""Training and prediction take their short cuts, which change no result that could show it."""

import numpy as np
import pytest

import fastcrf
from fastcrf.crfsuite import Tagger
from fastcrf.model.predictor import Predictor
from fastcrf.training.objective.shard import Shard
from tests.fast_paths import kernel_use
from tests.samples import tagged

X, Y = tagged(50)


@pytest.mark.parametrize("options", [{}, {"c1": 0.1}, {"constraints": "BIO"}])
def test_early_iterations_stay_in_float32(each_isa, options):
    assert set(kernel_use(fastcrf.train, X, Y, max_iterations=4, **options)) == {"float32"}


def test_a_tight_tolerance_ends_in_float64():
    model = fastcrf.train(X, Y, epsilon=1e-9, delta=0)
    gains = -np.diff([step.loss for step in model.history]) / model.history[-1].loss
    assert 0 < gains[-1] < 1e-12


@pytest.mark.parametrize("algorithm", ["ap", "pa", "arow"])
def test_online_training_and_prediction_need_no_careful_kernel(algorithm):
    def fit_and_predict():
        fastcrf.train(X, Y, algorithm=algorithm, max_iterations=3).predict_spans(X)

    assert set(kernel_use(fit_and_predict)) == {"float64"}


def test_frequent_attributes_get_a_row_and_rare_ones_their_pairs(monkeypatch):
    shards, compile_shard = [], Shard.__init__
    monkeypatch.setattr(
        Shard, "__init__", lambda *a, **k: shards.append(a[0]) or compile_shard(*a, **k)
    )
    tokens = [["bias", f"word{t}"] for t in range(100)]
    fastcrf.train([tokens], [np.arange(100) % 4], max_iterations=1)
    (shard,) = shards
    assert (shard.attributes.row_bounds[-1], shard.attributes.pair_bounds[-1]) == (100, 100)


def test_short_sequences_bypass_the_batches(monkeypatch, tmp_path):
    model = fastcrf.train(X, Y)
    model.save(tmp_path / "model")
    expected = model.predict(iter(X))
    monkeypatch.delattr(Predictor, "batches")
    assert model.predict(X) == [model.predict([tokens])[0] for tokens in X] == expected
    with Tagger().open(tmp_path / "model") as tagger:
        assert list(map(tagger.tag, X)) == expected


def test_a_model_that_has_vectors_takes_the_short_cut_without_them(monkeypatch):
    model = fastcrf.train([[{"word": "a", "v": [1.0, 2.0]}, {"word": "b"}]], [["x", "y"]])
    monkeypatch.delattr(Predictor, "batches")
    assert model.predict([[{"word": "b"}]]) == [["y"]]
