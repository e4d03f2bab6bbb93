"""Views of encoded sequences, against the matrix that they were made from."""

import numpy as np
import pytest

from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import Examples, Features, Tokens
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.targets import Targets

SIZE, DENSE = 20_000, np.array([4, 1], np.int32)


@pytest.fixture
def examples_and_matrix(rng):
    """Attribute 1 is both a dense column and listed, and a token may list an attribute twice."""
    sizes = rng.integers(4, size=SIZE)
    attributes = rng.choice(np.array([0, 1, 2, 3, 5], np.int32), sizes.sum())
    values = rng.integers(-2, 3, sizes.sum()).astype(float)
    dense, matrix = rng.integers(3, size=(SIZE, 2)).astype(np.float32), np.zeros((SIZE, 6))
    matrix[:, DENSE] = dense
    np.add.at(matrix, (np.arange(SIZE).repeat(sizes), attributes), values)
    tokens = Tokens(bounds_of(sizes), attributes, values)
    return Examples(np.array([SIZE]), tokens, dense, DENSE), matrix


@pytest.mark.parametrize("attributes", [[], [2], [4], [0, 1, 3, 4]])
@pytest.mark.parametrize("count", [0, 5, SIZE])
def test_a_matrix_has_the_chosen_tokens_and_attributes(rng, examples_and_matrix, attributes, count):
    examples, matrix = examples_and_matrix
    chosen, attributes = rng.integers(SIZE, size=count), np.array(attributes, np.intp)
    assert np.array_equal(examples.matrix(attributes, chosen), matrix[np.ix_(chosen, attributes)])


def test_the_entries_add_up_to_the_matrix(examples_and_matrix):
    examples, matrix = examples_and_matrix
    rows, attributes, values = examples.entries(without=np.array([2, 4]))
    total = np.zeros_like(matrix)
    np.add.at(total, (rows, attributes), values)
    assert values.all()
    assert np.array_equal(total, matrix * [1, 1, 0, 1, 0, 1])


def test_runs_keep_their_tokens_tags_and_candidates(examples_and_matrix):
    examples, matrix = examples_and_matrix
    targets = Targets(np.arange(SIZE, dtype=np.int16), np.array([[3, 7], [5, 8], [11, 9]]))
    runs = Labelled(examples, targets, np.ones(1)).runs(*np.array([[2, 10], [2, 3]]), np.ones(2))
    chosen = [2, 3, 10, 11, 12]
    assert np.array_equal(runs.examples.matrix(np.arange(6), np.arange(5)), matrix[chosen])
    assert runs.targets.tags.tolist() == chosen
    assert runs.targets.candidates.tolist() == [[1, 7], [3, 9]]


def test_features_give_back_the_keys_that_they_were_made_from():
    keys = np.array([1, 2, 9, 11])
    assert Features.from_keys(keys, 5, 3).keys().tolist() == keys.tolist()
