"""Keras keeps one back end for the life of a process, so checks.py runs in one for each."""

import importlib.util
import os
import subprocess
import sys

import pytest

from tests.processes import ROOT


@pytest.mark.parametrize("speed", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "backend", ["jax", pytest.param("torch", marks=pytest.mark.slow), "tensorflow"]
)
def test_keras(backend, speed, tmp_path):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"needs {backend}")
    options = "-q", "-p", "no:benchmark", "-m", speed
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "tests/keras/checks.py"],
        env=os.environ | {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path)},
        cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr
