"""One check of every method, for any chain and batch."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fastcrf import IGNORE, LinearChain
from tests.oracle import Enumeration, loss_and_gradients


def random_chain(rng, num_tags, **options):
    shapes = [(num_tags, num_tags), num_tags, num_tags]
    return LinearChain(*(rng.standard_normal(shape) for shape in shapes), **options)


def check_every_method(
    chain, emissions, mask=None, *, edges=None, oracle=Enumeration, tags=None, slack=1
):
    """Compare a padded batch with the oracle. The given tags default to the best paths."""
    size, length, num_tags = emissions.shape
    mask = np.ones((size, length), bool) if mask is None else mask
    inputs = {"mask": mask, "edges": edges}
    tolerance = slack * (4e-6 if emissions.dtype == np.float32 else 1e-11)

    def close(actual, expected, scale=1):
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)

    best, ranked = chain.viterbi(emissions, **inputs), chain.nbest(emissions, 5, **inputs)
    tags = best.tags if tags is None else tags
    weights = np.linspace(0.5, 2, size)
    losses, gradients = chain.nll_and_grad(emissions, tags, weights, **inputs)
    marginals = chain.marginals(emissions, **inputs)
    pairs = chain.pair_marginals(emissions, **inputs)
    scores = chain.score(emissions, tags, **inputs)
    log_partitions = chain.log_partition(emissions, **inputs)
    entropies = chain.entropy(emissions, **inputs)
    samples = chain.sample(emissions, 3, 0, **inputs)

    assert_array_equal(chain.nll(emissions, tags, **inputs), losses)
    assert (losses >= 0).all()
    assert len(gradients) == (4 if edges is None else 5)
    for by_token in [marginals, pairs, gradients.emissions, *gradients[4:]]:
        assert by_token.dtype == emissions.dtype
        assert not by_token[~mask].any()
    for paths in [best.tags, *ranked.tags.swapaxes(0, 1), *samples.swapaxes(0, 1)]:
        assert (paths[~mask] == IGNORE).all()

    totals = [np.zeros((num_tags, num_tags)), np.zeros(num_tags), np.zeros(num_tags)]
    for b, kept in enumerate(mask):
        own_edges = None if edges is None else edges[b, kept]
        truth, steps = oracle(chain, emissions[b, kept], own_edges), max(1, kept.sum()) ** 0.5
        close(log_partitions[b], truth.log_partition, steps)
        close(entropies[b], truth.entropy(), steps)
        for actual, expected in zip([marginals, pairs], truth.expected_counts(), strict=True):
            close(actual[b, kept], expected)

        loss, (by_token, *others) = loss_and_gradients(
            oracle, chain, emissions[b, kept], tags[b, kept], own_edges
        )
        close(losses[b], loss, steps)
        close(scores[b], truth.log_partition - loss, steps)
        close(gradients.emissions[b, kept], weights[b] * by_token)
        if edges is not None:
            close(gradients.edges[b, kept], weights[b] * others.pop())
        for total, other in zip(totals, others, strict=True):
            total += weights[b] * other

        assert_allclose(best.scores[b], truth.score(best.tags[b, kept]), rtol=1e-12, atol=1e-12)
        close(best.scores[b], truth.best()[0])
        close(ranked.scores[b, 0], truth.best()[0])
        check_nbest(truth, ranked.tags[b][:, kept], ranked.scores[b])
        for path in samples[b][:, kept]:
            assert truth.score(path) > truth.log_partition - 10 * truth.entropy() - 30
    for actual, expected in zip(gradients[1:4], totals, strict=True):
        close(actual, expected, max(1, mask.sum()) ** 0.5)


def check_nbest(truth, paths, scores):
    found = np.isfinite(scores).sum()
    assert (paths[found:] == IGNORE).all()
    assert (scores[found:] == -np.inf).all()
    assert len({tuple(path) for path in paths[:found]}) == found
    assert (np.diff(scores[:found]) <= 0).all()
    expected = [truth.score(path) for path in paths[:found]]
    assert_allclose(scores[:found], expected, rtol=1e-12, atol=1e-10)
    if type(truth) is Enumeration:
        expected = [score for score, _ in truth.ranked()[: len(scores)]]
        assert_allclose(scores[:found], expected, rtol=1e-12, atol=1e-10)
