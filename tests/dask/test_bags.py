import threading
import time

import dask.bag
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse

import fastcrf
from fastcrf.dask import train
from tests.dask.helpers import LABELS, alone, assert_same_optimum, bag_of, cluster, sentences
from tests.samples import walks

PARTITIONS = [sentences(seed, count) for seed, count in enumerate([40, 5, 20, 1, 9, 30])]
TOKEN = {"word": "w0"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"c1": 0.3, "c2": 0.5},
        {"min_freq": 3, "start_end": True},
        {"all_possible_states": True, "all_possible_transitions": True, "constraints": "BIO"},
        {"edge_attributes": ["word"], "min_freq": 2},
        {"edge_attributes": ["word", "rare:r1"], "c1": 0.1, "all_possible_transitions": True},
    ],
    ids=str,
)
def test_two_workers_reach_the_optimum_of_one_machine(client, options):
    model = train(bag_of(PARTITIONS), client=client, **options)
    assert_same_optimum(model, alone(PARTITIONS, **options))


def test_many_labels_under_l1(client, rng):
    pairs = list(zip(*walks(rng), strict=True))
    partitions, options = [pairs[:1], pairs[1:]], {"c1": 0.2, "all_possible_transitions": True}
    model = train(bag_of(partitions), client=client, **options)
    assert_same_optimum(model, alone(partitions, **options))


def test_labels_and_attributes_of_one_shard_and_empty_partitions(client):
    own = [([{"only": "here"}, TOKEN], ["RARE", "O"]), ([], [])]
    partitions = [[], PARTITIONS[0], [([], [])], [], PARTITIONS[2][::-1], own, []]
    model = train(bag_of(partitions), client=client)
    assert_same_optimum(model, alone(partitions))
    assert model.state_features["only:here", "RARE"] > 0


def test_a_shard_may_be_empty(client):
    partitions = [[(PARTITIONS[0][0][0][:1] * 9, LABELS * 3)]]  # too few sequences for two workers
    assert_same_optimum(train(bag_of(partitions), client=client), alone(partitions))


def test_min_freq_counts_over_all_partitions(client):
    partitions = [[([["each", f"own{i}"], ["most"] * (i > 0)], ["A", "B"])] for i in range(6)]
    model = train(bag_of(partitions), client=client, min_freq=6, max_iterations=2)
    assert list(model.state_features) == [("each", "A")]


def test_partitions_may_differ_in_their_forms_of_input(client, rng):
    def vectors(name, dtype):
        return [([{**t, name: rng.random(3).astype(dtype)} for t in x], y) for x, y in sentences(1)]

    def labelled(make):
        return [(make(rng.normal(size=(len(y), 4))), y) for _, y in sentences(2, 8)]

    partial = [(x, [None, {"O", "NEW"}, *y[2:]]) for x, y in sentences(3) if len(y) > 1]
    valued = [([{**t, "size": rng.normal()} for t in x], y) for x, y in sentences(4)]
    unlabelled = [([TOKEN, {"word": "unheard"}], [None, None])]
    partitions = [
        vectors("a", np.float32), unlabelled, labelled(np.asarray), partial, valued,
        labelled(scipy.sparse.csr_array), vectors("b", float), partial,
    ]  # fmt: skip
    model, expected = (
        train(bag_of(partitions), client=client, min_freq=2),
        alone(partitions, min_freq=2),
    )
    assert_same_optimum(model, expected)
    with pytest.raises(ValueError, match="expected a vector of 3 numbers"):
        model.predict([[{"b": np.ones(2)}]])


def test_a_warm_start_keeps_features_that_the_new_data_lacks(client):
    warm = fastcrf.train([[{"old": "word"}, TOKEN]], [["OLD", "I-X"]])
    options = {"warm_start": warm, "min_freq": 2, "max_iterations": 2}
    model = train(bag_of(PARTITIONS), client=client, **options)
    assert_same_optimum(model, alone(PARTITIONS, **options))
    assert ("old:word", "OLD") in model.state_features


def test_held_out_data_stops_the_fit_where_it_does_on_one_machine(client):
    X_dev, y_dev = zip(*sentences(9), strict=True)
    options = {"X_dev": X_dev, "y_dev": y_dev, "early_stopping": 2, "labels": LABELS[::-1]}
    model, expected = (
        train(bag_of(PARTITIONS), client=client, **options),
        alone(PARTITIONS, **options),
    )
    assert_same_optimum(model, expected)
    assert [s.dev_accuracy for s in model.history] == [s.dev_accuracy for s in expected.history]


def test_a_tight_tolerance_is_met_in_double_precision(client):
    options = {"epsilon": 1e-9, "period": 0}
    model, expected = (
        train(bag_of(PARTITIONS[1:4]), client=client, **options),
        alone(PARTITIONS[1:4], **options),
    )
    assert model.history[-1].loss == pytest.approx(expected.history[-1].loss, rel=1e-12)


def test_a_tree_of_workers_gets_the_weights_once_each_and_passes_one_gradient_up():
    with cluster(workers=7, threads=2, processes=False) as client:
        model = train(bag_of(PARTITIONS), client=client, max_iterations=4)
        logs = [list(worker.transfer_incoming_log) for worker in client.cluster.workers.values()]
    assert_same_optimum(model, alone(PARTITIONS, max_iterations=4))

    def received(*prefixes):
        keys = [[str(key) for entry in log for key in entry["keys"]] for log in logs]
        return sorted(sum(key.startswith(prefixes) for key in each) for each in keys)

    rounds = received("weights")[-1]
    assert 5 <= rounds <= 8
    assert (
        received("weights") == [0] * 4 + [rounds] * 3
    )  # the top four have them from the scheduler
    assert received("evaluate", "add") == [0] * 6 + [3 * rounds]


