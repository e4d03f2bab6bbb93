"""A damaged file gives a ValueError or a working model, in little memory."""

import io
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import fastcrf
from fastcrf._native.model.crfsuite_file import write_string_database
from fastcrf.model import files
from tests.crfsuite_case import random_data, weights_of

X, Y = random_data(0, 3)
MODEL = fastcrf.train(X, Y, max_iterations=2)
EXTREMES = [0, 1, 4095, 4097, 2**24, 2**31 - 1, 2**31, 2**32 - 4, 2**32 - 1]


@pytest.fixture(params=files.FORMATS)
def data(request):
    return files.dumps(MODEL._contents, request.param)


@pytest.fixture(autouse=True)
def little_memory():
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 << 20


def attempt(data):
    """The model if it loads. Then it must tag, or else refuse weights that are too large."""
    try:
        model = fastcrf.Model(files.loads(bytes(data)))
    except ValueError:
        return None
    chain = model.chain
    weights = np.concatenate([[*weights_of(model).values()], chain.start, chain.end])
    if abs(weights).max() < 1e8:
        assert list(map(len, model.predict(X))) == list(map(len, Y))
    else:
        with suppress(ValueError):
            model.predict(X)
    return model


def mutated(data, rng):
    data, at, kind = bytearray(data), rng.integers(len(data)), rng.integers(5)
    if kind == 0:
        data[at] ^= 1 << rng.integers(8)
    elif kind == 1:
        data[at : at + 4] = struct.pack("<I", rng.choice(EXTREMES))
    elif kind == 2:
        data[at : at + 16] = rng.bytes(len(data[at : at + 16]))
    elif kind == 3:
        del data[at : at + rng.integers(1, 9)]
    else:
        data[at:at] = rng.bytes(rng.integers(1, 9))
    return data


def test_a_cut_file_is_refused(data, tmp_path, rng):
    for size in [*range(4, 64), *rng.integers(64, len(data), 100), len(data) - 1]:
        (tmp_path / "cut").write_bytes(data[:size])
        with pytest.raises(ValueError, match=r"cannot load .*cut: the model is truncated"):
            fastcrf.load(tmp_path / "cut")


def test_a_mutated_file_is_refused_or_works(data, rng):
    models = [attempt(mutated(data, rng)) for _ in range(400)]
    assert 0 < sum(model is not None for model in models) < 200


def test_a_file_copied_as_text_is_refused(data):
    assert attempt(data.replace(b"\n", b"\r\n")) is None


def test_mutated_arrays_with_sound_checksums_are_refused_or_work(rng):
    with zipfile.ZipFile(io.BytesIO(files.dumps(MODEL._contents, "fastcrf"))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    models = []
    for victim in list(members) * 40:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, member in members.items():
                archive.writestr(name, mutated(member, rng) if name == victim else member)
        models.append(attempt(file.getvalue()))
    assert 0 < sum(model is not None for model in models) < len(models)


def test_no_offset_or_count_of_crfsuites_can_change_the_model(rng):
    """Whatever is not a weight is checked or has no effect."""
    data = files.dumps(MODEL._contents, "crfsuite")
    chunks = struct.unpack_from("<5I", data, 28)
    heads = [at for chunk in chunks for at in range(chunk, chunk + 24, 4)]
    places = [*range(4, 48, 4), *heads]
    changes = [(at, value) for at in places for value in EXTREMES]
    changes += [(at, rng.choice(EXTREMES)) for at in rng.integers(chunks[1], len(data) - 4, 600)]
    for at, value in changes:
        model = attempt(data[:at] + struct.pack("<I", value) + data[at + 4 :])
        assert model is None or weights_of(model) == weights_of(MODEL), (at, value)


def test_a_name_that_comes_twice_is_refused():
    data = files.dumps(fastcrf.train([[["a"], ["b"]]], [["x", "y"]])._contents, "crfsuite")
    bounds = np.arange(3, dtype=np.int64)
    sound, twice = (write_string_database(text, bounds) for text in (b"ab", b"aa"))
    with pytest.raises(ValueError, match="attribute 1 repeats an earlier name"):
        files.loads(data.replace(sound, twice))


@pytest.mark.parametrize("weight", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("feature", ["first", "last"])
def test_a_weight_that_is_not_finite_is_refused(weight, feature):
    data = bytearray(files.dumps(MODEL._contents, "crfsuite"))
    at = 72 if feature == "first" else struct.unpack_from("<I", data, 32)[0] - 8
    struct.pack_into("<d", data, at, weight)
    with pytest.raises(ValueError, match="a weight is not finite"):
        files.loads(bytes(data))
