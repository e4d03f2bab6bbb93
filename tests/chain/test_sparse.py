"""Chains whose transitions mostly score 0 take sparse steps, and are as exact as the rest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import Constraints, LinearChain
from tests.chain.checks import check_every_method, random_chain
from tests.fast_paths import kernel_use
from tests.oracle import Recursion


def few_scores(rng, num_tags, spread=3):
    """About two for each tag."""
    has_score = rng.random((num_tags, num_tags)) < 2 / num_tags
    return has_score * spread * rng.standard_normal(has_score.shape)


def scheme_of(name, prefixes, types):
    labels = ["O"] + [f"{prefix}-{kind}" for kind in range(types) for prefix in prefixes]
    return Constraints.from_scheme(labels, name)


def check_sparse_chain(chain, emissions, mask=None):
    assert kernel_use(chain.marginals, emissions, mask=mask).get("sparse groups")
    check_every_method(chain, emissions, mask, oracle=Recursion, slack=2)


@pytest.mark.parametrize("num_tags", [128, 131])
def test_few_scores_of_either_sign(rng, dtype, num_tags):
    chain = LinearChain(few_scores(rng, num_tags), *rng.standard_normal((2, num_tags)))
    emissions = 2 * rng.standard_normal((19, 5, num_tags)).astype(dtype)
    check_sparse_chain(chain, emissions, np.arange(5) < rng.integers(1, 6, (19, 1)))


@pytest.mark.parametrize("scheme", [("BIO", "BI", 80), ("BIOES", "BIES", 40)], ids=str)
@pytest.mark.parametrize("barrier", [-np.inf, -10000])
def test_tag_schemes(rng, dtype, scheme, barrier):
    allowed = scheme_of(*scheme).transitions
    chain = LinearChain(np.where(allowed, few_scores(rng, len(allowed), 1), barrier))
    check_sparse_chain(chain, 2 * rng.standard_normal((2, 4, len(allowed))).astype(dtype))


@pytest.mark.parametrize("score", [-2, -3, -15, -40, -np.inf])
def test_a_poor_step_between_favourite_tags_does_not_cancel(dtype, score):
    """Nearly all of the sum over predecessors is the one term that this step must leave out."""
    transitions, emissions = np.zeros((128, 128)), np.zeros((1, 2, 128), dtype)
    transitions[5, 70], emissions[0, 0, 5], emissions[0, 1, 70] = score, 20, 20
    check_sparse_chain(LinearChain(transitions), emissions)


def test_underflow_still_falls_back(dtype):
    """Tag 0 leads at first. Tag 1 is best in the end, but only tag 1 can precede it."""
    transitions, emissions = np.zeros((128, 128)), np.zeros((1, 12, 128), dtype)
    transitions[:, 1], transitions[1, 1] = -np.inf, 0
    emissions[0, :4, 0], emissions[0, 4:, 1] = 250, 250
    chain = LinearChain(transitions)
    used = kernel_use(chain.marginals, emissions)
    assert used["sparse groups"]
    assert used["careful"] == 1
    assert_allclose(chain.log_partition(emissions), 8 * 250, rtol=1e-6)


def test_few_tags_or_many_scores_take_dense_steps(rng, dtype):
    for chain in [LinearChain(np.zeros((20, 20))), random_chain(rng, 128)]:
        emissions = np.zeros((3, len(chain.transitions)), dtype)
        assert kernel_use(chain.marginals, emissions) == {dtype.__name__: 1}
