"""The sample that preconditions the columns is that of one machine."""

import numpy as np
import pytest

from fastcrf.dask import train
from tests.dask.helpers import alone, assert_same_optimum, bag_of, sentences


def correlated(seed, names):
    """Each token gets vectors whose numbers are nearly equal, and tell something of its label."""
    rng = np.random.default_rng(seed)

    def vectors(label):
        shared = 3 * rng.normal()
        return {name: shared + 0.2 * rng.normal(len(label) * np.arange(3)) for name in names}

    return [
        ([token | vectors(label) for token, label in zip(x, y, strict=True)], y)
        for x, y in sentences(seed)
    ]


PARTITIONS = [correlated(*each) for each in enumerate(["b", "ab", "", "ba", "c", "abc"])]


def test_each_step_is_that_of_one_machine(client):
    model = train(bag_of(PARTITIONS), client=client, max_iterations=6)
    expected = [step.loss for step in alone(PARTITIONS, max_iterations=6).history]
    assert [step.loss for step in model.history] == pytest.approx(expected, rel=1e-3)


def test_a_warm_start_whose_columns_come_in_another_order(client):
    options = {"warm_start": alone(PARTITIONS[::-1][:2], max_iterations=2), "min_freq": 2}
    model = train(bag_of(PARTITIONS), client=client, **options)
    assert_same_optimum(model, alone(PARTITIONS, **options))
