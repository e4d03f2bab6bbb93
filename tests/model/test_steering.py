"""Known labels, the bias and explanations, against enumeration."""

import itertools
import pickle

import numpy as np
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import fastcrf
from fastcrf.model.model import predictor_of
from tests.oracle import Enumeration
from tests.samples import clusters, sentences, tagged

BIAS = {"O": -1.5, "I-LOC": 0.75}
X = [tokens[:4] for tokens in tagged(4, seed=3)[0]]


@pytest.fixture(scope="module", params=[None, "BIO"])
def model(request):
    return fastcrf.train(*tagged(30), constraints=request.param, start_end=True, c2=3)


def distribution(model, tokens, known, bias):
    """{labels: probability}, from a model with no bias."""
    (scores,) = model.emissions([tokens])
    truth = Enumeration(model.chain, scores + [bias.get(label, 0) for label in model.labels])
    chances = {}
    for path, chance in zip(truth.paths, truth.probabilities, strict=True):
        labels = tuple(model.labels[tag] for tag in path)
        pairs = zip(labels, known, strict=True)
        if chance and all(
            k is None or label in ({k} if type(k) is str else k) for label, k in pairs
        ):
            chances[labels] = chance
    total = sum(chances.values())
    return {labels: chance / total for labels, chance in chances.items()}


@pytest.mark.parametrize("bias", [{}, BIAS], ids=["plain", "biased"])
@pytest.mark.parametrize("given", [[None], [None, "I-PER"], [{"B-LOC", "B-PER"}, None, "O"]])
def test_every_prediction_is_conditional_on_what_is_known(model, given, bias):
    known = [(given + [None] * 4)[: len(tokens)] for tokens in X]
    steered = model.with_bias(bias)
    results = zip(
        steered.predict(X, known=known),
        steered.predict_marginals(iter(X), known=iter(known)),
        steered.predict_nbest(X, 3, known=known),
        steered.predict_spans(X, known=known),
        strict=True,
    )
    for tokens, fixed, (best, marginals, nbest, spans) in zip(X, known, results, strict=True):
        truth = distribution(model, tokens, fixed, bias)
        ranked = sorted(truth, key=truth.get, reverse=True)
        assert tuple(best) == ranked[0]
        assert [(tuple(each), pytest.approx(p)) for each, p in nbest] == [
            (labels, truth[labels]) for labels in ranked[:3]
        ]
        for t, label in itertools.product(range(len(tokens)), model.labels):
            expected = sum(p for labels, p in truth.items() if labels[t] == label)
            assert marginals[t][label] == pytest.approx(expected, abs=1e-12)
        entities = {labels: get_entities(list(labels)) for labels in truth}
        assert [(kind, a, b - 1) for a, b, kind, _ in spans] == entities[ranked[0]]
        for start, end, kind, probability in spans:
            has_it = [p for each, p in truth.items() if (kind, start, end - 1) in entities[each]]
            assert probability == pytest.approx(sum(has_it))


def test_known_labels_keep_their_place_across_batches(model, monkeypatch):
    monkeypatch.setattr(predictor_of(model), "batch_tokens", 5)
    X, y = tagged(20, seed=4)
    known = [None if index % 3 else labels for index, labels in enumerate(y)]
    expected = [fixed or free for fixed, free in zip(known, model.predict(X), strict=True)]
    assert model.predict(X, known=known) == expected
    with pytest.raises(ValueError, match="known, sequence 19, token 0: the model has no label 'X'"):
        model.predict(X, known=[*known[:-1], ["X"] * len(y[-1])])


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([], "known ends after 0"),
        ([None, None], "X ends after 1"),
        ([["O"]], "known, sequence 0: expected a label for each of its 3 tokens"),
        ([[None, "O", "I-PER"]], "sequence 0, token 2: the model's constraints forbid 'I-PER'"),
        ([["I-PER", None, None]], "token 0: .*forbid 'I-PER' at the start"),
        ([["B-LOC", {"I-PER"}, None]], "token 1: .*forbid 'I-PER'"),
        ([[set(), None, None]], "must not be empty"),
    ],
)
def test_bad_known_labels(model, known, message):
    with pytest.raises(ValueError, match=message):
        model.with_constraints("BIO").predict_proba([[{"word": "the"}] * 3], known=known)


