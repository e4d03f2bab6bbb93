"""The probabilities of spans, in every scheme and kernel."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import fastcrf
from tests.chain.checks import random_chain
from tests.fast_paths import kernel_use
from tests.oracle import Enumeration


def model_of(labels, chain):
    """Its input is an array of the emissions themselves."""
    size = len(labels)
    contents = fastcrf.train([np.eye(size)], [labels], max_iterations=1)._contents
    return fastcrf.Model(replace(contents, weights=np.eye(size).ravel(), chain=chain))


@pytest.mark.parametrize("detour", [0, 2000], ids=["scaled", "log space"])
@pytest.mark.parametrize("labels", ["O B-a I-a B-b I-b", "O B-a I-a E-a S-a S-b", "B I E S"])
def test_a_span_sums_the_paths_that_have_it_however_they_spell_it(rng, each_isa, labels, detour):
    labels = labels.split()
    free = random_chain(rng, len(labels))
    chain = fastcrf.LinearChain(free.transitions, [-np.inf, *free.start[1:]], free.end)
    model, X = model_of(labels, chain), [rng.normal(size=(n, len(labels))) for n in [4, 1, 3, 4, 2]]
    for emissions in X:
        emissions[0, 0] += detour  # no path may start with this tag
    assert ("careful" in kernel_use(model.predict_spans, X)) == bool(detour)

    for emissions, spans in zip(X, model.predict_spans(X), strict=True):
        truth = Enumeration(chain, emissions)
        entities = [get_entities([labels[tag] for tag in path]) for path in truth.paths]
        assert len(spans) == len(entities[truth.scores.argmax()]) > 0
        for start, end, label, probability in spans:
            has_it = [(label or "_", start, end - 1) in each for each in entities]
            assert probability == pytest.approx(truth.probabilities[has_it].sum(), rel=1e-9)


def test_spans_take_no_memory_for_pairs_of_labels(rng):
    labels, length = [f"B-{kind}" for kind in range(100)], 2000
    model = model_of(labels, fastcrf.LinearChain(np.zeros((100, 100))))
    emissions = rng.normal(size=(length, 100))
    tracemalloc.start()
    (spans,) = model.predict_spans([emissions])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * emissions.nbytes  # pairs would take 100 times that
    chances = np.exp(emissions)  # each token is a span, whatever its neighbours are
    expected = chances.max(axis=1) / chances.sum(axis=1)
    np.testing.assert_allclose([span.probability for span in spans], expected)


@pytest.mark.parametrize(
    ("labels", "as_bio"),
    [
        (["author", "O", "E-mail"], ["I-author", "O", "I-E-mail"]),
        ([0, 1, 2], ["I-0", "I-1", "I-2"]),
        (["S", "M", "L"], ["I-S", "I-M", "I-L"]),
        (["B-a", "I-a", "date"], ["B-a", "I-a", "I-date"]),
        (["I-<a>", "<a>", "I-<b>"], ["B-<a>", "I-<a>", "B-<b>"]),
    ],
    ids=str,
)
def test_labels_of_no_scheme_give_their_runs(rng, labels, as_bio):
    chain, X = random_chain(rng, 3), rng.normal(size=(4, 5, 3))
    for emissions, spans in zip(X, model_of(labels, chain).predict_spans(X), strict=True):
        truth = Enumeration(chain, emissions)
        entities = [get_entities([as_bio[tag] for tag in path]) for path in truth.paths]
        found = [(str(label), start, end - 1) for start, end, label, _ in spans]
        assert found == entities[truth.scores.argmax()]
        for span, entity in zip(spans, found, strict=True):
            has_it = [entity in each for each in entities]
            assert span.probability == pytest.approx(truth.probabilities[has_it].sum(), rel=1e-9)


def test_tags_keep_their_meaning_beside_a_label_that_is_none():
    X, y = [[["a"], ["b"], ["c"], ["d"]]], [["I-PER", "I-PER", "O", "MISC"]]
    (spans,) = fastcrf.train(X, y, c2=0.01).predict_spans(X)
    assert [span[:3] for span in spans] == [(0, 2, "PER"), (3, 4, "MISC")]
