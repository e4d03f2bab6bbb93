from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import fastcrf
from fastcrf._native import threads
from tests.oracle import Enumeration
from tests.samples import tagged


@pytest.fixture(scope="module", params=[None, "BIO"])
def model(request):
    return fastcrf.train(*tagged(30), c2=3, start_end=True, constraints=request.param)


SHORT = [tokens[:4] for tokens in tagged(12, seed=1)[0]] + [[], [{"unseen": "word"}]]


def enumerate_paths(model, tokens):
    """From the model's published weights and python-crfsuite's reading of the tokens."""
    weights = model.state_features
    emissions = [
        [
            sum(v * weights.get((name, label), 0) for name, v in item.items())
            for label in model.labels
        ]
        for item in pycrfsuite.ItemSequence(tokens).items()
    ]
    return Enumeration(model.chain, np.reshape(emissions, (len(tokens), len(model.labels))))


def test_predictions_match_enumeration(model):
    results = [model.emissions, model.predict, model.predict_proba, model.predict_marginals]
    results = zip(
        *(method(SHORT) for method in results), model.predict_nbest(SHORT, 6), strict=True
    )
    for tokens, (emissions, best, proba, marginals, nbest) in zip(SHORT, results, strict=True):
        truth = enumerate_paths(model, tokens)
        np.testing.assert_allclose(emissions, truth.emissions, atol=1e-12)
        np.testing.assert_allclose(proba, truth.expected_counts()[0], atol=1e-12)
        assert marginals == [dict(zip(model.labels, row, strict=True)) for row in proba]
        ranked = truth.ranked()[:6]
        assert best == nbest[0].labels == [model.labels[tag] for tag in ranked[0][1]]
        chances = [np.exp(score - truth.log_partition) for score, _ in ranked]
        assert [each.probability for each in nbest] == pytest.approx(chances)


def test_a_spans_probability_sums_the_paths_that_contain_it(model):
    found = model.predict_spans(SHORT)
    assert sum(map(len, found)) > 8
    for tokens, best, spans in zip(SHORT, model.predict(SHORT), found, strict=True):
        truth = enumerate_paths(model, tokens)
        entities = [get_entities([model.labels[tag] for tag in path]) for path in truth.paths]
        assert [(span.label, span.start, span.end - 1) for span in spans] == get_entities(best)
        for start, end, label, probability in spans:
            contains = [(label, start, end - 1) in each for each in entities]
            assert probability == pytest.approx(truth.probabilities[contains].sum())


def test_a_label_of_no_scheme_is_a_span_of_its_own_type():
    assert fastcrf.train([[["a"]]], [["NOUN"]]).predict_spans([[["a"]]]) == [[(0, 1, "NOUN", 1)]]


def test_a_long_stream_is_tagged_in_batches_that_keep_count(model):
    assert model.predict(iter(SHORT * 2000)) == model.predict(SHORT) * 2000
    assert model.predict([]) == []
    with pytest.raises(TypeError, match=f"sequence {len(SHORT) * 2000}, token 0"):
        model.predict([*SHORT * 2000, ["bare"]])


@pytest.mark.parametrize("last", [SHORT[0], SHORT[0] * 300, tuple(SHORT[0]), [{"v": [1.0]}], []])
def test_a_list_of_many_parts_has_the_paths_of_enumeration(model, last):
    """Whether or not its last sequence is one that the short cut takes."""
    best = [enumerate_paths(model, tokens).ranked()[0][1] for tokens in SHORT]
    expected = [[model.labels[tag] for tag in path] for path in best]
    *paths, path = model.predict([*SHORT * 20, last])
    assert paths == expected * 20
    assert len(path) == len(last)


