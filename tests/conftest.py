import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastcrf
from fastcrf._native import isa

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=isa.available())
def each_isa(request, monkeypatch):
    """Chains made during the test use each instruction set in turn."""
    for name in ["kernels", "narrow"]:
        monkeypatch.setattr(isa, name, isa.load(request.param))


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request, each_isa):
    """Each precision of each instruction set."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    fastcrf.set_num_threads(None)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job, and so these tests' processes, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("FASTCRF_CORPORA"):
        pytest.skip("FASTCRF_CORPORA does not name a folder of public corpora")
    return Path(os.environ["FASTCRF_CORPORA"])
