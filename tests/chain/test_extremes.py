"""Inputs on which scaled or float32 arithmetic goes wrong unless it is watched."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcrf import Constraints, LinearChain
from tests.chain.checks import check_every_method, random_chain
from tests.oracle import Recursion

LABELS = ["O", "B-a", "I-a", "B-b", "I-b"]
BIO = Constraints.from_scheme(LABELS, "BIO")


@pytest.mark.parametrize("barrier", [-np.inf, -10000.0])
@pytest.mark.parametrize(
    "leads",
    [[(0, 40), (1, 100)], [(0, 200), (1, 300)], [(0, 40), (1, 100), (0, 40)], [(0, 18), (1, 18)],
     [(0, 160), (1, 330), (0, 160)]],
    ids=["late", "late in float64", "lost both ways", "a tie", "lost both ways in float64"],
)  # fmt: skip
def test_a_tag_that_underflows_can_still_win(dtype, barrier, leads):
    leader = np.concatenate([np.full(steps, tag) for tag, steps in leads])
    chain = LinearChain([[0, barrier], [barrier, 0]])
    check_every_method(chain, 5 * np.eye(2, dtype=dtype)[leader][None], oracle=Recursion)


@pytest.mark.parametrize("gap", [30, 60, 70, 80, 87, 89, 104, 120, 680, 709, 746, 1e4])
def test_a_forbidden_transition_between_confident_tags(dtype, gap):
    emissions = np.array([[[gap, 0], [0, gap], [0, 1]]], dtype)
    check_every_method(LinearChain([[0, -np.inf], [0, 0]]), emissions)
    check_every_method(LinearChain([[0, -gap], [-gap, -gap]], [0, -gap], [-gap, 0]), emissions)
    check_every_method(LinearChain(np.zeros((2, 2)), [-np.inf, 0], [0, -np.inf]), emissions)


@pytest.mark.parametrize("scale", [10, 30, 100, 1e3, 1e4])
@pytest.mark.parametrize("constraints", ["none", "exact", "-10000"])
def test_confident_emissions_mixed_with_mild_ones(rng, dtype, scale, constraints):
    chain = random_chain(rng, 5, constraints=BIO if constraints == "exact" else None)
    if constraints == "-10000":
        chain = LinearChain(np.where(BIO.transitions, chain.transitions, -10000))
    emissions = rng.standard_normal((6, 20, 5))
    emissions[::2] *= scale
    check_every_method(chain, emissions.astype(dtype), oracle=Recursion, slack=max(5, scale / 100))


@pytest.mark.parametrize("scale", [4, 30, 1e4])
def test_large_transitions(rng, dtype, scale):
    chain = LinearChain(scale * rng.standard_normal((4, 4)), scale * rng.standard_normal(4))
    emissions = scale * rng.standard_normal((4, 12, 4)).astype(dtype)
    check_every_method(chain, emissions, oracle=Recursion, slack=max(5, scale / 100))


def test_what_cannot_happen_has_probability_exactly_zero(rng, dtype):
    chain, emissions = random_chain(rng, 5, constraints=BIO), np.zeros((4, 5), dtype)
    emissions[1, 1:3] = -np.inf  # which also rules out I-a at the next token
    emissions[2, 2] = 40
    tokens, pairs = Recursion(chain, emissions).expected_counts()
    assert not chain.marginals(emissions)[tokens == 0].any()
    assert not chain.pair_marginals(emissions)[pairs == 0].any()
    _, gradients = chain.nll_and_grad(emissions, [0, 0, 0, 0])
    assert not gradients.transitions[~BIO.transitions].any()
    assert not gradients.start[~BIO.start].any()


def test_the_lowest_float_works_as_a_mask(rng, dtype):
    chain, emissions = random_chain(rng, 3), rng.standard_normal((1, 4, 3)).astype(dtype)
    emissions[0, :, 1] = -np.inf
    masked = np.nan_to_num(emissions)
    for method in (chain.log_partition, chain.marginals, chain.entropy):
        assert_allclose(method(masked), method(emissions))
    assert_array_equal(chain.viterbi(masked).tags, chain.viterbi(emissions).tags)


@pytest.mark.parametrize("offset", [-3e38, -1e9, 1e9, 3e38])
def test_a_huge_constant_row_changes_no_loss_or_path(rng, dtype, offset):
    chain, emissions = random_chain(rng, 4), rng.standard_normal((8, 6, 4)).astype(dtype)
    emissions[:, 2:4] = 0
    shifted, tags = emissions.copy(), rng.integers(4, size=(8, 6))
    shifted[:, 2:4] = offset
    for labels in (tags, np.eye(4, dtype=bool)[tags]):
        assert_allclose(chain.nll(shifted, labels), chain.nll(emissions, labels))
    assert_allclose(chain.entropy(shifted), chain.entropy(emissions))
    assert_array_equal(chain.viterbi(shifted).tags, chain.viterbi(emissions).tags)


def test_float32_viterbi_keeps_small_gaps_far_behind_a_dead_end(each_isa):
    transitions = np.array([[0, -np.inf, -np.inf], [-np.inf, 0, 0], [-np.inf, 0, 0]])
    chain = LinearChain(transitions, end=[-np.inf, 0, 0])
    emissions = np.tile(np.float32([200, 0, 1e-4]), (100, 1))
    assert (chain.viterbi(emissions).tags == 2).all()


@pytest.mark.parametrize(("length", "lead"), [(100_000, 5), (2000, 200), (200, 255)])
def test_float32_viterbi_keeps_the_small_gains_of_a_path_that_comes_back(each_isa, length, lead):
    emissions = np.zeros((length, 2), np.float32)
    emissions[: length // 2, 0] = emissions[length // 2 :, 1] = lead
    emissions[length * 2 // 5 : length // 2, 1] = gain = 1e-9 * length * lead
    emissions[-1, 0] = gain * length / 20  # half of what the other path gained while behind
    assert (LinearChain([[0, -np.inf], [-np.inf, 0]]).viterbi(emissions).tags == 1).all()


LOWEST = float(np.finfo(np.float32).min)


@pytest.mark.parametrize(
    ("chain", "emissions"),
    [
        (([[0, LOWEST], [LOWEST, 0]],), [[0, LOWEST], [LOWEST, 0], [0, 0]]),
        ((np.zeros((3, 3)), [-np.inf, 0, 0]), [[1e17, 0, 1]]),
        ((np.full((2, 2), -1e20),), [[0, 1], [0, 1], [2, 0]]),
        (([[0, -np.inf], [0, 1e20]], [0, -1e20]), [[0, 1], [0, 1]]),
        ((np.zeros((2, 2)), [-np.inf, 0]), [[1e308, -1e308]]),
    ],
)
def test_scores_that_swamp_the_rest_are_refused(each_isa, chain, emissions):
    chain = LinearChain(*chain)
    for method in (chain.log_partition, chain.marginals, chain.entropy, chain.viterbi):
        with pytest.raises(ValueError, match="overflow what float64 can add and compare"):
            method(emissions)


def test_a_mask_of_minus_1e9_that_must_be_broken_still_works(each_isa):
    emissions = np.array([[[0, -1e9], [-1e9, 0], [0, 1]]])
    check_every_method(LinearChain([[0, -1e9], [-1e9, 0]]), emissions, slack=1e5)


@pytest.mark.parametrize("weight", [1e-50, 1e36])
def test_extreme_weights_scale_the_transition_gradient(dtype, weight):
    chain, emissions = LinearChain(np.zeros((2, 2))), np.zeros((2001, 2), dtype)
    _, gradients = chain.nll_and_grad(emissions, np.zeros(2001, int), weight)
    assert_allclose(gradients.transitions / weight, [[-1500, 500], [500, 500]])


def test_float32_holds_up_over_100000_tokens(rng, each_isa):
    chain = random_chain(rng, 9)
    single = 2 * rng.standard_normal((100_000, 9), np.float32)
    double, tags = single.astype(float), rng.integers(9, size=100_000)
    assert chain.log_partition(single) == pytest.approx(chain.log_partition(double), rel=1e-7)
    assert_allclose(chain.marginals(single), chain.marginals(double), atol=1e-5)
    assert chain.viterbi(single).scores == pytest.approx(chain.viterbi(double).scores, abs=1e-4)
    gradients = [chain.nll_and_grad(each, tags)[1].transitions for each in (single, double)]
    assert_allclose(*gradients, atol=0.01)


def test_denormals_are_back_on_after_a_call(dtype):
    chain, emissions = LinearChain(np.zeros((2, 2))), np.zeros((3, 2), dtype)
    chain.marginals(emissions), chain.viterbi(emissions), chain.nbest(emissions, 2)
    assert (np.array([1e-308]) / 1000).view(np.int64) > 0


def test_the_most_tags_allowed(rng):
    emissions = rng.standard_normal((3, 4096), np.float32)
    chain = LinearChain(np.zeros((4096, 4096), np.float32))
    expected = np.log(np.exp(emissions.astype(float)).sum(axis=1)).sum()
    assert chain.log_partition(emissions) == pytest.approx(expected, rel=1e-5)
    assert_array_equal(chain.viterbi(emissions).tags, emissions.argmax(axis=1))
