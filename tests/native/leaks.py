"""Counts the bytes that calls leave allocated. test_leaks.py has the environment for it."""

import ctypes
import gc
import pickle
import sys

import numpy as np

import fastcrf
from fastcrf import LinearChain
from fastcrf._native import isa
from fastcrf._native.chain import short_step
from fastcrf._native.chain.prepared import below_infinity
from fastcrf.chain.autodiff import Problem

libc = ctypes.CDLL(None)


class HeapInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = [
        ("free_and_total", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("small", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("spare", ctypes.c_size_t * 2),
    ]


def allocated():
    sys._clear_type_cache()  # it keeps some thousands of attribute names alive
    gc.collect()
    libc.mallinfo2.restype = HeapInfo
    heap = libc.mallinfo2()
    return heap.mapped + heap.in_use


def leak_per_call(call, count):
    """The least of three rounds: a leak shows in each, and a cache that fills up does not."""
    sizes, each = [allocated()], count // 3
    for _ in range(3):
        for _ in range(each):
            call()
        sizes.append(allocated())
    return min(np.diff(sizes)) / each


def failing(call):
    def run():
        try:
            call()
        except (TypeError, ValueError):
            return
        raise AssertionError("expected an error")

    return run


# Inputs are made afresh for each call, so that a reference that is never dropped costs memory.


def chain(transition=0.0):
    return LinearChain(np.full((3, 3), transition))


def scores(value=0.0, dtype=np.float32):
    return np.full((2, 4, 3), value, dtype)


def tags(value=1):
    return np.full((2, 4), value)


def tokens(value=0.5):
    return [[{"w": str(id(object())), "in": {"n": value, "s": ["\ud800"]}}, [b"a"]]]


def underflow():
    """Each tag leads for a while by more than a float64 can hold, and they never alternate."""
    return LinearChain([[0, -np.inf], [-np.inf, 0]]).marginals([[900.0, 0], [0, 2000]])


def short_loss(tag):
    arrays = [scores(), *(np.zeros(shape, np.float32) for shape in [(3, 3), 3, 3])]
    given = *arrays, *map(np.empty_like, arrays), tags(tag).astype(np.int64), None, None
    return short_step.mean_loss(isa.kernels, (2, 4, 3), given, np.ndarray.__dlpack__, 1)


def calls():
    """{name: (call, how many times)}"""
    model = fastcrf.train(tokens(), [["O", "B"]])
    state = pickle.dumps(model)
    corrupt = state.replace(b"in:n", b"in:m")
    of_words = fastcrf.train([["a", "É"]], [["O", "B"]], templates="words")
    wide = LinearChain(np.zeros((64, 64)))
    fastcrf.set_num_threads(2)
    quick = {
        "gradients": lambda: chain().nll_and_grad(scores(), tags(), np.ones(2), lengths=[4, 2]),
        "each sequence's gradients": lambda: Problem(
            scores(), np.zeros((5, 3)), None, None, tags()
        ).gradients("nll", separate=True),
        "partial labels": lambda: chain().nll(scores(), scores() == 0),
        "viterbi": lambda: chain().viterbi(scores(0, np.float64), mask=tags() == 1),
        "nbest": lambda: chain().nbest(scores(), 3),
        "pair marginals": lambda: chain().pair_marginals(scores()),
        "entropy": lambda: chain().entropy(scores()),
        "sample": lambda: chain().sample(scores(), 2, 0),
        "edges": lambda: chain().nll_and_grad(scores(), tags(), edges=np.zeros((2, 4, 3, 3))),
        "short step": lambda: (short_loss(1), short_loss(3)),
        "log space": underflow,
        "predict": lambda: model.predict(tokens()),
        "spans": lambda: model.predict_spans(tokens()),
        "vectors": lambda: model.emissions(tokens(np.ones(2))),
        "NaN emission": failing(lambda: chain().marginals(scores(np.nan))),
        "NaN transition": failing(lambda: chain(np.nan)),
        "no path": failing(lambda: chain(-np.inf).viterbi(scores())),
        "bad tag": failing(lambda: chain().nll_and_grad(scores(), tags(3))),
        "bad length": failing(lambda: chain().viterbi(scores(), lengths=[4, 5])),
        "bad value": failing(lambda: model.predict(tokens(float("nan")))),
        "bad buffer": failing(lambda: below_infinity(scores())),
        "bad type": failing(lambda: model.predict(tokens(object()))),
    }
    slow = {
        "threads": lambda: wide.log_partition(np.zeros((16, 100, 64), np.float32)),
        "extract": lambda: of_words.extract([f"É {id(object())}."]),
        "train": lambda: fastcrf.train(tokens(), [["A", "B"]], c1=0.1, max_iterations=2),
        "save and load": lambda: pickle.loads(pickle.dumps(model)),
        "bad labels": failing(lambda: fastcrf.train(tokens(), [["A"]])),
        "corrupt model": failing(lambda: pickle.loads(corrupt)),
    }
    return {name: (call, 4800 if name in quick else 900) for name, call in (quick | slow).items()}
