"""Derivatives of marginals and entropy, for each instruction set and precision."""

import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose

import fastcrf
from fastcrf import Constraints, LinearChain
from fastcrf.chain.autodiff import Problem, table_of
from tests.chain.checks import random_chain
from tests.chain.test_exact import problems
from tests.fast_paths import kernel_use
from tests.oracle import (
    Enumeration,
    Recursion,
    as_gradients,
    effective_scores,
    loss_and_gradients,
    through,
)

BIO = Constraints.from_scheme(["O", "B", "I"], "BIO")
ALONG = ["emissions", "everything"]  # the first takes the group's own steps


def problem_of(chain, emissions, edges=None, mask=None, tags=None):
    return Problem(emissions, np.vstack(effective_scores(chain)), edges, mask, tags)


def random_direction(rng, emissions, along):
    size, _, num_tags = emissions.shape
    rates = rng.standard_normal(emissions.shape).astype(emissions.dtype)
    if along == "emissions":
        return rates, None, None
    shapes = [(size, num_tags + 2, num_tags), (*emissions.shape, num_tags)]
    return rates, *(rng.standard_normal(shape).astype(emissions.dtype) for shape in shapes)


def rates_of(direction, b, kept):
    """One sequence's, as the oracle takes them."""
    emissions, table, edges = direction
    num_tags = emissions.shape[-1]
    table = np.zeros((num_tags + 2, num_tags)) if table is None else table[b].astype(float)
    edges = np.zeros((kept.sum(), num_tags, num_tags)) if edges is None else edges[b, kept]
    return emissions[b, kept].astype(float), table[:-2], table[-2], table[-1], edges


def check(problem, quantity, direction, counts_of, slack=1):
    """`counts_of(b, kept)` is the truth. The tables are checked one by one, and summed."""
    batch = problem.batch
    mask = np.ones(batch.emissions.shape[:2], bool) if batch.mask is None else batch.mask
    tolerance = slack * (5e-6 if batch.emissions.dtype == np.float32 else 1e-11)
    weights = np.linspace(2, -1, batch.size)
    by_token, by_part, by_edge = problem.gradients(quantity, weights, direction, separate=True)[1]
    by_table = table_of(by_part)
    summed = table_of(problem.gradients(quantity, weights, direction)[1][1])
    assert_allclose(summed, by_table.sum(axis=0), tolerance, tolerance * mask.sum() ** 0.5)
    for b, kept in enumerate(mask):
        tokens, *table, pairs = (weights[b] * each for each in as_gradients(*counts_of(b, kept)))
        assert_allclose(by_token[b, kept], tokens, tolerance, tolerance)
        assert_allclose(by_table[b], np.vstack(table), tolerance, tolerance * kept.sum() ** 0.5)
        assert not by_token[b, ~kept].any()
        if batch.edges is not None:
            assert_allclose(by_edge[b, kept], pairs, tolerance, tolerance)
            assert not by_edge[b, ~kept].any()


def check_tangents(chain, emissions, direction, edges=None, mask=None, oracle=Enumeration, slack=1):
    def counts_of(b, kept):
        truth = oracle(chain, emissions[b, kept], None if edges is None else edges[b, kept])
        return truth.tangents(*rates_of(direction, b, kept))

    check(problem_of(chain, emissions, edges, mask), "log_partition", direction, counts_of, slack)


def check_entropy(chain, emissions, edges=None, mask=None, slack=1):
    def counts_of(b, kept):
        own_edges = None if edges is None else edges[b, kept]
        return Enumeration(chain, emissions[b, kept], own_edges).entropy_gradients()

    check(problem_of(chain, emissions, edges, mask), "entropy", None, counts_of, slack)


def test_the_oracles_match_each_other_and_finite_differences(rng):
    scores = [rng.standard_normal(shape) for shape in [(4, 3), (3, 3), 3, 3, (4, 3, 3)]]
    rates = [rng.standard_normal(each.shape) for each in scores]

    def moved(step, oracle=Enumeration):
        emissions, *chain, edges = (x + step * v for x, v in zip(scores, rates, strict=True))
        return oracle(LinearChain(*chain, constraints=BIO), emissions, edges)

    up, down = moved(1e-5), moved(-1e-5)
    slopes = (
        np.subtract(*pair) / 2e-5
        for pair in zip(up.expected_counts(), down.expected_counts(), strict=True)
    )
    both = moved(0).tangents(*rates), moved(0, Recursion).tangents(*rates)
    for slope, enumerated, stepped in zip(slopes, *both, strict=True):
        assert_allclose(enumerated, slope, atol=1e-8)
        assert_allclose(stepped, enumerated, atol=1e-13)
    slope = sum(map(np.vdot, as_gradients(*moved(0).entropy_gradients()), rates))
    assert slope == pytest.approx((up.entropy() - down.entropy()) / 2e-5)


