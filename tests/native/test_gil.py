import time

import pytest

from tests.processes import output


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs a thread's clock")
def test_a_pool_thread_works_on_without_the_gil():
    """One that asks for it stalls behind other Python code, and crashes once Python has exited."""
    code = """
    import sys, threading, time, numpy as np, fastcrf
    fastcrf.set_num_threads(2)
    chain, emissions = fastcrf.LinearChain(np.zeros((1024, 1024))), np.zeros((2, 50_000, 1024))
    chain.log_partition(emissions[:, :10])
    _, pool = threading.enumerate()
    threading.Thread(target=chain.log_partition, args=[emissions], daemon=True).start()

    def worked():
        return time.clock_gettime(time.pthread_getcpuclockid(pool.ident))

    while worked() < 0.1:
        time.sleep(0.01)
    sys.setswitchinterval(1000)  # the GIL now stays with this thread
    goal, deadline = worked() + 0.5, time.monotonic() + 20
    while worked() < goal and time.monotonic() < deadline:
        pass
    print(worked() >= goal)
    """
    assert output(code) == "True"
