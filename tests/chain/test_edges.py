"""Transitions that differ at each token, for each instruction set and precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import fastcrf
from fastcrf import Constraints, LinearChain
from tests.chain.checks import check_every_method, random_chain
from tests.chain.test_exact import SCORES, problems
from tests.fast_paths import kernel_use
from tests.oracle import Enumeration, Recursion

BIO = Constraints.from_scheme(["O", "B", "I"], "BIO")


def random_scores(rng, dtype, *shape):
    """Emissions and edges."""
    return [2 * rng.standard_normal(each).astype(dtype) for each in (shape, (*shape, shape[-1]))]


def results(chain, emissions, tags, **options):
    """Of every method: those with a row for each token, and then the others."""
    losses, gradients = chain.nll_and_grad(emissions, tags, **options)
    best = chain.viterbi(emissions, **options)
    by_token = [gradients.emissions, gradients.edges, best.tags]
    by_token += [method(emissions, **options) for method in (chain.marginals, chain.pair_marginals)]
    others = [losses, *gradients[1:4], best.scores, chain.nbest(emissions, 3, **options).scores]
    others += [method(emissions, **options) for method in (chain.log_partition, chain.entropy)]
    return by_token, [*others, chain.score(emissions, tags, **options)]


@pytest.mark.parametrize(("num_tags", "length"), [(1, 4), (2, 6), (3, 4), (5, 3)])
def test_every_method_matches_enumeration_on_any_mask(rng, dtype, num_tags, length):
    emissions, edges = random_scores(rng, dtype, 6, length, num_tags)
    mask = rng.random((6, length)) < 0.7
    mask[0], mask[1] = True, False
    edges[~mask | (mask.cumsum(axis=1) == 1)] = np.nan  # the first kept token's are not read either
    tags = rng.integers(num_tags, size=mask.shape)
    check_every_method(random_chain(rng, num_tags), emissions, mask, edges=edges, tags=tags)


@pytest.mark.parametrize("num_tags", [4, 7, 8, 9, 16, 17, 33, 70])
def test_tag_counts_around_each_vector_width(rng, dtype, num_tags):
    emissions, edges = random_scores(rng, dtype, 3, 10, num_tags)
    chain, mask = random_chain(rng, num_tags), np.arange(10) < np.c_[[3, 1, 10]]
    if num_tags == 70:  # which would take sparse steps without edges
        chain = LinearChain(np.eye(70))
    check_every_method(chain, emissions, mask, edges=edges, oracle=Recursion)


def test_more_steps_than_a_tally(rng, dtype):
    emissions, edges = random_scores(rng, dtype, 1, 300, 3)
    check_every_method(random_chain(rng, 3), emissions, edges=edges, oracle=Recursion)


def test_partial_labels_constraints_and_forbidden_edges(rng, dtype):
    emissions, edges = random_scores(rng, dtype, 4, 4, 3)
    edges[:, :, 1:][rng.random((4, 4, 2, 3)) < 0.3] = -np.inf
    candidates = rng.random(emissions.shape) < 0.6
    candidates[..., 0] = True
    chain = random_chain(rng, 3, constraints=BIO)
    check_every_method(chain, emissions, rng.random((4, 4)) < 0.8, edges=edges, tags=candidates)
    gradients = chain.nll_and_grad(emissions, candidates, edges=edges)[1]
    assert not gradients.edges[(edges == -np.inf) | ~BIO.transitions].any()


def test_the_gradient_matches_finite_differences(rng, dtype):
    emissions, edges = random_scores(rng, dtype, 4, 3)
    chain, tags = random_chain(rng, 3), [0, 2, 2, 1]
    gradient = chain.nll_and_grad(emissions, tags, edges=edges)[1].edges
    for index in np.ndindex(edges.shape):
        step = np.zeros(edges.shape)
        step[index] = 1e-5
        up, down = (chain.nll(emissions, tags, edges=edges + each) for each in (step, -step))
        assert gradient[index] == pytest.approx((up - down) / 2e-5, abs=3e-6)


@pytest.mark.parametrize("steps", [(40, 100), (200, 300)], ids=["float32", "float64"])
def test_a_tag_that_edges_push_to_underflow_can_still_win(dtype, steps):
    edges = np.where(np.eye(2), 5 * np.eye(2)[np.repeat([0, 1], steps)][:, None], -np.inf)
    chain, emissions = LinearChain(np.zeros((2, 2))), np.zeros((1, sum(steps), 2), dtype)
    check_every_method(chain, emissions, edges=edges[None].astype(dtype), oracle=Recursion)


@pytest.mark.parametrize("gap", [30, 80, 89, 120, 709, 746, 1e4])
def test_edges_that_overrule_the_transitions_or_the_emissions(rng, dtype, gap):
    emissions, edges = random_scores(rng, dtype, 1, 3, 2)
    edges -= gap * np.eye(2, dtype=dtype)
    check_every_method(LinearChain(gap * np.eye(2)), emissions, edges=edges, slack=10)
    emissions[..., 0] += gap
    check_every_method(LinearChain(np.zeros((2, 2))), emissions, edges=edges, slack=10)


@pytest.mark.parametrize("offset", [-3e38, -1e9, 1e9, 3e38])
def test_a_huge_constant_step_changes_no_loss_or_path(rng, dtype, offset):
    chain, (emissions, edges) = random_chain(rng, 4), random_scores(rng, dtype, 3, 6, 4)
    edges[:, 2:4] = 0
    shifted, tags = edges.copy(), rng.integers(4, size=(3, 6))
    shifted[:, 2:4] = offset
    for labels in (tags, np.eye(4, dtype=bool)[tags]):
        assert_allclose(*(chain.nll(emissions, labels, edges=each) for each in (shifted, edges)))
    assert_allclose(*(chain.entropy(emissions, edges=each) for each in (shifted, edges)))
    assert_array_equal(*(chain.viterbi(emissions, edges=each).tags for each in (shifted, edges)))


@given(problems(), st.data())
def test_any_scores_give_the_enumerated_answer_or_no_path(dtype, problem, data):
    *parameters, emissions, _ = problem
    chain, emissions = LinearChain(*parameters), emissions[:1].astype(dtype)
    shape = (*emissions.shape, chain.num_tags)
    edges = data.draw(arrays(np.float32, shape, elements=SCORES)).astype(dtype)
    if Enumeration(chain, emissions[0], edges[0]).log_partition > -np.inf:
        check_every_method(chain, emissions, edges=edges, slack=10)
    else:
        assert chain.log_partition(emissions, edges=edges) == -np.inf
        with pytest.raises(ValueError, match="no path is left"):
            chain.viterbi(emissions, edges=edges)


def test_every_layout_and_thread_count_gives_the_same_results(rng, dtype):
    chain, (emissions, edges) = random_chain(rng, 40), random_scores(rng, dtype, 5, 70, 40)
    tags, lengths = rng.integers(40, size=(5, 70)), np.array([70, 0, 1, 33, 70])
    mask = np.arange(70) < lengths[:, None]
    fastcrf.set_num_threads(1)
    by_token, others = results(chain, emissions, tags, edges=edges, lengths=lengths)

    def check(found, rows):
        for pair in zip(found[0], by_token, strict=True):
            assert_array_equal(pair[0], pair[1][rows])
        for pair in zip(found[1], others, strict=True):
            assert_allclose(*pair, atol=1e-12)

    fastcrf.set_num_threads(3)
    check(results(chain, emissions[mask], tags[mask], edges=edges[mask], lengths=lengths), mask)
    time_major = edges.swapaxes(0, 1).copy().swapaxes(0, 1)
    check(results(chain, emissions, tags, edges=time_major, mask=mask), ...)
    assert chain.nll(emissions[0], tags[0], edges=edges[0]) == others[0][0]


def test_the_wider_of_the_two_types_is_used(rng):
    chain, (emissions, edges) = random_chain(rng, 3), random_scores(rng, np.float32, 4, 3)
    expected = Enumeration(chain, emissions, edges).expected_counts()[0]
    for one, other in [(emissions, edges.tolist()), (emissions.astype(float), edges)]:
        assert_allclose(chain.marginals(one, edges=other), expected, rtol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("cell", [(0, 1), (4, 4)])
def test_a_bad_edge_is_named_by_every_method(rng, dtype, bad, cell):
    chain, (emissions, edges) = random_chain(rng, 5), random_scores(rng, dtype, 2, 4, 5)
    edges[1, 2][cell] = bad
    message = f"got {bad} from tag {cell[0]} to tag {cell[1]} at sequence 1, position 2"
    tags = [np.zeros((2, 4), int)]
    calls = dict.fromkeys(
        ["log_partition", "viterbi", "marginals", "pair_marginals", "entropy"], ()
    )
    calls |= {"score": tags, "nll": tags, "nbest": [2], "sample": [2], "spans": [list("abcde")]}
    for name, arguments in calls.items():
        with pytest.raises(ValueError, match=f"edges must be finite or -inf, {message}"):
            getattr(chain, name)(emissions, *arguments, edges=edges)


def test_other_mistakes_are_explained():
    chain, emissions, edges = LinearChain(np.zeros((2, 2))), np.zeros((3, 2)), np.zeros((3, 2, 2))
    with pytest.raises(ValueError, match=r"edges must have shape \(3, 2, 2\), .* first row"):
        chain.viterbi(emissions, edges=edges[1:])
    edges[2, 0] = -np.inf
    with pytest.raises(ValueError, match=r"path is forbidden: .* position 2"):
        chain.nll(emissions, [0, 0, 1], edges=edges)
    edges[2, 1] = -np.inf
    with pytest.raises(ValueError, match=r"no path is left: .* position 2"):
        chain.marginals(emissions, edges=edges)


def test_ordinary_edges_stay_on_the_fastest_kernel(rng, dtype):
    emissions, edges = random_scores(rng, dtype, 5, 200, 3)
    chain, tags = random_chain(rng, 3, constraints=BIO), np.zeros((5, 200), int)
    assert kernel_use(chain.nll_and_grad, emissions, tags, edges=edges) == {dtype.__name__: 5}
    assert kernel_use(chain.viterbi, emissions, edges=edges) == {dtype.__name__: 5}
