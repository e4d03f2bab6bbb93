"""Ordinary input stays on the fastest kernel, and the rest falls back no further than it must."""

import numpy as np
import pytest

import fastcrf
from fastcrf import Constraints, LinearChain
from tests.chain.checks import random_chain
from tests.fast_paths import kernel_use

BIO = Constraints.from_scheme(["O", "B-a", "I-a", "B-b", "I-b"], "BIO")


@pytest.mark.parametrize("num_tags", [1, 5, 9, 17, 45, 130])
def test_the_kernel_of_the_emissions_type_answers(rng, dtype, num_tags):
    chain, tags = random_chain(rng, num_tags), rng.integers(num_tags, size=(20, 30))
    emissions = 2 * rng.standard_normal((20, 30, num_tags)).astype(dtype)
    own, mask = dtype.__name__, np.arange(30) < rng.integers(1, 31, (20, 1))
    for method in (chain.log_partition, chain.marginals, chain.pair_marginals):
        assert kernel_use(method, emissions, mask=mask) == {own: 20}
    assert kernel_use(chain.nll_and_grad, emissions, tags, mask=mask) == {own: 20}
    assert kernel_use(chain.sample, emissions, 2, 0) == {own: 20}
    assert kernel_use(chain.viterbi, emissions, mask=mask)[own] == 20
    partial = np.eye(num_tags, dtype=bool)[tags] | (emissions > 0)
    assert kernel_use(chain.nll_and_grad, emissions, partial) == {own: 2 * 20}  # two sums each
    assert kernel_use(chain.entropy, emissions) == {"float64": 20}
    by_nbest = kernel_use(chain.nbest, emissions, 2)
    by_nbest.pop("pruned steps", None)  # it shares Viterbi's step
    assert by_nbest == {"careful": 20}


@pytest.mark.parametrize("barrier", [-np.inf, -10000])
def test_constraints_and_confident_emissions_need_no_fallback(rng, dtype, barrier):
    tags = LinearChain(np.zeros((5, 5)), constraints=BIO).sample(np.zeros((20, 50, 5)), 1, rng)[
        :, 0
    ]
    emissions = (rng.standard_normal((20, 50, 5)) + 30 * np.eye(5)[tags]).astype(dtype)
    chain = LinearChain(np.where(BIO.transitions, rng.standard_normal((5, 5)), barrier))
    assert kernel_use(chain.nll_and_grad, emissions, tags) == {dtype.__name__: 20}
    assert kernel_use(chain.viterbi, emissions) == {dtype.__name__: 20}


def test_a_long_sequence_needs_no_fallback(rng, dtype):
    chain, emissions = random_chain(rng, 4), 2 * rng.standard_normal((50_000, 4)).astype(dtype)
    for method in (chain.marginals, chain.viterbi):
        assert kernel_use(method, emissions) == {dtype.__name__: 1}


@pytest.mark.parametrize("threads", [1, 3])
def test_only_the_sequences_that_underflow_go_on_to_the_next_kernel(each_isa, threads):
    """A forbidden transition overrules the emissions by each gap."""
    gaps = [1, 50, 200, 600, 2000] * 5000
    emissions = np.float32([np.eye(2) * gap for gap in gaps])
    fastcrf.set_num_threads(threads)
    used = kernel_use(LinearChain([[0, -np.inf], [0, 0]]).marginals, emissions)
    assert used == {"float32": 10_000, "float64": 10_000, "careful": 5000}


def test_viterbi_takes_more_care_as_the_scores_grow(each_isa):
    emissions = np.float32([np.eye(2) * size for size in [1, 200, 300, 1e6, 1e8]])
    used = kernel_use(LinearChain(np.zeros((2, 2))).viterbi, emissions)
    assert used == {"float32": 2, "float64": 2, "careful": 1}


def test_viterbi_skips_predecessors_where_one_tag_is_far_ahead(rng, dtype):
    chain, confident = random_chain(rng, 64), 30 * np.eye(64, dtype=dtype)[:10]
    assert kernel_use(chain.viterbi, confident) == {dtype.__name__: 1, "pruned steps": 9}
    assert kernel_use(LinearChain(np.zeros((64, 64))).viterbi, 0 * confident) == {dtype.__name__: 1}
