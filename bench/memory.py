"""Peak memory, as Linux counts it."""

import ctypes
import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def peak_mebibytes():
    """Of this program alone; getrusage's figure would start from the parent's size."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def added_mebibytes(function):
    """The function's result, and how far it raised the memory in use."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or it could reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_mebibytes()
    result = function()
    return result, peak_mebibytes() - before


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