@pytest.mark.parametrize("has_edges", [False, True])
@pytest.mark.parametrize(("num_tags", "length"), [(1, 3), (3, 4), (5, 2)])
def test_they_match_enumeration_on_any_mask(rng, dtype, has_edges, num_tags, length):
    chain = random_chain(rng, num_tags, constraints=BIO if num_tags == 3 else None)
    emissions = 2 * rng.standard_normal((9, length, num_tags)).astype(dtype)
    edges = rng.standard_normal((*emissions.shape, num_tags)).astype(dtype) if has_edges else None
    mask = rng.random((9, length)) < 0.7
    mask[0], mask[1] = True, False
    emissions[~mask] = np.nan
    for along in ALONG:
        direction = random_direction(rng, emissions, along)
        direction[0][~mask] = np.nan
        check_tangents(chain, emissions, direction, edges, mask)
    check_entropy(chain, emissions, edges, mask)


@pytest.mark.parametrize("along", ALONG)
@pytest.mark.parametrize("num_tags", [4, 8, 9, 17, 33, 130])
def test_tag_counts_around_each_vector_width(rng, dtype, along, num_tags):
    chain = random_chain(rng, num_tags) if num_tags < 100 else LinearChain(np.eye(num_tags))
    emissions = 2 * rng.standard_normal((5, 9, num_tags)).astype(dtype)
    direction, mask = random_direction(rng, emissions, along), np.arange(9) < np.c_[[2, 9, 1, 4, 3]]
    check_tangents(chain, emissions, direction, mask=mask, oracle=Recursion)


@pytest.mark.parametrize("along", ALONG)
def test_precision_does_not_fade_along_a_sequence(rng, dtype, along):
    emissions = 2 * rng.standard_normal((1, 3000, 3)).astype(dtype)
    rates, *others = random_direction(rng, emissions, along)
    direction = rates + 3, *others  # a mean that sums to 9,000
    check_tangents(random_chain(rng, 3), emissions, direction, oracle=Recursion)


@pytest.mark.parametrize("along", ALONG)
@pytest.mark.parametrize(("quantity", "of_all", "of_given"), [("nll", 1, -1), ("score", 0, 1)])
@pytest.mark.parametrize("partial", [False, True])
def test_the_hessians_of_the_loss_and_the_score(
    rng, dtype, along, quantity, of_all, of_given, partial
):
    chain, emissions = random_chain(rng, 3), rng.standard_normal((3, 3, 3)).astype(dtype)
    direction, tags = random_direction(rng, emissions, along), rng.integers(3, size=(3, 3))
    if partial:
        tags = np.eye(3, dtype=bool)[tags] | (rng.random(emissions.shape) < 0.5)

    def counts_of(b, kept):
        both = emissions[b], through(tags[b], emissions[b])
        free, given = (Enumeration(chain, x).tangents(*rates_of(direction, b, kept)) for x in both)
        return [of_all * one + of_given * other for one, other in zip(free, given, strict=True)]

    check(problem_of(chain, emissions, tags=tags), quantity, direction, counts_of)


@pytest.mark.parametrize("gap", [30, 60, 80, 89, 120, 680, 746, 1e4])
def test_a_forbidden_transition_between_confident_tags(rng, dtype, gap):
    chain = LinearChain([[0, -np.inf], [0, 0]])
    emissions = np.array([[[gap, 0], [0, gap], [0, 1]]], dtype)
    for along in ALONG:
        check_tangents(chain, emissions, random_direction(rng, emissions, along))
    check_entropy(chain, emissions)


def test_entropy_has_a_gradient_where_a_mask_of_minus_1e9_must_be_broken(each_isa):
    def chain_and_emissions(gap):
        return LinearChain([[0, -gap], [-gap, 0]]), np.array([[[0, -gap], [-gap, 0], [0, 1]]])

    chain, emissions = chain_and_emissions(100.0)  # as good as infinite, and easy to enumerate
    truth = Enumeration(chain, emissions[0]).entropy_gradients()
    check(problem_of(*chain_and_emissions(1e9)), "entropy", None, lambda *_: truth, slack=1e5)


