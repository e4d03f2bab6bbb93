import json
import platform

import pytest

from tests.processes import output

LIBRARY, VERSION = platform.libc_ver()
pytestmark = pytest.mark.skipif(
    LIBRARY != "glibc" or tuple(map(int, VERSION.split("."))) < (2, 33),
    reason="reads the heap's size from glibc 2.33 or later",
)

SMALLEST_BLOCK = 32  # what malloc(1) takes


def measure(expression):
    code = f"import json; from tests.native.leaks import *; print(json.dumps({expression}))"
    return json.loads(output(code, PYTHONMALLOC="malloc"))


def test_100000_calls_leave_no_memory_behind():
    found = measure("{name: (leak_per_call(call, n), n) for name, (call, n) in calls().items()}")
    assert sum(count for _, count in found.values()) >= 100_000
    leaks = {name: size for name, (size, _) in found.items() if size > SMALLEST_BLOCK / 2}
    assert not leaks


@pytest.mark.parametrize("leak", ["libc.malloc(1)", "ctypes.pythonapi.PyFloat_FromString(text)"])
def test_the_measure_sees_the_smallest_leak(leak):
    size = measure(f"leak_per_call(lambda text=ctypes.py_object('1'): {leak}, 900)")
    assert size > SMALLEST_BLOCK / 2
