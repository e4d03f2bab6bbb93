"""The Keras layer and model, on the back end that KERAS_BACKEND names."""

import importlib
import pickle
import re
import sys
import warnings

import keras
import numpy as np
import pytest
from keras import layers, ops

import fastcrf
from fastcrf.keras import CRF, CRFModel, _portable
from tests.framework_case import BIO, Case
from tests.pages import run_page
from tests.processes import ROOT, output
from tests.test_public_api import assert_pinned

BACKEND = keras.backend.backend()
CASE = Case(BIO)
TOKENS = np.where(CASE.mask, np.arange(1, 21).reshape(5, 4), 0)  # each with its own emissions

# Keras's own calls to NumPy and the back ends give these.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def model_of_the_case(**options):
    lookup = layers.Embedding(21, 3, mask_zero=True, **options)
    model = CRFModel(
        keras.Sequential([keras.Input((None,), dtype="int32"), lookup]), constraints=BIO
    )
    lookup.set_weights([np.vstack([np.ones(3), CASE.emissions.reshape(20, 3)])])
    model.crf.set_weights(CASE.scores[1:])
    return model


def test_a_step_of_fit_follows_the_enumerated_gradient_with_masks_and_weights():
    model, weights = model_of_the_case(), abs(CASE.weights)
    model.compile(keras.optimizers.SGD(1.0))
    history = model.fit(TOKENS, CASE.tags, sample_weight=weights, shuffle=False, verbose=0).history
    losses, gradients = CASE.loss(weights=weights / 5)
    assert history["loss"] == pytest.approx([losses @ weights / 5], rel=1e-5)
    found = [model.network.get_weights()[0][1:].reshape(5, 4, 3), *model.crf.get_weights()]
    for after, before, gradient in zip(found, CASE.scores, gradients, strict=True):
        np.testing.assert_allclose(after, before - gradient, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype int64")  # by IoU, on JAX
def test_evaluate_scores_the_decoded_tags_of_labelled_tokens_and_adds_regularisers():
    model = model_of_the_case(embeddings_regularizer=keras.regularizers.L1(0.5))
    model.compile(
        keras.optimizers.SGD(0.0),
        metrics=["accuracy"],
        weighted_metrics=["acc", keras.metrics.IoU(3, [0], "iou", "float32", sparse_y_pred=False)],
    )
    y, weights = CASE.tags.copy(), abs(CASE.weights)
    y[0, 3] = fastcrf.IGNORE
    losses = CASE.chain.nll(CASE.emissions, y, mask=CASE.mask)
    counts = CASE.mask & (y >= 0)
    is_right = (CASE.best()[0] == y)[counts]
    expected = {
        "loss": losses @ weights / 5 + 0.5 * (3 + abs(CASE.emissions).sum()),
        "accuracy": is_right.mean(),
        "acc": np.average(is_right, weights=weights.repeat(4)[counts.ravel()]),
    }
    true, guess, each = (
        y[counts] == 0,
        CASE.best()[0][counts] == 0,
        weights.repeat(4)[counts.ravel()],
    )
    expected["iou"] = each[true & guess].sum() / each[true | guess].sum()
    assert 0 < expected["accuracy"] < 1
    found = model.evaluate(
        TOKENS, y.astype("f")[:, :, None], sample_weight=weights, verbose=0, return_dict=True
    )
    assert found == pytest.approx(expected, rel=1e-5)


def test_tags_are_the_enumerated_ones_by_any_route_and_after_saving(tmp_path):
    model = model_of_the_case()
    model.compile(keras.optimizers.Adam(0.0))
    model.train_on_batch(TOKENS, CASE.tags)
    tagger = keras.Sequential([model.network, model.crf])
    found = [model.predict(TOKENS, verbose=0), model(TOKENS), tagger.predict(TOKENS, verbose=0)]
    found.append(model.crf(CASE.emissions.astype("f"), mask=CASE.mask.astype(int)))
    for each in [tagger, model]:
        each.save(tmp_path / "saved.keras")
        again = keras.saving.load_model(tmp_path / "saved.keras")
        found.append(again.predict(TOKENS, verbose=0))
    for tags in found:
        np.testing.assert_array_equal(ops.convert_to_numpy(tags), CASE.best()[0])
    assert (again.crf.constraints, int(again.optimizer.iterations.numpy())) == (BIO, 1)
    assert again.evaluate(TOKENS, CASE.tags, verbose=0) == pytest.approx(CASE.loss()[0].mean())


def test_a_model_that_a_release_saved_opens():
    model = keras.saving.load_model(ROOT / "tests/keras/released.keras")
    np.testing.assert_array_equal(ops.convert_to_numpy(model(TOKENS)), CASE.best()[0])


def test_padding_changes_nothing_behind_recurrent_layers_and_named_inputs():
    inputs = {"words": keras.Input((None,), dtype="int32", name="words")}
    embedded = layers.Embedding(21, 2, mask_zero=True)(inputs["words"])
    with warnings.catch_warnings(action="ignore"):  # Keras 3.16's, that it drops the mask
        states = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))(embedded)
        model = CRFModel(keras.Model(inputs, layers.TimeDistributed(layers.Dense(3))(states)))
        model.compile(None, run_eagerly=True)
        loss = model.evaluate({"words": np.array([[4, 5]])}, np.array([[1, 2]]), verbose=0)
        again = pickle.loads(pickle.dumps(model))
    padded = {"words": np.array([[4, 5, 0]])}
    assert again.evaluate(padded, np.array([[1, 2, 0]]), verbose=0) == pytest.approx(loss)
    assert again.predict(padded, verbose=0)[0, 2] == fastcrf.IGNORE