def test_the_corpus_stays_on_the_workers_and_is_freed_afterwards(client):
    def local(seed):  # a lock does not pickle, so these pairs cannot travel
        return [(Unpicklable(x), y) for x, y in sentences(seed)]

    class Unpicklable(list):
        def __reduce__(self):
            return list, (threading.Lock(),)

    bag = dask.bag.range(3, npartitions=3).map(local).flatten()
    model = train(bag, client=client, max_iterations=2)
    assert_same_optimum(model, alone(map(sentences, range(3)), max_iterations=2))
    deadline = time.monotonic() + 20
    while any(client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("pair", "options", "error", "message"),
    [
        (([TOKEN, {"n": np.nan}], ["O", "O"]), {}, ValueError, "token 1, attribute 'n': values"),
        (([TOKEN], ["O", "O"]), {}, ValueError, "expected a label for each of its 1 tokens"),
        (([TOKEN], [1.5]), {}, TypeError, "token 0: a label must be"),
        (([TOKEN], ["Z"]), {"labels": LABELS}, ValueError, "token 0: label 'Z' is not among"),
        ([TOKEN], {}, TypeError, "expected a pair"),
        (([{"v": np.ones(3)}], ["O"]), {}, ValueError, "expected a vector of 2 numbers, got 3"),
        (([TOKEN] * 2, ["O", "I-X"]), {"constraints": "BIO"}, ValueError, "token 1: the constr"),
    ],
)
def test_bad_input_names_its_partition_and_sequence(client, pair, options, error, message):
    first = [*PARTITIONS[0], ([{"v": np.ones(2)}], ["O"])]
    partitions = [first, [], [*PARTITIONS[2], ([], []), pair, *PARTITIONS[1]], PARTITIONS[1]]
    with pytest.raises(error, match=f"^partition 2, sequence 21[,:] .*{message}"):
        train(bag_of(partitions), client=client, **options)


def test_an_error_in_the_bags_own_steps_names_its_partition(client):
    bag = dask.bag.from_sequence(["0", "1", "two"], npartitions=3).map(int).map(sentences).flatten()
    with pytest.raises(ValueError, match=r"(?s)invalid literal.*partition 2 of the bag"):
        train(bag, client=client)


@pytest.mark.parametrize("partitions", [[[], []], [[([TOKEN], [None])]]])
def test_a_corpus_without_labels_is_refused(client, partitions):
    with pytest.raises(ValueError, match="no training data"):
        train(bag_of(partitions), client=client)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"data": PARTITIONS[0]}, TypeError, "must be a Dask bag"),
        ({"data": []}, ValueError, "no files"),
        ({"data": "-"}, ValueError, "standard input"),
        ({"encoding": "latin-1"}, ValueError, "for corpus files"),
        ({"algorithm": "lbgfs"}, ValueError, "must be one of"),
        ({"algorithm": "ap"}, ValueError, "must be 'lbfgs', got 'ap'"),
        ({"c3": 1}, ValueError, "no option c3"),
        ({"client": "127.0.0.1"}, TypeError, "must be a distributed.Client"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        train(**{"data": bag_of(PARTITIONS), **arguments})


def test_a_persisted_bag_serves_several_fits(client):
    bag = client.persist(bag_of(PARTITIONS))
    for c2 in (1, 2):
        options = {"c2": c2, "max_iterations": 2}
        assert_same_optimum(train(bag, client=client, **options), alone(PARTITIONS, **options))


def test_the_current_client_is_the_default(client):
    workers = list(client.nthreads())

    def on_its_workers(seed):
        from distributed import get_worker

        assert get_worker().address in workers
        return sentences(seed)

    with client.as_current():
        model = train(dask.bag.range(2, 2).map(on_its_workers).flatten(), max_iterations=1)
    assert_same_optimum(model, alone([sentences(0), sentences(1)], max_iterations=1))


def test_without_a_client_a_cluster_runs_on_loopback_for_the_call():
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    def held_out():  # which is read while the cluster is up
        opened.update(listening() - before)
        yield [TOKEN]

    before, opened = listening(), set()
    options = {"max_iterations": 2, "n_jobs": 1}
    model = train(bag_of(PARTITIONS), X_dev=held_out(), y_dev=[["O"]], **options)
    assert_same_optimum(model, alone(PARTITIONS, **options))
    assert {address.ip for address in opened} == {"127.0.0.1"}
    assert not opened & listening()


def test_templates_find_a_frames_columns_by_name_in_every_partition(client):
    frame, labels = pd.DataFrame({"word": ["N", "V"], "class": ["V", "N"]}), ["x", "y"]
    partitions = [[(frame, labels)], [(frame[["class", "word"]], labels)]]
    model = train(bag_of(partitions), client=client, templates="U%x[0,0]")
    assert_same_optimum(model, alone([partitions[0]] * 2, templates="U%x[0,0]"))


def test_a_column_that_changes_kind_between_partitions_is_noticed(client):
    numbers, labels = pd.DataFrame({"c": [3, 4]}), ["x", "y"]
    with pytest.warns(UserWarning, match="'c' holds numbers in some places and categories"):
        train(bag_of([[(numbers, labels)], [(numbers.astype("category"), labels)]]), client=client)
