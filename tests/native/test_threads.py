import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcrf
from fastcrf._native import threads
from tests.chain.checks import random_chain
from tests.processes import output, python


@pytest.fixture
def problem(rng):
    emissions = rng.standard_normal((150, 60, 40), np.float32)
    return random_chain(rng, 40), emissions, rng.integers(40, size=(150, 60))


@pytest.mark.parametrize("layout", ["full", "lengths", "mask"])
@pytest.mark.parametrize("threads", [2, 7])
def test_threads_change_only_the_order_of_summing_parameter_gradients(
    rng, problem, threads, layout
):
    chain, emissions, tags = problem
    layouts = {"lengths": rng.integers(61, size=150), "mask": rng.random(tags.shape) < 0.5}
    options = {name: value for name, value in layouts.items() if name == layout}

    def results(count):
        fastcrf.set_num_threads(count)
        losses, gradients = chain.nll_and_grad(emissions, tags, **options)
        paths = [*chain.viterbi(emissions, **options), chain.sample(emissions, 2, 0, **options)]
        return [losses, *paths, *gradients]

    alone, together, again = results(1), results(threads), results(threads)
    for index in range(len(alone)):
        assert_array_equal(again[index], together[index])
        assert_allclose(together[index], alone[index], rtol=0, atol=0 if index < 5 else 1e-4)


def test_the_first_bad_sequence_is_reported_whichever_thread_met_it(problem):
    chain, emissions, tags = problem
    fastcrf.set_num_threads(4)
    emissions[140, 3], tags[90, 7] = np.nan, 40
    with pytest.raises(ValueError, match="sequence 90, position 7"):
        chain.nll(emissions, tags)


def test_many_threads_may_share_a_fresh_chain(problem):
    chain, emissions, _ = problem
    fastcrf.set_num_threads(3)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(chain.marginals, [emissions] * 16))
    for result in results:
        assert_array_equal(result, chain.marginals(emissions))


BUSY = """
    import os, signal, sys, threading, numpy as np, fastcrf
    fastcrf.set_num_threads(2)
    chain, emissions = fastcrf.LinearChain(np.zeros((64, 64))), np.zeros((64, 100, 64))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_its_own_threads():
    code = """
    chain.log_partition(emissions)
    if not (child := os.fork()):
        signal.alarm(20)
        print(round(chain.log_partition(emissions)[-1] / np.log(64)), threading.active_count())
    else:
        os.waitpid(child, 0)
    """
    assert output(BUSY + code) == "100 2"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
@pytest.mark.parametrize("method", ["marginals", pytest.param("viterbi", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("threads", "first"), [(1, 8000), pytest.param(2, 8000, marks=pytest.mark.slow), (2, 0)]
)
def test_ctrl_c_stops_a_call_that_would_take_minutes(method, threads, first):
    code = f"""
    fastcrf.set_num_threads({threads})
    big = fastcrf.LinearChain(np.zeros((4096, 4096)))
    big.{method}(np.zeros((1, 4096)))
    def interrupt(*_):
        assert sys.float_info.min / 4 > 0, "denormals are flushed"
        raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    killer = threading.Timer(20, os._exit, [1])
    killer.start()
    try:
        big.{method}(np.zeros((2, 8000, 4096)), lengths=[{first}, 8000])
    except KeyboardInterrupt:
        print("stopped", round(chain.log_partition(emissions)[-1] / np.log(64)))
    killer.cancel()
    """
    assert output(BUSY + code) == "stopped 100"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"FASTCRF_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, 3),
        ({"FASTCRF_NUM_THREADS": "", "OMP_NUM_THREADS": "5,2"}, 5),
    ],
)
def test_the_environment_sets_the_default(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert fastcrf.get_num_threads() == expected
    fastcrf.set_num_threads(9)
    assert fastcrf.get_num_threads() == 9


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
def test_the_default_is_the_cores_that_the_process_may_use():
    code = """
    import os, fastcrf
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(fastcrf.get_num_threads())
    """
    assert output(code) == "1"


def test_bad_thread_counts_are_refused():
    with pytest.raises(ValueError, match="got 0"):
        fastcrf.set_num_threads(0)
    result = python("import fastcrf; fastcrf.get_num_threads()", FASTCRF_NUM_THREADS="many")
    assert "FASTCRF_NUM_THREADS must be from 1 to 1024, got 'many'" in result.stderr


@pytest.mark.parametrize("room", [0, 1])
def test_threads_that_cannot_start_change_no_bit(problem, monkeypatch, room):
    chain, emissions, tags = problem
    fastcrf.set_num_threads(4)
    expected = chain.nll_and_grad(emissions, tags)[1].transitions

    def start_if_room(thread, start=threading.Thread.start):
        if pool.size >= room:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threads, "_pool", pool := threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", start_if_room)
    assert_array_equal(chain.nll_and_grad(emissions, tags)[1].transitions, expected)
    assert pool.size == room
    assert room or pool.jobs.empty()  # a job that nobody takes would keep the arrays alive


@pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="caps the address space, of which a sanitizer needs more",
)
@pytest.mark.parametrize("count", [1, 2])
def test_a_call_fits_where_a_threads_stack_does_not(count):
    code = f"""
    import resource, threading, numpy as np, fastcrf
    threading.stack_size(64 << 20)
    fastcrf.set_num_threads({count})
    chain, emissions = fastcrf.LinearChain(np.zeros((40, 40))), np.zeros((64, 100, 40))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (6 << 20),) * 2)
    print(chain.log_partition(emissions).mean())
    """
    assert float(output(code)) == pytest.approx(100 * np.log(40))
