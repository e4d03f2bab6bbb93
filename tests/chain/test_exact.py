"""Every method against enumeration, for each instruction set and precision."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from fastcrf import IGNORE, Constraints, LinearChain
from tests.chain.checks import check_every_method, check_nbest, random_chain
from tests.oracle import Enumeration, Recursion

BIO = Constraints.from_scheme(["O", "B", "I"], "BIO")


@pytest.mark.parametrize(("num_tags", "length"), [(1, 4), (2, 7), (3, 5), (5, 3), (9, 2), (17, 1)])
def test_every_method_matches_enumeration_on_any_mask(rng, dtype, num_tags, length):
    emissions = 2 * rng.standard_normal((11, length, num_tags)).astype(dtype)
    mask = rng.random((11, length)) < 0.7
    mask[0], mask[1] = True, False
    emissions[~mask] = np.nan
    tags = np.where(mask, rng.integers(num_tags, size=mask.shape), 10**9)
    check_every_method(random_chain(rng, num_tags), emissions, mask, tags=tags)


def test_the_recursion_oracle_matches_enumeration(rng):
    chain, emissions = random_chain(rng, 3, constraints=BIO), rng.standard_normal((5, 3))
    slow, quick = Enumeration(chain, emissions), Recursion(chain, emissions)
    assert quick.log_partition == pytest.approx(slow.log_partition)
    assert quick.entropy() == pytest.approx(slow.entropy())
    assert quick.best() == slow.best()
    for pair in zip(quick.expected_counts(), slow.expected_counts(), strict=True):
        assert_allclose(*pair)


AROUND_VECTOR_WIDTHS = [n + d for n in (4, 8, 12, 16, 24, 32, 48, 64) for d in (-1, 0, 1)]


@pytest.mark.parametrize("num_tags", [2, 6, *AROUND_VECTOR_WIDTHS, 40, 56, 72, 100, 129])
def test_tag_counts_around_each_vector_and_tile_width(rng, dtype, num_tags):
    lengths = np.array([2, 9, 1, 3, 4, 2, 5, 2, 3])  # so that every number of rows steps together
    emissions = 2 * rng.standard_normal((9, 9, num_tags)).astype(dtype)
    mask = np.arange(9) < lengths[:, None]
    tags = rng.integers(num_tags, size=mask.shape)
    check_every_method(random_chain(rng, num_tags), emissions, mask, oracle=Recursion, tags=tags)


def test_more_sequences_than_a_window_and_more_tokens_than_a_tally(rng, dtype):
    lengths = np.r_[2200, rng.integers(1, 6, 70)]
    mask = np.arange(2200) < lengths[:, None]
    emissions = rng.standard_normal((*mask.shape, 3)).astype(dtype)
    check_every_method(random_chain(rng, 3), emissions, mask, oracle=Recursion)


@pytest.mark.parametrize("constraints", [None, BIO])
def test_partial_labels_sum_over_the_paths_through_the_candidates(rng, dtype, constraints):
    emissions = 2 * rng.standard_normal((6, 5, 3)).astype(dtype)
    candidates = rng.random(emissions.shape) < 0.5
    candidates[..., 1] |= ~candidates[..., 0]
    chain, mask = random_chain(rng, 3, constraints=constraints), rng.random((6, 5)) < 0.8
    mask[0] = False
    check_every_method(chain, emissions, mask, tags=candidates & mask[..., None])


@pytest.mark.parametrize("partial", [False, True])
def test_gradients_match_finite_differences(rng, dtype, partial):
    inputs = [rng.standard_normal(shape) for shape in [(3, 4, 3), (3, 3), 3, 3]]
    inputs[0] = inputs[0].astype(dtype).astype(float)
    tags, weights, lengths = rng.integers(3, size=(3, 4)), np.array([1.0, -0.5, 3.0]), [4, 1, 3]
    if partial:
        tags = np.eye(3, dtype=bool)[tags] | (rng.random((3, 4, 3)) < 0.3)
    chain = LinearChain(*inputs[1:])
    _, gradients = chain.nll_and_grad(inputs[0].astype(dtype), tags, weights, lengths=lengths)

    def loss(which, index, step):
        moved = [array.copy() for array in inputs]
        moved[which][index] += step
        return weights @ LinearChain(*moved[1:]).nll(moved[0], tags, lengths=lengths)

    for which, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            slope = (loss(which, index, 1e-5) - loss(which, index, -1e-5)) / 2e-5
            assert gradient[index] == pytest.approx(slope, abs=3e-6)


@pytest.mark.parametrize("offset", [0, 2**23], ids=["fast", "careful"])
def test_viterbi_ties_go_to_the_lowest_tag_from_the_end(rng, dtype, offset):
    for _ in range(20):
        chain = LinearChain(*(rng.integers(2, size=shape) for shape in [(3, 3), 3, 3]))
        emissions = rng.integers(2, size=(5, 3)).astype(dtype) - offset
        expected = Enumeration(chain, emissions).best()[1]
        assert_array_equal(chain.viterbi(emissions).tags, expected)
        assert_array_equal(chain.nbest(emissions, 3).tags[0], expected)


@pytest.mark.parametrize("num_tags", [31, 33, 70, 130])
def test_skipping_hopeless_predecessors_changes_no_path_or_tie(rng, dtype, num_tags):
    transitions = rng.integers(-2, 3, (num_tags, num_tags)).astype(float)
    transitions[::5, 3] = -np.inf
    chain, shape = LinearChain(transitions), (9, 30, num_tags)
    emissions = rng.integers(-60, 1, shape) // rng.choice([1, 2, 30], (9, 30, 1))
    for rows, path in zip(emissions, chain.viterbi(emissions.astype(dtype)).tags, strict=True):
        assert_array_equal(path, Recursion(chain, rows).best()[1])


def test_ties_among_many_tags_go_to_the_lowest(dtype):
    emissions = np.zeros((20, 150), dtype)
    emissions[:, [70, 71, 140]] = 1
    assert (LinearChain(np.zeros((150, 150))).viterbi(emissions).tags == 70).all()


@pytest.mark.parametrize("n", [1, 2, 7, 88, 89, 90, 300])
def test_nbest_lists_every_allowed_path_once(rng, dtype, n):
    chain, emissions = random_chain(rng, 3, constraints=BIO), rng.normal(size=(5, 3)).astype(dtype)
    check_nbest(Enumeration(chain, emissions), *chain.nbest(emissions, n))


def test_a_shorter_nbest_list_is_the_start_of_a_longer_one_despite_ties():
    chain, emissions = LinearChain(np.zeros((3, 3))), np.zeros((4, 3))
    everything = chain.nbest(emissions, 81)
    check_nbest(Enumeration(chain, emissions), *everything)
    for n in (2, 5, 30):
        assert_array_equal(chain.nbest(emissions, n).tags, everything.tags[:n])


@pytest.mark.parametrize("detour", [0, 2000], ids=["scaled", "log space"])
def test_samples_follow_the_distribution(rng, dtype, detour):
    chain = random_chain(rng, 3, constraints=BIO)
    emissions = 0.5 * rng.standard_normal((3, 3)).astype(dtype)
    emissions[0, 2] += detour  # no path may start with this tag
    truth, draws = Enumeration(chain, emissions), 50_000
    seen = Counter(map(tuple, chain.sample(emissions, draws, rng).tolist()))
    observed, allowed = np.array([seen[path] for path in truth.paths]), truth.probabilities > 0
    assert not observed[~allowed].any()
    assert chisquare(observed[allowed], draws * truth.probabilities[allowed]).pvalue > 1e-3


SCORES = st.floats(-5, 5, width=32) | st.sampled_from([-np.inf, -1e4, -800, -90, 50, 120, 1e4])


@st.composite
def problems(draw):
    num_tags, length = draw(st.integers(1, 4)), draw(st.integers(0, 4))
    shapes = [(num_tags, num_tags), num_tags, num_tags, (2, length, num_tags)]
    scores = [draw(arrays(np.float32, shape, elements=SCORES)) for shape in shapes]
    return *scores, draw(arrays(bool, (2, length)))


@given(problems())
def test_any_scores_give_the_enumerated_answer_or_no_path(dtype, problem):
    *parameters, emissions, dropped = problem
    chain, emissions, mask = LinearChain(*parameters), emissions.astype(dtype), ~dropped
    expected = [Enumeration(chain, emissions[b, mask[b]]).log_partition for b in range(2)]
    if np.isfinite(expected).all():
        check_every_method(chain, emissions, mask, slack=10)
    else:
        assert_allclose(chain.log_partition(emissions, mask=mask), expected, rtol=1e-5, atol=1e-5)
        with pytest.raises(ValueError, match=f"no path .* sequence {np.argmin(expected)}"):
            chain.viterbi(emissions, mask=mask)


def test_ignored_tags_are_removed_like_masked_tokens(rng, dtype):
    chain, emissions = random_chain(rng, 4), rng.standard_normal((5, 6, 4)).astype(dtype)
    tags, mask = rng.integers(4, size=(5, 6)), rng.random((5, 6)) < 0.6
    masked = chain.nll_and_grad(emissions, tags, mask=mask)
    emissions[~mask] = np.nan
    ignored = chain.nll_and_grad(emissions, np.where(mask, tags, IGNORE))
    for pair in zip([masked[0], *masked[1]], [ignored[0], *ignored[1]], strict=True):
        assert_array_equal(*pair)


def test_the_tutorials_matrix_is_read_as_to_from(rng):
    start, stop, matrix = 2, 3, rng.standard_normal((4, 4))
    matrix[start, :] = matrix[:, stop] = -10000
    emissions, tags = rng.standard_normal((3, 4)), [1, 0, 0]
    moves = matrix[1, start] + matrix[0, 1] + matrix[0, 0] + matrix[stop, 0]
    chain = LinearChain.from_start_stop(matrix, start, stop)
    assert chain.score(emissions, tags) == pytest.approx(moves + emissions[[0, 1, 2], tags].sum())
    check_every_method(chain, emissions[None])
