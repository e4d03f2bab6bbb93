"""Which kernels setup.py builds on each platform."""

import runpy
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from tests.processes import ROOT


@pytest.mark.parametrize(
    ("platform", "bits", "expected"),
    [
        ("linux-x86_64", 64, ["baseline", "avx2", "avx512"]),
        ("linux-aarch64", 64, ["baseline", "neon"]),
        ("macosx-11.0-arm64", 64, ["baseline", "neon"]),
        ("linux-aarch64", 32, ["baseline"]),  # as on a Raspberry Pi: the name is the kernel's
        ("linux-x86_64", 32, ["baseline"]),
    ],
)
def test_vector_kernels_need_a_64_bit_python(monkeypatch, tmp_path, platform, bits, expected):
    translated = [SimpleNamespace(name="module", sources=[str(tmp_path / "module.c")])]
    monkeypatch.setattr("Cython.Build.cythonize", lambda *_, **__: translated)
    monkeypatch.setattr("setuptools.setup", lambda **_: None)
    monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
    monkeypatch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)
    assert list(runpy.run_path(str(ROOT / "setup.py"))["INSTRUCTION_SETS"]) == expected
