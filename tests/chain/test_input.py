"""Layouts, conversions and refusals."""

import copy
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcrf import IGNORE, Constraints, LinearChain
from fastcrf.chain.batch import Batch
from tests.chain.checks import random_chain

CHAIN = random_chain(np.random.default_rng(1), 3)
METHODS = {
    "score": lambda chain, x, y, **o: chain.score(x, y, **o),
    "log_partition": lambda chain, x, y, **o: chain.log_partition(x, **o),
    "nll": lambda chain, x, y, **o: chain.nll(x, y, **o),
    "nll_and_grad": lambda chain, x, y, **o: chain.nll_and_grad(x, y, **o)[1].emissions,
    "viterbi": lambda chain, x, y, **o: chain.viterbi(x, **o).tags,
    "nbest": lambda chain, x, y, **o: chain.nbest(x, 2, **o).scores,
    "marginals": lambda chain, x, y, **o: chain.marginals(x, **o),
    "pair_marginals": lambda chain, x, y, **o: chain.pair_marginals(x, **o),
    "entropy": lambda chain, x, y, **o: chain.entropy(x, **o),
    "sample": lambda chain, x, y, **o: chain.sample(x, 2, 0, **o),
}
PER_TOKEN = {"nll_and_grad", "viterbi", "marginals", "pair_marginals"}


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"sample"}))
def test_padded_packed_and_single_input_give_the_same_bits(rng, dtype, name):
    chain, method, lengths = random_chain(rng, 11), METHODS[name], np.array([3, 0, 6, 1, 6])
    emissions, tags = rng.normal(size=(5, 6, 11)).astype(dtype), rng.integers(11, size=(5, 6))
    mask = np.arange(6) < lengths[:, None]
    padded = method(chain, emissions, tags, lengths=lengths)
    assert_array_equal(method(chain, emissions, tags, mask=mask), padded)
    packed = method(chain, emissions[mask], tags[mask], lengths=lengths)
    assert_array_equal(packed, padded[mask] if name in PER_TOKEN else padded)
    for b in range(5):
        single = method(chain, emissions[b], tags[b], mask=mask[b])
        assert single.shape == padded[b].shape
        assert_array_equal(single, padded[b])


def test_packed_nbest_and_samples_have_a_row_for_each_rank(rng):
    emissions, lengths = rng.standard_normal((3, 4, 3)), np.array([1, 0, 4])
    mask = np.arange(4) < lengths[:, None]
    padded = CHAIN.nbest(emissions, 5, lengths=lengths).tags.swapaxes(0, 1)
    assert_array_equal(CHAIN.nbest(emissions[mask], 5, lengths=lengths).tags, padded[:, mask])
    certain = 100 * np.eye(3)[[2, 0, 1, 1, 2]]
    assert_array_equal(CHAIN.sample(certain, 2, lengths=lengths), [[2, 0, 1, 1, 2]] * 2)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("shape", [(0, 4), (2, 0), (0, 0), (0,)])
def test_empty_input_gives_empty_or_zero_results(name, shape):
    result = METHODS[name](CHAIN, np.zeros((*shape, 3)), np.zeros(shape, int))
    assert not (result[..., 0] if name == "nbest" else result).any()
    assert result.shape[: len(shape) - 1] == shape[:-1]


def test_an_empty_packed_batch():
    assert CHAIN.nll(np.zeros((0, 3)), [], lengths=[]).shape == (0,)


@pytest.mark.parametrize("name", METHODS)
def test_any_kind_of_array_is_converted_and_left_unchanged(rng, name):
    plain, tags = rng.integers(-4, 4, (2, 4, 3)).astype(float), rng.integers(3, size=(2, 4))
    mask = np.array([[1, 0, 1, 1], [0, 1, 1, 0]])
    expected = METHODS[name](CHAIN, plain, tags, mask=mask.astype(bool))
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), offset=1).reshape(plain.shape)
    kinds = [plain.tolist(), plain.astype(np.int8), plain.astype(">f8"), np.asfortranarray(plain),
             plain.repeat(2, axis=1)[:, ::2], unaligned, plain.astype(np.longdouble)]  # fmt: skip
    for emissions in kinds:
        result = METHODS[name](CHAIN, emissions, tags.astype(np.uint8), mask=mask.astype(float))
        assert_array_equal(result, expected)
        assert_array_equal(emissions, plain)


