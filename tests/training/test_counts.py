"""The counts of transitions under partial labels."""

import itertools
import tracemalloc

import numpy as np

from fastcrf.training.data import read_training
from fastcrf.training.settings import Settings


def counted(y, labels, sample_weight=None):
    encoding = Settings("lbfgs", {}).new_encoding(None, labels)
    data = read_training([[["a"]] * len(each) for each in y], y, encoding, sample_weight)
    tracemalloc.start()
    chain, peak = data.count(0)[1].chain, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.vstack(chain), peak


def test_each_path_through_the_candidates_gets_an_equal_share():
    y, weights = [[{0, 1}, {1, 2, 3}, {2}, {0, 3}], [], [{3}], [{1}, {1, 2}]], [2, 1, 3, 0.5]
    expected = np.zeros((6, 4))
    for candidates, weight in zip(y, weights, strict=True):
        paths = list(itertools.product(*candidates))
        for path in filter(None, paths):
            for cell in [*itertools.pairwise(path), (4, path[0]), (5, path[-1])]:
                expected[cell] += weight / len(paths)
    np.testing.assert_allclose(counted(y, range(4), weights)[0], expected)


def test_memory_follows_the_candidates_and_not_their_pairs():
    chain, peak = counted([[set(range(200))] * 100], range(200))
    np.testing.assert_allclose(chain[:200], 99 / 200**2)
    assert peak < 100 * 200 * 200  # a byte for each pair