@pytest.mark.parametrize("joined", [lambda a, b: layers.Concatenate()([a, b]), ops.add])
def test_a_network_that_loses_its_mask_is_told_to_return_it(joined):
    words, features = keras.Input((None,), dtype="int32"), keras.Input((None, 2))
    emissions = layers.Dense(3)(joined(layers.Embedding(21, 2, mask_zero=True)(words), features))
    X = [TOKENS, np.ones((5, 4, 2), "f")]
    with pytest.warns(UserWarning, match="loses its mask"):
        CRFModel(keras.Model([words, features], emissions))(X, training=True)
    model = CRFModel(keras.Model([words, features], [emissions, ops.not_equal(words, 0)]))
    assert np.array_equal(model.predict(X, verbose=0) >= 0, CASE.mask)


@pytest.mark.filterwarnings("ignore:`build\\(\\)` was called")
def test_weights_are_loaded_into_a_model_that_has_not_run_and_a_frozen_crf_stays_so(tmp_path):
    model = model_of_the_case()
    model.save_weights(tmp_path / "saved.weights.h5")
    other = CRFModel(keras.Sequential([layers.Embedding(21, 3)]))
    for part in [other.network, other]:
        part.build((None, None))
    other.load_weights(tmp_path / "saved.weights.h5")
    np.testing.assert_array_equal(other.crf.get_weights()[0], CASE.scores[1])
    model.crf.trainable = False
    assert not pickle.loads(pickle.dumps(model)).crf.trainable


def test_partial_labels_and_half_precision():
    crf = CRF(3, constraints=BIO, dtype="mixed_bfloat16")
    crf.set_weights(CASE.scores[1:])
    losses = crf.nll(ops.cast(CASE.emissions, "bfloat16"), CASE.candidates, CASE.mask)
    np.testing.assert_allclose(
        ops.convert_to_numpy(losses), CASE.loss(CASE.candidates)[0], atol=1e-5
    )


