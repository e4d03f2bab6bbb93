"""With many labels, training takes sparse steps and counts only the transitions that it learns."""

import numpy as np
import pytest
import sklearn_crfsuite

import fastcrf
from fastcrf.training.objective.likelihood import ThreadedLikelihood
from fastcrf.training.optimisers import screening
from tests.fast_paths import kernel_use
from tests.samples import assert_same_weights, walks, weights_of

TIGHT = {"epsilon": 1e-9, "delta": 0.0, "max_iterations": 1000}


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


def test_idle_transitions_are_left_out_of_most_evaluations(rng, monkeypatch):
    evaluate, is_whole = ThreadedLikelihood.__call__, []

    def watched(self, weights, gradient, wanted=None):
        is_whole.append(wanted is None)
        return evaluate(self, weights, gradient, wanted)

    monkeypatch.setattr(ThreadedLikelihood, "__call__", watched)
    fastcrf.train(*walks(rng), c1=0.2, all_possible_transitions=True, max_iterations=12)
    assert 3 <= sum(is_whole) < len(is_whole) / 2


@pytest.mark.slow
def test_no_fit_ends_while_an_idle_transition_should_wake(rng, monkeypatch):
    """Here every transition at 0 is idle, and only the look before the end can wake it."""
    X, y = walks(rng)
    options = {"c1": 0.05, "c2": 0.01, "all_possible_transitions": True}
    peer = sklearn_crfsuite.CRF(**options, **TIGHT).fit(X, y)
    monkeypatch.setattr(screening, "FIRMLY", np.inf)
    monkeypatch.setattr(screening, "WHOLE_EVERY", 10**6)
    rules = [TIGHT, {"epsilon": 1e-4, "delta": 0.0}, {"delta": 1e-8}]
    losses = [fastcrf.train(X, y, **options, **rule).history[-1].loss for rule in rules]
    assert losses == pytest.approx([peer.training_log_.last_iteration["loss"]] * len(rules), 1e-5)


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
