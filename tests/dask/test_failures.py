import os
import signal

import dask.bag
import pytest
from distributed import WorkerPlugin

from fastcrf.dask import train
from fastcrf.dask._likelihood import ClusterLikelihood
from tests.dask.helpers import alone, assert_same_optimum, cluster, sentences
from tests.training.test_checkpoints import assert_resumes_after_a_kill

PARTITIONS = [sentences(seed) for seed in range(4)]


class Killer(WorkerPlugin):
    """Kills one worker's process as it starts its fourth evaluation."""

    name = "killer"

    def __init__(self, address):
        self.address, self.left = address, 4

    def setup(self, worker):
        self.is_victim = worker.address == self.address

    def transition(self, key, start, finish, **_):
        if self.is_victim and finish == "executing" and str(key).startswith("evaluate"):
            self.left -= 1
            if not self.left:
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def kill(client):
    def arm(position):
        victim = sorted(client.nthreads())[position]
        client.register_plugin(Killer(victim))
        return victim

    yield arm
    client.unregister_worker_plugin("killer")
    client.wait_for_workers(2, timeout=60)  # its nanny starts another


def logged_bag(folder, make=lambda seed, _: sentences(seed)):
    def read(seed):
        with (folder / str(seed)).open("a") as log:
            log.write(".")
            return make(seed, log.tell())

    return dask.bag.range(4, npartitions=4).map(read).flatten()


def before_evaluation(monkeypatch, actions):
    """Run actions[n](objective) before the nth evaluation."""
    evaluate, calls = ClusterLikelihood.__call__, iter(range(1000))

    def call(self, *vectors):
        actions.get(next(calls), id)(self)
        return evaluate(self, *vectors)

    monkeypatch.setattr(ClusterLikelihood, "__call__", call)


@pytest.mark.parametrize("position", [0, 1], ids=["root", "leaf"])
@pytest.mark.slow
def test_a_killed_worker_costs_time_but_not_the_result(
    client, kill, position, tmp_path, monkeypatch
):
    def note_holders(objective):
        holders.extend(client.who_has(objective.shards).values())

    victim, holders = kill(position), []
    before_evaluation(monkeypatch, {6: lambda _: client.wait_for_workers(2), 8: note_holders})
    model = train(logged_bag(tmp_path), client=client)

    assert_same_optimum(model, alone(PARTITIONS))
    assert victim not in client.nthreads()
    reads = [len((tmp_path / str(seed)).read_text()) for seed in range(4)]
    assert (reads[0], reads[-1]) == [(2, 1), (1, 2)][position]  # only what was lost is read again
    assert sorted(map(list, holders)) == [[each] for each in sorted(client.nthreads())]


def test_a_partition_that_changes_when_read_again_is_an_error(client, kill, tmp_path):
    kill(0)
    with pytest.raises(ValueError, match="read again and gave other data"):
        train(logged_bag(tmp_path, lambda seed, reads: sentences(seed + reads)), client=client)


def test_a_retired_worker_hands_its_shard_over(tmp_path, monkeypatch):
    with cluster(processes=False) as client:
        retire = {3: lambda _: client.retire_workers([min(client.nthreads())], close_workers=False)}
        before_evaluation(monkeypatch, retire)
        model = train(logged_bag(tmp_path), client=client, max_iterations=6)
        assert len(client.nthreads()) == 1
    assert_same_optimum(model, alone(PARTITIONS, max_iterations=6))
    assert [log.read_text() for log in tmp_path.iterdir()] == ["."] * 4


def test_a_killed_client_resumes_from_its_checkpoint(client, tmp_path):
    setup = f"""
        from distributed import Client
        import fastcrf.dask
        from tests.dask.helpers import bag_of

        def train(X, y, **options):
            pairs = list(zip(X, y))
            client = Client({client.scheduler.address!r})
            fastcrf.dask.train(bag_of([pairs[:9], pairs[9:]]), client=client, **options)
    """

    def resume(X, y, **options):
        return train(dask.bag.from_sequence(zip(X, y, strict=True), 50), client=client, **options)

    assert_resumes_after_a_kill(setup, resume, tmp_path)