@pytest.mark.parametrize("along", ALONG)
@pytest.mark.parametrize("gap", [20, 50, 65, 72, 80, 86, 600, 690])
def test_the_logarithm_of_a_tiny_marginal(rng, dtype, along, gap):
    """Its direction is 1 / p, which magnifies whatever underflow did to p."""
    chain, emissions = random_chain(rng, 3), rng.standard_normal((1, 4, 3)).astype(dtype)
    emissions[0, 2, 1] = -min(gap, 86 if dtype is np.float32 else 700) + 3
    rates = np.zeros_like(emissions)
    rates[0, 2, 1] = 1 / Enumeration(chain, emissions[0]).expected_counts()[0][2, 1]
    table = None if along == "emissions" else np.zeros((1, 5, 3))
    check_tangents(chain, emissions, (rates, table, None), slack=3)


@pytest.mark.parametrize("size", [0, 1e-32, 1e-20, 1e20, 1e36])
def test_a_direction_may_have_any_size(rng, dtype, size):
    chain, emissions = random_chain(rng, 3, constraints=BIO), np.zeros((1, 4, 3), dtype)
    emissions[0, 0, 2] = 40
    rates, problem = rng.uniform(1, 2, (1, 4, 3)), problem_of(chain, emissions)
    found = problem.gradients("log_partition", None, (size * rates, None, None))[1]
    truth = Enumeration(chain, emissions[0]).tangents(
        rates[0], 0, *np.zeros((2, 3)), np.zeros((4, 3, 3))
    )
    tokens, *table, _ = as_gradients(*truth)
    assert_allclose(found[0][0], size * tokens, atol=size * 1e-5)
    assert_allclose(table_of(found[1]), size * np.vstack(table), atol=size * 1e-5)
    assert found[0][0, 0, 2] == found[1][0][0, 2] == found[1][1][2] == 0  # what cannot happen


@pytest.mark.parametrize("mask_value", [-np.inf, "lowest"])
def test_entropy_has_a_gradient_beside_masks_and_huge_offsets(rng, dtype, mask_value):
    chain, emissions = random_chain(rng, 3), rng.standard_normal((1, 4, 3)).astype(dtype)
    emissions[0, 1, 0], emissions[0, 2] = -np.inf, 0
    truth = Enumeration(chain, emissions[0]).entropy_gradients()
    emissions[0, 2] = 1e30
    problem = problem_of(chain, np.nan_to_num(emissions) if mask_value == "lowest" else emissions)
    check(problem, "entropy", None, lambda *_: truth)


@given(problems())
def test_any_scores_give_the_enumerated_answer(dtype, problem):
    *parameters, emissions, _ = problem
    chain, emissions = LinearChain(*parameters), emissions[:1].astype(dtype)
    assume(Enumeration(chain, emissions[0]).log_partition > -np.inf)
    for along in ALONG:
        direction = random_direction(np.random.default_rng(0), emissions, along)
        check_tangents(chain, emissions, direction, slack=10)
    check_entropy(chain, emissions, slack=10)


@pytest.mark.parametrize("along", ALONG)
def test_ordinary_input_stays_on_the_fastest_kernel_on_any_threads(rng, dtype, along):
    emissions = 2 * rng.standard_normal((70, 300, 3)).astype(dtype)
    problem = problem_of(random_chain(rng, 3, constraints=BIO), emissions)
    arguments = "log_partition", None, random_direction(rng, emissions, along)
    found = []
    for threads in 1, 3:
        fastcrf.set_num_threads(threads)
        assert kernel_use(problem.gradients, *arguments) == {dtype.__name__: 70}
        by_token, by_part, _ = problem.gradients(*arguments, separate=True)[1]
        found.append([by_token, *by_part])
    for pair in zip(*found, strict=True):
        np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("threads", [1, 3])
def test_each_of_many_sequences_gets_its_own_gradients(rng, dtype, threads):
    """At 45 tags, eight sequences at a time share the room for their counts."""
    fastcrf.set_num_threads(threads)
    chain, size, empty, spoilt = random_chain(rng, 45), 61, 17, 9
    emissions = rng.standard_normal((size, 50, 45)).astype(dtype)
    tags, lengths = rng.integers(45, size=(size, 50)), rng.integers(1, 7, size)
    emissions[spoilt, 0, 0], lengths[empty] = np.nan, 0
    problem = problem_of(chain, emissions, None, lengths, tags)
    tables = table_of(problem.gradients("nll", separate=True)[1][1])
    assert tables.dtype == dtype
    assert np.isnan(tables[spoilt]).all()
    assert not tables[empty].any()
    for b in set(range(size)) - {empty, spoilt}:
        kept = b, slice(lengths[b])
        _, (_, *truth) = loss_and_gradients(Recursion, chain, emissions[kept], tags[kept])
        assert_allclose(tables[b], np.vstack(truth), atol=5e-6 if dtype == np.float32 else 1e-11)
