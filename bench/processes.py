"""Whole processes on one thread, whose time includes starting Python and its imports."""

import compileall
import os
import subprocess
import sys
from functools import cache
from time import perf_counter

from tests.processes import ROOT

ONE_THREAD = dict.fromkeys(["FASTCRF_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
OURS = "import sys; from fastcrf.cli import main; assert main() == 0"
# getrusage would count the memory that this process had when it forked.
PEAK = "\nprint(*(line for line in open('/proc/self/status') if 'VmHWM' in line), file=sys.stderr)"


def timed(command, output=os.devnull):
    """Seconds, and what it wrote to stderr."""
    with open(output, "w") as file:
        started = perf_counter()
        done = subprocess.run(
            list(map(str, command)), cwd=ROOT, env=os.environ | ONE_THREAD, stdout=file,
            stderr=subprocess.PIPE, text=True,
        )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return perf_counter() - started, done.stderr


def measure(code, *arguments, output=os.devnull):
    """Seconds and peak MiB of some Python."""
    _compile()
    seconds, errors = timed([sys.executable, "-c", code + PEAK, *arguments], output)
    return seconds, int(errors.split()[-2]) / 1024


@cache
def _compile():
    """As pip does for what it installs."""
    compileall.compile_dir(ROOT / "fastcrf", quiet=1)
