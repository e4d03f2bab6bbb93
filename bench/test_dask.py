"""Two one-thread workers against one thread on its own, at ten times the chunking data."""

import json
import sys
from statistics import median
from time import process_time

import pytest

from bench.memory import peak_mebibytes
from fastcrf.dask import train
from tests.dask.helpers import bag_of, cluster, sentences
from tests.processes import output

COPIES, ITERATIONS, TURNS = 10, 16, 3

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")


def costs(path, copies, address="-", iterations=ITERATIONS):
    arguments = [iterations, address, *[str(path)] * copies]
    return json.loads(output(f"from bench.dask_workload import main; main(*{arguments!r})"))


def worker_mebibytes(client):
    return max(client.run(peak_mebibytes).values())


def test_ten_times_chunking(corpora, benchmark, record):
    """Copies of a corpus have the features of one, so only the corpus grows."""
    path = corpora / "conll2000" / "train.txt"
    with cluster() as client:
        address = client.scheduler.address
        once, idle = costs(path, 1, address), worker_mebibytes(client)
        shared = benchmark.pedantic(costs, (path, COPIES, address), rounds=1)
        busy = worker_mebibytes(client)
        alone = costs(path, COPIES)
        for _ in range(TURNS - 1):
            shared["iterations"] += costs(path, COPIES, address)["iterations"]
            alone["iterations"] += costs(path, COPIES)["iterations"]
    assert shared["weights"] == alone["weights"] == once["weights"]
    assert shared["losses"][0] == pytest.approx(alone["losses"][0], rel=1e-4)
    # Gradients are summed in float32 in another order, so the paths part before they converge.
    assert shared["losses"][:8] == pytest.approx(alone["losses"][:8], rel=1e-2)
    benchmark.extra_info.update(once=once, shared=shared, alone=alone)

    row = f"Dask, 10 x chunking, {shared['weights']:,} weights"
    record(f"{row}: median iteration", "two workers", median(shared["iterations"]), "s")
    record(f"{row}: median iteration", "one thread", median(alone["iterations"]), "s", 1.5)
    record(f"{row}: median iteration", "two workers, 1 x", median(once["iterations"]), "s")
    record(f"{row}: fastest iteration", "two workers", min(shared["iterations"]), "s")
    record(f"{row}: fastest iteration", "one thread", min(alone["iterations"]), "s")
    record(f"{row}: to the first iteration", "two workers", shared["start"], "s")
    record(f"{row}: to the first iteration", "one thread", alone["start"], "s")
    record(f"{row}: client's peak", "client", shared["peak"], "MiB", 1.1 * once["peak"])
    record(f"{row}: client's peak", "client, 1 x", once["peak"], "MiB")
    record(f"{row}: client's peak", "one machine", alone["peak"], "MiB")
    record(f"{row}: worker's peak", "worker", busy, "MiB")
    record(f"{row}: worker's peak", "worker, 1 x", idle, "MiB")


def test_scheduling(benchmark, record):
    """The client and the scheduler do some work for each worker, which no cluster shares out."""

    def per_iteration(workers):
        with cluster(workers) as client:
            spent = []
            for iterations in (1, 1, 21):
                started = process_time()
                train(bag_of([sentences(0, 200)]), client=client, max_iterations=iterations)
                spent.append(process_time() - started)
        return (spent[2] - spent[1]) / 20

    row = "Dask, processor time of the client and the scheduler in an iteration"
    record(row, "2 workers", benchmark.pedantic(per_iteration, (2,), rounds=1), "s")
    record(row, "10 workers", per_iteration(10), "s")
