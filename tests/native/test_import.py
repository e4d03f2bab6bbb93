import platform
import shutil

import pytest

from fastcrf._native import isa
from tests.processes import ROOT, output, python


@pytest.mark.parametrize("name", isa.available())
def test_the_environment_chooses_the_instruction_set(name):
    report = output("import fastcrf; fastcrf.show_config()", FASTCRF_ISA=name)
    assert f"instruction set  {name} " in report


@pytest.mark.parametrize("name", [*sorted(set(isa.NAMES) - set(isa.available())), "sse9"])
def test_an_instruction_set_that_cannot_run_is_refused(name):
    error = python("import fastcrf", FASTCRF_ISA=name).stderr
    assert f"FASTCRF_ISA is '{name}', but" in error
    assert "baseline" in error


def test_an_unbuilt_checkout_says_how_to_build_it(tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(ROOT / "fastcrf", tmp_path / "fastcrf", ignore=unbuilt)
    assert "pip install -e ." in python("import fastcrf", cwd=tmp_path).stderr


def test_importing_loads_no_framework():
    loaded = output("import sys, fastcrf; print(*sys.modules)").split()
    assert not {"torch", "jax", "sklearn", "scipy", "pandas", "dask", "tqdm"} & set(loaded)


def test_the_command_loads_the_optimisers_only_to_train():
    loaded = output("import sys, fastcrf.cli.commands; print(*sys.modules)")
    assert "fastcrf.cli.train" in loaded
    assert "optimisers" not in loaded


@pytest.mark.skipif("avx512" not in isa.available(), reason="needs AVX-512")
@pytest.mark.parametrize(("forced", "lanes"), [("", ["8", "16"]), ("avx512", ["16", "16"])])
def test_few_tags_get_shorter_vectors_unless_the_set_is_forced(forced, lanes):
    code = "from fastcrf._native import isa; print(isa.for_tags(24).lanes, isa.for_tags(25).lanes)"
    assert output(code, FASTCRF_ISA=forced).split() == lanes


def test_importing_leaves_the_allocator_as_it_was():
    """glibc maps a large block on its own, until it has seen a larger one freed."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("reads glibc's statistics")
    code = """
    import ctypes, fastcrf
    class HeapInfo(ctypes.Structure):
        _fields_ = [("others", ctypes.c_int * 3), ("mapped", ctypes.c_int), ("", ctypes.c_int * 6)]
    libc = ctypes.CDLL(None)
    libc.mallinfo.restype = HeapInfo
    before = libc.mallinfo().mapped
    libc.malloc(6 << 20)
    print(libc.mallinfo().mapped - before)
    """
    assert output(code) == "1"


def test_ctrl_c_while_the_compiled_modules_load_is_no_crash():
    code = """
    import sys
    class Interrupter:
        def find_spec(self, name, *_):
            if name == "inspect":
                raise KeyboardInterrupt
    sys.modules.pop("inspect", None)
    sys.meta_path.insert(0, Interrupter())
    try:
        from fastcrf._native.chain import operations
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert output(code) == "interrupted"


def test_the_layers_classes_are_found_under_their_full_names():
    code = "import fastcrf; print(fastcrf.chain.linear_chain.Paths is fastcrf.Paths)"
    assert output(code) == "True"
