import os
import struct
import threading

import numpy as np
import pycrfsuite
import pytest

import fastcrf
from tests.crfsuite_case import (
    ALGORITHMS,
    marginals,
    opened,
    random_data,
    train_file,
    weights_of,
)

X, Y = random_data(0, 40)
X_TEST, _ = random_data(1, 40)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.crfsuite"


def assert_tags_alike(model, tagger):
    assert model.labels == tagger.labels()
    assert model.predict(X_TEST) == list(map(tagger.tag, X_TEST))
    for ours, xseq in zip(model.predict_proba(X_TEST), X_TEST, strict=True):
        np.testing.assert_allclose(ours, marginals(tagger, xseq), atol=1e-9)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_crfsuites_model_tags_alike_and_is_written_back_byte_for_byte(algorithm, path, tmp_path):
    train_file(pycrfsuite, path, X, Y, algorithm, {"max_iterations": 10})
    fastcrf.load(path).save(tmp_path / "own")
    assert_tags_alike(model := fastcrf.load(tmp_path / "own"), opened(path))
    model.save(tmp_path / "again", format="crfsuite")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_crfsuite_tags_alike_with_our_model(algorithm, path):
    model = fastcrf.train(X, Y, algorithm=algorithm, max_iterations=10)
    model.save(path, format="crfsuite")
    assert_tags_alike(model, opened(path))
    assert weights_of(fastcrf.load(path)) == weights_of(model)


def test_a_model_without_weights_goes_both_ways(path, tmp_path):
    train_file(pycrfsuite, path, X, Y, params={"c1": 1e6})
    fastcrf.train(X, Y, c1=1e6).save(tmp_path / "ours", format="crfsuite")
    assert (tmp_path / "ours").read_bytes() == path.read_bytes()
    assert_tags_alike(fastcrf.load(path), opened(path))


def test_names_of_every_length_and_any_bytes_are_found_by_crfsuite(path):
    names = [b"\xff\xfe", *(b"n" * size for size in range(40))]
    X, y = [[[name]] for name in names], [[str(i)] for i in range(len(names))]
    fastcrf.train(X, y).save(path, format="crfsuite")
    assert list(map(opened(path).tag, X)) == fastcrf.load(path).predict(X) == y


def test_dense_columns_become_numbered_attributes(path, rng):
    rows = rng.normal(size=(30, 3))
    model = fastcrf.train([rows], [["ab"[int(value > 0)] for value in rows[:, 1]]])
    model.save(path, format="crfsuite")
    named = [{str(column): value for column, value in enumerate(row)} for row in rows]
    np.testing.assert_allclose(marginals(opened(path), named), model.predict_proba([rows])[0])


def test_features_may_be_stored_and_listed_in_any_order(path, rng):
    train_file(pycrfsuite, path, X, Y)
    expected, data = weights_of(fastcrf.load(path)), bytearray(path.read_bytes())
    features, _, _, label_lists, _ = struct.unpack_from("<5I", data, 28)
    records = np.frombuffer(data, "V20", struct.unpack_from("<I", data, features + 8)[0], 60)
    order = rng.permutation(len(records))
    records[order] = records.copy()
    words = np.frombuffer(data, "<u4")
    for chunk in (label_lists // 4, words[11] // 4):
        for start in filter(None, words[chunk + 3 :][: words[chunk + 2]] // 4):
            ids = words[start + 1 :][: words[start]]
            ids[:] = rng.permutation(order[ids])
    path.write_bytes(data)
    model = fastcrf.load(path)
    assert weights_of(model) == expected
    assert_tags_alike(model, opened(path))


@pytest.mark.parametrize(
    ("name", "labels", "options", "reason"),
    [
        ("a", ["B-x", "O"], {"constraints": "BIO"}, "it has constraints"),
        ("a", ["x", "y"], {"start_end": True}, "it has start and end weights"),
        ("a", ["x", 1], {}, "the label 1 is not a string"),
        ("a", ["x", "y\0"], {}, "the label 'y.x00' has a NUL"),
        ("a", ["x", "\ud800"], {}, "lone surrogate"),
        ("\0a", ["x", "y"], {}, "the attribute '.x00a' has a NUL"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(name, labels, options, reason, path):
    path.write_bytes(b"older")
    model = fastcrf.train([[["first"], [name]]], [labels], **options)
    with pytest.raises(ValueError, match=f"CRFsuite's format cannot hold this model: .*{reason}"):
        model.save(path, format="crfsuite")
    assert path.read_bytes() == b"older"


def test_a_model_past_the_size_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("fastcrf.model.crfsuite_format.MAX_SIZE", 5000)
    with pytest.raises(ValueError, match="more than 4 GiB"):
        fastcrf.train(X, Y, max_iterations=1).save(path, format="crfsuite")


def test_an_unknown_format_is_refused(path):
    with pytest.raises(ValueError, match="format must be one of fastcrf, crfsuite, got 'wapiti'"):
        fastcrf.train(X, Y, max_iterations=1).save(path, format="wapiti")


def test_crfsuites_model_of_no_data_is_refused(path):
    train_file(pycrfsuite, path, [], [], "ap")
    with pytest.raises(ValueError, match="no labels"):
        fastcrf.load(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_model_loads_from_a_pipe(path, tmp_path):
    train_file(pycrfsuite, path, X, Y)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert_tags_alike(fastcrf.load(pipe), opened(path))
