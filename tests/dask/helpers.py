"""Clusters on loopback, and data whose optimum one machine knows."""

from contextlib import contextmanager

import dask
import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastcrf

LABELS = ["O", "B-X", "I-X"]


@contextmanager
def cluster(workers=2, threads=1, **options):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any port for its health page
            **options,
        ) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


def sentences(seed, count=30):
    """Words that mostly, but not always, give their well-formed BIO labels away."""
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        tags = [int(rng.integers(2))]
        for _ in range(rng.integers(7)):
            tags.append(int(rng.integers(3 if tags[-1] else 2)))
        words = [f"w{4 * tag + rng.integers(6)}" for tag in tags]
        tokens = [{"word": word, "rare": f"r{rng.integers(150)}"} for word in words]
        pairs.append((tokens, [LABELS[tag] for tag in tags]))
    return pairs


def bag_of(partitions):
    return dask.bag.from_delayed([dask.delayed(each, traverse=False) for each in partitions])


def alone(partitions, **options):
    X, y = zip(*(pair for partition in partitions for pair in partition), strict=True)
    return fastcrf.train(X, y, **options)


def assert_same_optimum(model, expected):
    assert model.history[-1].loss == pytest.approx(expected.history[-1].loss, rel=1e-4)
    assert model.labels == expected.labels
    for ours, theirs in [
        (model.state_features, expected.state_features),
        (model.edge_features, expected.edge_features),
        (model.transition_features, expected.transition_features),
    ]:
        if not expected.options["c1"]:
            assert list(ours) == list(theirs)
        for feature in ours | theirs:
            assert ours.get(feature, 0) == pytest.approx(theirs.get(feature, 0), abs=0.02), feature