@pytest.mark.parametrize("name", METHODS)
def test_time_major_emissions_are_read_in_place(rng, dtype, name):
    chain = random_chain(rng, 3, constraints=Constraints.from_scheme("OBI", "BIO"))
    view = rng.standard_normal((6, 5, 3)).astype(dtype).swapaxes(0, 1)
    view[::2] *= 1000  # so that every kernel reads them
    tags, mask = rng.integers(2, size=(5, 6)), rng.random((5, 6)) < 0.8
    expected = METHODS[name](chain, view.copy(), tags, mask=mask)
    assert_array_equal(METHODS[name](chain, view, tags, mask=mask), expected)
    assert Batch(view, 3, None, None).emissions is view


def test_half_precision_runs_as_float32():
    assert CHAIN.marginals(np.zeros((2, 3), np.float16)).dtype == np.float32
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    assert CHAIN.marginals(np.zeros((2, 3), bfloat16)).dtype == np.float32


def test_a_chain_is_immutable_and_owns_its_scores():
    transitions = np.zeros((2, 2))
    chain = LinearChain(transitions)
    transitions[:] = 5
    assert chain.score(np.zeros((2, 2)), [0, 1]) == 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        chain.transitions.flags.writeable = True
    with pytest.raises(AttributeError):
        chain.start = np.ones(2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda chain: pickle.loads(pickle.dumps(chain))])
def test_a_copied_chain_keeps_its_scores_and_constraints(rng, clone):
    chain = random_chain(rng, 3, constraints=Constraints.from_scheme("OBI", "BIO"))
    emissions = rng.standard_normal((5, 3))
    assert_array_equal(clone(chain).marginals(emissions), chain.marginals(emissions))
    assert clone(chain).constraints == chain.constraints


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_and_infinity_are_refused_with_their_place(dtype, name, value):
    emissions, mask = np.zeros((3, 4, 19), dtype), np.ones((3, 4), bool)
    emissions[1, 0, 0] = emissions[1, 2, 18] = emissions[2, 1, 1] = value
    mask[1, 0] = False
    chain = LinearChain(np.zeros((19, 19)))
    with pytest.raises(ValueError, match=f"got {value} for tag 18 at sequence 1, position 2"):
        METHODS[name](chain, emissions, np.zeros((3, 4), int), mask=mask)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"score", "log_partition"}))
def test_no_path_is_an_error_but_for_the_partition(dtype, name):
    chain, emissions = LinearChain([[0, -np.inf], [0, 0]]), np.zeros((5, 2), dtype)
    emissions[2, 1] = emissions[4, 0] = emissions[3, 1] = -np.inf
    assert np.isneginf(chain.log_partition(emissions, lengths=[2, 3])).tolist() == [False, True]
    with pytest.raises(ValueError, match=r"no path .* sequence 1, position 2"):
        METHODS[name](chain, emissions, np.zeros(5, int), lengths=[2, 3])


@pytest.mark.parametrize("name", ["score", "nll", "nll_and_grad"])
@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([0, IGNORE, 2], "forbidden.* tag 2 at sequence 0, position 2"),
        ([2, 0, 0], "forbidden.* tag 2 at sequence 0, position 0"),
        ([0, 3, 0], r"from 0 to 2, or IGNORE \(-100\), got 3 at sequence 0, position 1"),
        ([0, 0, -1], "got -1 at sequence 0, position 2"),
        ([0, 2**32, 0], "got 4294967296 at sequence 0, position 1"),
        (np.array([0, 2**64 - 100, 0], np.uint64), r"from 0 to 2, but tags\[1\] is 184467"),
        (np.eye(3, dtype=bool)[[0, 2, 0]], "candidate tags at sequence 0, position 1"),
        (np.zeros((3, 3), bool), "candidate tags at sequence 0, position 0"),
    ],
)
def test_impossible_tags_are_refused_with_their_place(name, tags, message):
    chain = LinearChain(np.zeros((3, 3)), constraints=Constraints.from_scheme("OBI", "BIO"))
    with pytest.raises(ValueError, match=message):
        METHODS[name](chain, np.zeros((3, 3)), tags)


