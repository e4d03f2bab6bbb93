"""With many labels, training takes sparse steps and counts only the transitions that it learns."""

import numpy as np
import pytest
import sklearn_crfsuite

import fastcrf
from tests.fast_paths import kernel_use
from tests.samples import assert_same_weights, weights_of

TIGHT = {"epsilon": 1e-9, "delta": 0.0, "max_iterations": 1000}


def walks(rng, num_labels=128):
    """Each label is followed by one of the next two. One sequence is long, and the rest short."""
    y = [np.cumsum(rng.integers(1, 3, length)) for length in [200, *rng.integers(1, 9, 30)]]
    y = [(tags + rng.integers(num_labels)) % num_labels for tags in y]
    X = [[[f"a{tag // 3}", f"b{rng.integers(4)}"] for tag in tags] for tags in y]
    return X, [list(map(str, tags)) for tags in y]


@pytest.mark.parametrize("options", [{}, {"c1": 0.2, "all_possible_transitions": True}], ids=str)
def test_the_weights_are_crfsuites(rng, each_isa, options):
    X, y = walks(rng)
    peer = sklearn_crfsuite.CRF(**options, **TIGHT).fit(X, y)
    models = []
    used = kernel_use(lambda: models.append(fastcrf.train(X, y, **options, **TIGHT)))
    (model,) = models
    assert used["sparse groups"] > 2 * len(model.history)
    assert model.history[-1].loss == pytest.approx(peer.training_log_.last_iteration["loss"])
    assert_same_weights(weights_of(model), peer.state_features_ | peer.transition_features_)


def test_a_weight_of_two_counts_as_a_second_copy(rng, each_isa):
    X, y = walks(rng)
    weights = rng.integers(1, 3, len(X))
    twice = np.flatnonzero(weights == 2)
    weighted = fastcrf.train(X, y, sample_weight=weights, **TIGHT)
    copied = fastcrf.train(X + [X[i] for i in twice], y + [y[i] for i in twice], **TIGHT)
    assert_same_weights(weights_of(weighted), weights_of(copied))


def test_a_chain_that_changes_with_each_sequence_is_not_made_sparse(rng):
    used = kernel_use(fastcrf.train, *walks(rng), algorithm="l2sgd", max_iterations=1)
    assert used["float64"] > 0
    assert "sparse groups" not in used
