"""The Keras layer's step against one in `keras.ops`, in a process on one core."""

import importlib.util

import numpy as np
import pytest

from bench.layer_workloads import shape_name
from bench.memory import in_fresh_process
from bench.timing import one_core

SHAPES = [(32, 128, 9), (32, 128, 17), (64, 64, 45)]


def race_on_each_shape():
    from bench.keras_steps import race

    return list(map(race, SHAPES))


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_keras_step(record, monkeypatch, backend):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"needs {backend}")
    monkeypatch.setenv("KERAS_BACKEND", backend)
    with one_core():
        races = in_fresh_process(race_on_each_shape)
    for shape, found in zip(SHAPES, races, strict=True):
        for name, (seconds, loss, gradient) in found.items():
            row = f"Keras on {backend}, {shape_name(shape)}"
            record(row, name, seconds, "s", None if name == "fastcrf" else 3)
            assert loss == pytest.approx(found["fastcrf"][1], rel=1e-4)
            np.testing.assert_allclose(gradient, found["fastcrf"][2], atol=3e-3)
