import json
import platform

import pytest

from tests.processes import output

LIBRARY, VERSION = platform.libc_ver()
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        LIBRARY != "glibc" or tuple(map(int, VERSION.split("."))) < (2, 33),
        reason="reads the heap's size from glibc 2.33 or later",
    ),
]

SMALLEST_BLOCK = 32  # what malloc(1) takes
# glibc counts the freed blocks in each thread's cache as in use. That cache fills at random, by up
# to 37 bytes a call over thousands of calls. Without it, the heap's size repeats to the byte.
EXACT_HEAP = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def measure(expression):
    code = f"import json; from tests.native.leaks import *; print(json.dumps({expression}))"
    return json.loads(output(code, **EXACT_HEAP))


def test_100000_calls_leave_no_memory_behind():
    found = measure("{name: (leak_per_call(call, n), n) for name, (call, n) in calls().items()}")
    assert sum(count for _, count in found.values()) >= 100_000
    leaks = {name: size for name, (size, _) in found.items() if size > SMALLEST_BLOCK / 8}
    assert not leaks


@pytest.mark.parametrize("leak", ["libc.malloc(1)", "ctypes.pythonapi.PyFloat_FromString(text)"])
def test_the_measure_sees_the_smallest_leak_beside_a_fit(leak):
    call = f"lambda fit=calls()['train'][0], text=ctypes.py_object('1'): (fit(), {leak})"
    assert measure(f"leak_per_call({call}, 300)") > SMALLEST_BLOCK * 7 / 8
