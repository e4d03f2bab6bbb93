"""The preconditioner's parts, against NumPy, SciPy and arithmetic."""

import numpy as np
import pytest
from scipy.optimize import minimize

from fastcrf._native import isa
from fastcrf._native.training.bundle import Bundle
from fastcrf._native.training.hessian import add_hessian, add_variances
from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import Features, Tokens
from fastcrf.training.sampling import lots

SIZE = 19


@pytest.fixture
def bundle_and_matrix(rng, each_isa):
    values = rng.normal(size=(40, 25)) + 3 * rng.normal(size=(40, 1))
    products, rows = values.T @ values, rng.permutation(25)[:SIZE].astype(np.int64)
    scales, damping = rng.uniform(0.5, 2, (2, SIZE))
    matrix = products[np.ix_(rows, rows)] * np.outer(scales, scales) + np.diag(damping)
    return Bundle(isa.kernels, products, rows, scales, damping), matrix


def test_a_bundle_solves_for_whichever_weights_are_free(rng, bundle_and_matrix):
    bundle, matrix = bundle_and_matrix
    for share in [1, 0.5, 0.8, 0, 0.3, 1]:
        free, vector, expected = rng.random(SIZE) < share, rng.normal(size=SIZE), np.zeros(SIZE)
        expected[free] = np.linalg.solve(matrix[np.ix_(free, free)], vector[free])
        bundle.set_free(free)
        assert bundle.square(vector) == pytest.approx(vector @ expected)
        bundle.solve(vector)
        np.testing.assert_allclose(vector, expected, atol=1e-10)


@pytest.mark.parametrize("c1", [0.01, 1, 10])
def test_a_bent_step_is_the_best_that_takes_no_weight_past_zero(rng, bundle_and_matrix, c1):
    bundle, matrix = bundle_and_matrix
    weights = 0.1 * rng.normal(size=SIZE) * (rng.random(SIZE) < 0.6)
    gradient = 20 * rng.normal(size=SIZE)
    signs = np.sign(np.where(weights != 0, weights, -gradient))
    step = -np.linalg.solve(matrix, gradient + c1 * signs)
    bundle.set_free(np.ones(SIZE, bool))
    bundle.stop_at_zero(weights, signs, c1, step)

    def objective(parts):
        """Of the new weights' positive and negative parts."""
        step = parts[:SIZE] - parts[SIZE:] - weights
        slopes = gradient + matrix @ step
        return (gradient + slopes) @ step / 2 + c1 * parts.sum(), np.r_[slopes, -slopes] + c1

    bounds = [(0, 0 if is_barred else None) for is_barred in np.r_[weights < 0, weights > 0]]
    best = minimize(objective, np.zeros(2 * SIZE), jac=True, bounds=bounds, tol=1e-14).x
    np.testing.assert_allclose(weights + step, best[:SIZE] - best[SIZE:], atol=1e-4)


def test_the_hessian_is_the_covariance_of_the_features_values(rng):
    values = rng.normal(size=(30, 5)) * (rng.random((30, 5)) < 0.6)
    is_feature, marginals = rng.random((5, 4)) < 0.7, rng.random((30, 4), np.float32)
    chosen, shares = np.arange(0, 30, 2, dtype=np.int64), rng.uniform(1, 3, 15)
    attributes, tags = np.nonzero(is_feature)
    features = Features(bounds_of(is_feature.sum(axis=1)), tags.astype(np.uint16), 4)
    tokens = Tokens(
        bounds_of(np.count_nonzero(values, axis=1)),
        np.nonzero(values)[1].astype(np.int32),
        values[values != 0],
    )

    def covariance(values):
        by_tag = values[:, attributes, None] * np.eye(4)[tags]
        each = [np.cov(by_tag[t], aweights=marginals[t], bias=True) for t in chosen]
        return np.tensordot(shares, each, 1)

    places = np.arange(len(tags), dtype=np.int32)
    hessian, variances = np.zeros((len(tags), len(tags))), np.zeros(len(tags))
    add_hessian(tokens, features, places, marginals, chosen, shares, hessian)
    add_variances(tokens, features, places, marginals, chosen, shares, variances)
    np.testing.assert_allclose(hessian, covariance(values), atol=1e-12)
    np.testing.assert_allclose(variances, covariance(values != 0).diagonal())


def test_a_tag_that_is_all_but_sure_keeps_its_curvature_at_an_outlier():
    tokens = Tokens(bounds_of(np.array([1])), np.zeros(1, np.int32), np.array([2.0**40]))
    features = Features(bounds_of(np.array([2])), np.arange(2, dtype=np.uint16), 2)
    marginals, hessian = np.array([[1, 2.0**-80]], np.float32), np.zeros((2, 2))
    places, chosen = np.arange(2, dtype=np.int32), np.zeros(1, np.int64)
    add_hessian(tokens, features, places, marginals, chosen, np.ones(1), hessian)
    np.testing.assert_allclose(hessian, [[1, -1], [-1, 1]])


@pytest.mark.parametrize("period", [1, 2, 7, 10, 100])
def test_a_sample_takes_its_share_of_a_corpus_that_repeats(period):
    is_chosen = lots(np.arange(1000 * period)) < 0.1
    np.testing.assert_allclose(is_chosen.reshape(-1, period).mean(axis=0), 0.1, atol=0.01)