def test_the_viterbi_for_export_gives_the_layers_paths_and_marks_what_it_refuses(rng):
    bioes = fastcrf.Constraints.from_scheme(["O", "B-X", "I-X", "E-X", "S-X"], "BIOES")
    chain = [rng.integers(-1, 2, shape).astype("f") for shape in [(5, 5), 5, 5]]  # for many ties
    emissions = rng.integers(-2, 3, (60, 30, 5)) + 1e6 * rng.integers(9, size=(60, 30, 1))
    mask = rng.random((60, 30)) < rng.choice([0, 0.5, 1], (60, 1))
    mask[:3], emissions[~mask] = True, np.nan
    emissions[:3] = 0
    expected = fastcrf.LinearChain(*chain, constraints=bioes).viterbi(emissions, mask=mask).tags
    emissions[0, 5, 2], emissions[1, 29, 1], emissions[2, 3] = np.nan, np.inf, -np.inf
    expected[:3] = fastcrf.IGNORE
    *scores, mask = map(ops.convert_to_tensor, [emissions.astype("f"), *chain, mask])
    tags = _portable.viterbi(*scores, mask=mask, constraints=bioes)
    np.testing.assert_array_equal(ops.convert_to_numpy(tags), expected)


def test_what_would_go_wrong_in_silence_is_refused():
    model = model_of_the_case()
    with pytest.raises(ValueError, match="compile it without loss="):
        model.compile("adam", "sparse_categorical_crossentropy")
    with pytest.raises(ValueError, match="would count the padding"):
        model.compile("adam", metrics=[keras.metrics.MeanIoU(3)])
    with pytest.raises(Exception, match="got -1"):
        ops.convert_to_numpy(model.crf.nll(CASE.emissions, CASE.tags + 0.5))
    model.compile("adam")
    for message, y, options in [
        ("no class_weight", CASE.tags, {"class_weight": {0: 2}}),
        (r"sample_weight must have shape \(B,\)", CASE.tags, {"sample_weight": CASE.mask}),
        ("soft labels", np.eye(3)[CASE.tags], {}),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(TOKENS, y, verbose=0, **options)
    with pytest.raises(ValueError, match="no compiled loss can train it"):
        keras.Sequential([model.network, CRF(3)])(TOKENS, training=True)
    with pytest.raises(ValueError, match=r"shape \(B, T, 4\)"):
        CRF(4)(CASE.emissions)
    with pytest.warns(UserWarning, match="ends with a softmax"):
        CRFModel(keras.Sequential([layers.TimeDistributed(layers.Dense(3, "softmax"))]))


def test_the_public_names_are_the_pinned_ones():
    assert_pinned("fastcrf.keras")


def test_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page("keras.md")["losses"].shape == (2,)


@pytest.mark.slow
def test_the_example_learns_the_demo_task(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["keras_crf"])
    importlib.import_module("keras_crf").main()
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 90


@pytest.mark.skipif(BACKEND == "torch", reason="Keras makes no SavedModel of PyTorch's by itself")
def test_a_saved_model_decodes_without_fastcrf(tmp_path):
    tf = pytest.importorskip("tensorflow")
    model = model_of_the_case()
    model.predict(TOKENS, verbose=0)
    model.export(tmp_path / "saved", verbose=False)
    code = f"""
        import sys
        sys.modules["fastcrf"] = None
        import tensorflow as tf
        saved = tf.saved_model.load("saved")
        for tokens in {[TOKENS.tolist(), TOKENS[1:2, :3].tolist()]}:
            print(saved.serve(tf.constant(tokens)).numpy().tolist())
    """
    best = CASE.best()[0]
    assert output(code, cwd=tmp_path) == f"{best.tolist()}\n{best[1:2, :3].tolist()}"

    class Loss(keras.Model):
        def __init__(self):
            super().__init__()
            self.tagger = model

        def call(self, tokens):
            return self.tagger.crf.nll(self.tagger.network(tokens), ops.zeros_like(tokens))

    (losses := Loss())(TOKENS)
    signature = [tf.TensorSpec((None, None), "int32")]
    with pytest.raises(Exception, match=r"cannot be exported|host_callbacks"):
        losses.export(tmp_path / "loss", input_signature=signature, verbose=False)
