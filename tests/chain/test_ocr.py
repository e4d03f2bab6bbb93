import numpy as np
import pytest
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from fastcrf import LinearChain
from tests.corpora import read_ocr


def packed(X, y):
    return np.concatenate(X, dtype=float), np.concatenate(y), [len(word) for word in y]


@threadpool_limits.wrap(1)
@pytest.mark.slow
def test_scipy_reaches_crfsuites_optimum_on_handwritten_words(corpora):
    pixels, letters, lengths = packed(*read_ocr(corpora, "train"))

    def objective(flat):
        weights, transitions = np.split(flat.reshape(-1, 26), [129])
        chain = LinearChain(transitions)
        losses, gradients = chain.nll_and_grad(pixels @ weights, letters, lengths=lengths)
        gradient = np.vstack([pixels.T @ gradients.emissions, gradients.transitions])
        return losses.sum() + flat @ flat, gradient.ravel() + 2 * flat

    fit = minimize(objective, np.zeros(155 * 26), jac=True, method="L-BFGS-B")
    assert fit.fun == pytest.approx(10_102.7, rel=1e-4)

    weights, transitions = np.split(fit.x.reshape(-1, 26), [129])
    pixels, letters, lengths = packed(*read_ocr(corpora, "test"))
    best = LinearChain(transitions).viterbi(pixels @ weights, lengths=lengths)
    assert np.mean(best.tags == letters) >= 0.858
