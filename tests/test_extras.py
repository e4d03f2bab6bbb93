import pytest

from tests.processes import python


@pytest.mark.parametrize("extra", ["torch", "jax", "dask", "keras", "transformers"])
def test_a_missing_framework_names_its_extra(extra):
    result = python(f"import sys; sys.modules['{extra}'] = None; import fastcrf.{extra}")
    assert f"pip install 'fastcrf[{extra}]'" in result.stderr.splitlines()[-1]