@pytest.mark.parametrize("num_tags", [2, 40, 130])
def test_wide_tokens_and_long_sequences_are_scored_by_arithmetic(rng, num_tags):
    """With no transitions, a token's label is that of its highest sum."""
    names = [f"a{j}" for j in range(300)]
    X = [[list(rng.choice(names, 5))] for _ in range(5 * num_tags)]
    model = fastcrf.train(X, [[i % num_tags] for i in range(len(X))], max_iterations=3)
    weights = np.zeros((len(names), num_tags))
    for (name, label), weight in model.state_features.items():
        weights[names.index(name), model.labels.index(label)] = weight
    values = rng.integers(-1, 3, (3, 300, len(names)))
    X = [[dict(zip(names, row, strict=True)) for row in rows] for rows in values.tolist()]
    np.testing.assert_allclose(model.emissions(X), values @ weights, atol=1e-12)
    with threads.limited_to(1):
        assert model.predict(X) == np.take(model.labels, (values @ weights).argmax(2)).tolist()


def test_a_sequence_with_no_allowed_path_is_named_in_a_later_part():
    model = fastcrf.train([[["a"], ["b"]]], [["x", "y"]])
    model = model.with_constraints(fastcrf.Constraints(np.array([[False, True], [False, False]])))
    with pytest.raises(ValueError, match="sequence 100"):
        model.predict([*[[["a"]]] * 100, [["a"]] * 3, *[[["a"]]] * 100])


def test_many_threads_may_predict_with_one_model(model):
    inputs = [tagged(100, seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(model.predict, inputs * 4)) == list(map(model.predict, inputs)) * 4


PAIRS = [("Ada", "N"), ("sings", "V")]


@pytest.mark.parametrize("X", [[PAIRS], [list(map(list, PAIRS))], [PAIRS, PAIRS]])
@pytest.mark.parametrize("method", ["predict", "predict_marginals", "predict_spans", "emissions"])
def test_input_with_no_known_attribute_is_a_warning_at_the_callers_line(model, X, method):
    with pytest.warns(UserWarning, match="knows none of the attributes in X") as caught:
        getattr(model, method)(X)
    assert [each.filename for each in caught] == [__file__]


def test_a_word_that_happens_to_name_an_attribute_does_not_hide_that(model):
    with pytest.warns(UserWarning, match="knows almost none") as caught:
        model.predict([*[PAIRS] * 30_000, [("title", "N")]])
    assert len(caught) == 1  # for all the batches


def test_some_unknown_sequences_or_tokens_without_attributes_are_no_warning(model):
    assert len(model.predict([*[PAIRS] * 50, SHORT[0]])) == 51
    assert len(model.predict([[{}, []]])[0]) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"a": {"b": np.nan}}, ", attribute 'a:b': values must be finite"),
        ({"a": {3: "b"}}, ", attribute 'a': keys must be strings"),
        ({"a": "b", 3: "c"}, ": keys must be strings"),
        (["a", 3], ": a list of attribute names"),
    ],
)
def test_an_error_in_a_later_part_has_its_place(model, bad, message):
    X = [*SHORT * 10, [], [{"a": 1}, bad], SHORT[0]]
    for given in (X, iter(X)):
        with pytest.raises((TypeError, ValueError), match=f"{len(X) - 2}, token 1{message}"):
            model.predict(given)


def test_development_data_with_no_known_attribute_is_a_warning():
    with pytest.warns(UserWarning, match="knows none of the attributes in X_dev"):
        fastcrf.train(*tagged(5), X_dev=[PAIRS], y_dev=[["B-PER", "O"]])


@pytest.mark.parametrize("tokens", [[{"word": None}], [np.ones(2), "x"], [["a"], {"v": 1e99}]])
def test_one_sequence_gives_the_error_that_it_gives_in_a_batch(tokens):
    model, errors = fastcrf.train([[{"word": "a"}]], [["x"]]), []
    for X in ([tokens], [tokens, []]):
        with pytest.raises((TypeError, ValueError), match="X, sequence 0, token") as caught:
            model.predict(X)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_an_attribute_that_is_false_adds_nothing_but_is_still_known():
    X, y = [[{"up": True}, {"up": False, "end": True}]] * 5, [["A", "B"]] * 5
    model = fastcrf.train(X, y)
    assert model.predict(X) == y
    assert model.predict([[{"up": False}]]) == model.predict([[{"up": 0.0}]])