def test_a_known_label_that_cannot_end_a_sequence():
    model = fastcrf.train([[["a"], ["b"], ["c"]]], [["B-x", "E-x", "O"]], constraints="BIOES")
    with pytest.raises(ValueError, match=r"token 1: .*forbid 'B-x' at the end"):
        model.predict([[["a"], ["b"]]], known=[[None, "B-x"]])


def test_biases_add_up_and_are_saved(model, tmp_path):
    twice = model.with_bias(BIAS).with_bias({"O": 0.5}).with_constraints("BIO")
    twice.save(tmp_path / "model")
    shift = [{"O": -1, "I-LOC": 0.75}.get(label, 0) for label in model.labels]
    for each in [twice, fastcrf.load(tmp_path / "model"), pickle.loads(pickle.dumps(twice))]:
        np.testing.assert_allclose(each.emissions(X)[0], model.emissions(X)[0] + shift)
    with pytest.raises(ValueError, match="it has a bias"):
        twice.with_constraints(None).save(tmp_path / "model", format="crfsuite")


@pytest.mark.parametrize(
    ("bias", "error", "message"),
    [
        ({"PER": 1}, ValueError, "one of the labels"),
        ({"O": np.nan}, ValueError, "at most 1,000,000"),
        ({"O": "1"}, TypeError, "must be a number"),
        (-1.0, TypeError, "a dict such as"),
    ],
)
def test_a_bad_bias(model, bias, error, message):
    with pytest.raises(error, match=message):
        model.with_bias(bias)


def test_class_weight_points_to_the_bias():
    with pytest.raises(ValueError, match="with_bias"):
        fastcrf.train(*tagged(2), class_weight="balanced")


def test_an_explanation_has_each_features_part_and_the_odds(model):
    tokens, weights, biased = max(X, key=len), model.state_features, model.with_bias(BIAS)
    truth = distribution(model, tokens, [None] * len(tokens), BIAS)
    best = max(truth, key=truth.get)
    for t, (token, *both) in enumerate(biased.explain(iter(tokens))):
        chances = {k: sum(p for y, p in truth.items() if y[t] == k) for k in model.labels}
        other = max(set(chances) - {best[t]}, key=chances.get)
        assert (token, both[0].label, both[1].label) == (t, best[t], other)
        values = {f"{k}:{v}" if type(v) is str else k: v for k, v in tokens[t].items()}
        for label, probability, score, parts, _ in both:
            expected = {
                name: weights.get((name, label), 0) * (1 if type(value) is str else value)
                for name, value in values.items()
            } | {"(bias)": BIAS.get(label, 0)}
            assert parts == pytest.approx({name: x for name, x in expected.items() if x})
            assert (sum(parts.values()), probability) == pytest.approx((score, chances[label]))
            assert list(parts.values()) == sorted(parts.values(), key=abs, reverse=True)
        odds = truth.get((*best[:t], other, *best[t + 1 :]), 0) / truth[best]
        margin = sum(
            sign * (e.score + e.transitions) for sign, e in zip([-1, 1], both, strict=True)
        )
        assert np.exp(margin) == pytest.approx(odds)


def test_contributions_add_up_for_arrays_and_word_vectors():
    words, y = sentences(20)
    with_vectors = fastcrf.train(words, y, vectors={"ada": [1, 2], "the": [2, -1]}, c1=0.1)
    arrays = clusters(9)
    for model, tokens in [(with_vectors, ["the", "Ada"]), (fastcrf.train(*arrays), arrays[0][0])]:
        for explained, scores in zip(
            model.explain(tokens), *model.emissions([tokens]), strict=True
        ):
            for each in explained[1:]:
                score = scores[model.labels.index(each.label)]
                assert sum(each.contributions.values()) == pytest.approx(score)
    the, _ = with_vectors.explain(["the", "Ada"])
    assert "Uvector" in the.best.contributions
    assert str(the).startswith("the\n  O (")
    assert with_vectors.explain([]) == []
    assert fastcrf.train([[["a"]]], [["O"]]).explain([["a"]])[0].runner_up is None