@pytest.mark.parametrize("name", ["score", "log_partition", "viterbi", "nbest"])
def test_sums_beyond_float64_are_refused(name):
    with pytest.raises(ValueError, match="overflow"):
        METHODS[name](CHAIN, np.full((3, 3), 1e308), [0, 0, 0])


X, Y = np.zeros((2, 4, 3)), np.zeros((2, 4), int)
REFUSALS = [
    (lambda: LinearChain(np.zeros((2, 3))), ValueError, "square matrix, got shape (2, 3)"),
    (lambda: LinearChain(np.zeros((0, 0))), ValueError, "from 1 to 4,096 tags, got 0"),
    (lambda: LinearChain(np.broadcast_to(0, (10**6,) * 2)), ValueError, "tags, got 1,000,000"),
    (lambda: LinearChain(np.zeros((4097, 4097))), ValueError, "4,096 tags, got 4,097"),
    (lambda: LinearChain([[0, np.nan], [0, 0]]), ValueError, "transitions[0, 1] is nan"),
    (lambda: LinearChain(np.eye(2), end=[0, np.inf]), ValueError, "end[1] is inf"),
    (lambda: LinearChain(np.eye(2), [0]), ValueError, "start must have shape (2,)"),
    (lambda: LinearChain(None), TypeError, "real numbers, got dtype object"),
    (lambda: LinearChain(np.eye(2), constraints="BIO"), TypeError, "from_scheme"),
    (lambda: LinearChain(np.eye(2), constraints=Constraints([[1]])), ValueError, "got (1, 1)"),
    (lambda: LinearChain.from_start_stop(np.eye(2), 0, 2), ValueError, "stop_tag must be from"),
    (lambda: CHAIN.viterbi(np.zeros((2, 4))), ValueError, "3 tags, got (2, 4)"),
    (lambda: CHAIN.viterbi(np.zeros(3)), ValueError, "got (3,)"),
    (lambda: CHAIN.viterbi([np.zeros((1, 3)), np.zeros((2, 3))]), ValueError, "rectangular"),
    (lambda: CHAIN.viterbi(X + 1j), TypeError, "complex128"),
    (lambda: CHAIN.viterbi([["1", "2", "3"]]), TypeError, "real numbers"),
    (lambda: CHAIN.viterbi(np.ma.masked_equal(X, 0)), TypeError, "masked array"),
    (lambda: CHAIN.viterbi(X, lengths=[1, 5]), ValueError, "0 to 4, but lengths[1] is 5"),
    (lambda: CHAIN.viterbi(X, lengths=[-1, 2]), ValueError, "lengths[0] is -1"),
    (lambda: CHAIN.viterbi(X, lengths=[1]), ValueError, "lengths must have shape (2,)"),
    (lambda: CHAIN.viterbi(X, lengths=[1.0, 2.0]), TypeError, "integers, got dtype float64"),
    (lambda: CHAIN.viterbi(X[0], lengths=[1, 2]), ValueError, "the 4 rows of emissions, got 3"),
    (lambda: CHAIN.viterbi(X[0], lengths=4), ValueError, "shape (B,), got ()"),
    (lambda: CHAIN.viterbi(X, lengths=[4, 4], mask=Y), ValueError, "not both"),
    (lambda: CHAIN.viterbi(X, mask=Y.T), ValueError, "mask must have shape (2, 4)"),
    (lambda: CHAIN.viterbi(X, mask=Y + 0.5), ValueError, "mask[0, 0] is 0.5"),
    (lambda: CHAIN.nll(X, Y[0]), ValueError, "tags must have shape (2, 4)"),
    (lambda: CHAIN.nll(X, Y * 1.0), TypeError, "tags must hold integers"),
    (lambda: CHAIN.nll(X, Y > 0), ValueError, "boolean tags must have shape (2, 4, 3)"),
    (lambda: CHAIN.nll_and_grad(X, Y, [1]), ValueError, "sample_weight must have shape (2,)"),
    (lambda: CHAIN.nll_and_grad(X, Y, [1, np.nan]), ValueError, "sample_weight[1] is nan"),
    (lambda: CHAIN.nbest(X, 0), ValueError, "at least 1, got 0"),
    (lambda: CHAIN.sample(X, 1.5), TypeError, "n must be an integer, got 1.5"),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_bad_arguments_say_what_was_expected_and_what_came(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()
