import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest

import fastcrf
from tests.samples import clusters, tagged, weights_of

X, Y = tagged(20)


@pytest.fixture(scope="module")
def model():
    return fastcrf.train(X, Y, constraints="BIO", start_end=True, c1=0.1, X_dev=X, y_dev=Y)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.crf")
    return tmp_path / "model.crf"


def assert_whole(copy, model, X):
    assert weights_of(copy) == weights_of(model)
    assert (copy.labels, copy.history, copy.options) == (model.labels, model.history, model.options)
    assert copy.chain.constraints == model.chain.constraints
    assert copy.predict_marginals(X) == model.predict_marginals(X)


def test_a_saved_or_pickled_model_comes_back_whole(model, path):
    assert_whole(fastcrf.load(path), model, X)
    assert_whole(pickle.loads(pickle.dumps(model)), model, X)
    assert os.listdir(path.parent) == ["model.crf"]


def test_integer_labels_odd_names_and_the_number_of_columns_are_kept(tmp_path):
    odd = [[["a\0b", "\ud800", b"\xff", ""], ["a"]]], [["\0", "\ud800"]]
    for X, y in [odd, clusters(10)]:
        model = fastcrf.train(X, y)
        model.save(tmp_path / "model")
        assert_whole(fastcrf.load(tmp_path / "model"), model, X)
    with pytest.raises(ValueError, match="expected 4 columns"):
        fastcrf.load(tmp_path / "model").predict([np.eye(3)])


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    arrays["header"] = json.loads(arrays["header"].tobytes())
    change(arrays)
    arrays["header"] = np.frombuffer(json.dumps(arrays["header"]).encode(), np.uint8)
    with open(path, "wb") as file:
        np.savez(file, **arrays)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a["header"].update(version=3), "newer format version 3.*upgrade"),
        (lambda a: a["header"].update(format="other"), "not a fastcrf model"),
        (lambda a: a["header"]["labels"].pop(), "do not match the labels"),
        (lambda a: a["header"].update(labels=["a"] * 5), "distinct"),
        (lambda a: a["header"]["layout"].update(columns=-18), "size is negative"),
        (lambda a: a.pop("weights"), "weights.npy"),
        (lambda a: a.update(weights=a["weights"][1:]), "weights do not match"),
        (lambda a: a.update(weights=a["weights"].astype(object)), "wrong type"),
        (lambda a: a["weights"].fill(np.nan), "not finite"),
        (lambda a: a["feature_tags"].fill(5), "out of range"),
        (lambda a: a["feature_tags"].fill(0), "out of order"),
        (lambda a: a["feature_bounds"].put(1, 2**40), "out of order"),
        (lambda a: a["name_bounds"].put(-1, 2**40), "outside the names"),
        (lambda a: a["name_bounds"].fill(0), "repeats"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=f"cannot load .*model.crf: .*{message}"):
        fastcrf.load(path)


@pytest.fixture
def knowing(tmp_path):
    knowledge = {"lexicons": {"x": {"é\ud800 b": "1"}}, "vectors": {"a": [1, 2], "b": [3, 0]}}
    model = fastcrf.train([["a", "b"], ["é\ud800", "b"]], [[0, 1], [1, 0]], **knowledge)
    model.with_bias({0: 1}).save(tmp_path / "model.crf")
    return model.with_bias({0: 1}), tmp_path / "model.crf"


def version_of(model, path):
    model.save(path)
    with np.load(path) as file:
        return json.loads(file["header"].tobytes())["version"]


def test_only_a_model_that_needs_it_is_version_2(model, knowing):
    knower, path = knowing
    assert_whole(fastcrf.load(path), knower, [["é\ud800", "b", "A"]])
    plain = [model, model.with_bias({"O": 0}), fastcrf.train([["a"]], [["O"]], tokenizer="spaces")]
    newer = [model.with_bias({"O": 1}), knower.with_bias({0: -1})]
    assert [version_of(each, path) for each in plain + newer] == [1, 1, 1, 2, 2]


def as_bytes(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.pop("bias"), "bias.npy"),
        (lambda a: a.update(bias=a["bias"][1:]), "bias does not match"),
        (lambda a: a["bias"].fill(np.inf), "not finite"),
        (lambda a: a.update(vectors=a["vectors"][1:]), "do not match their words"),
        (lambda a: a["vectors"].fill(np.nan), "not finite"),
        (lambda a: a["header"]["extras"].remove("vectors"), "templates use word vectors"),
        (lambda a: a.update(lexicons=as_bytes({})), "name the lexicon 'x'"),
        (
            lambda a: a.update(
                lexicons=as_bytes({"x": {"tokenizer": "spaces", "entries": {"a": 1}}})
            ),
            "no text",
        ),
        (lambda a: a["header"]["layout"].update(tokenizer="other"), "tokenizer must be"),
    ],
)
def test_a_file_of_version_2_that_contradicts_itself_is_refused(knowing, change, message):
    rewrite(knowing[1], change)
    with pytest.raises(ValueError, match=f"cannot load .*model.crf: .*{message}"):
        fastcrf.load(knowing[1])


def test_a_declared_size_is_not_allocated(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"weights.npy": stream.getvalue()}).items():
            archive.writestr(name, data)
    with pytest.raises(ValueError, match="lacks the size that it declares"):
        fastcrf.load(path)


def test_a_truncated_or_corrupt_file_is_refused(path):
    data = path.read_bytes()
    flipped = bytearray(data)
    flipped[data.index(b"word:")] ^= 1
    for damaged in [data[:-1], data[: len(data) // 2], flipped]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated or corrupt"):
            fastcrf.load(path)


@pytest.mark.parametrize("data", [b"", b"The DT B-NP\n", pickle.dumps([1])])
def test_a_foreign_file_is_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(ValueError, match="not a fastcrf"):
        fastcrf.load(path)


def test_a_save_that_cannot_work_says_why(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*missing"):
        model.save(tmp_path / "missing" / "model.crf")
    with pytest.raises(IsADirectoryError):
        model.save(tmp_path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fastcrf.train(*clusters(5)).save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["model.crf"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_files_mode(model, path):
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
