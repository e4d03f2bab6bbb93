"""Scores of labels that are partly unknown, or spelled as strings."""

import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn_crfsuite import metrics as peer_metrics

from fastcrf.sklearn import CRF, metrics, scorers
from tests.samples import tagged

FLAT = [
    ("flat_accuracy_score", {}),
    ("flat_precision_score", {"average": "macro"}),
    ("flat_recall_score", {"average": "macro"}),
    ("flat_f1_score", {"average": "macro"}),
    ("flat_fbeta_score", {"beta": 2, "average": "macro"}),
    ("flat_classification_report", {}),
]


@pytest.mark.parametrize(("name", "options"), [*FLAT, ("sequence_accuracy_score", {})])
def test_a_string_is_a_sequence_of_one_letter_labels(name, options):
    truth, guess = ["BES", "BE", "S"], ["SBE", "BE", "S"]
    expected = getattr(peer_metrics, name)(truth, guess, **options)
    assert getattr(metrics, name)(truth, guess, **options) == expected
    assert getattr(metrics, name)(truth, list(map(list, guess)), **options) == expected


@pytest.mark.parametrize(("name", "options"), FLAT)
def test_unknown_labels_are_left_out_and_any_candidate_is_right(name, options):
    truth, guess = [["a", None, "b"], [{"a", "b"}, None, "a"]], [["a", "c", "a"], ["b", "a", "a"]]
    expected = getattr(peer_metrics, name)([list("abba")], [list("aaba")], **options)
    assert getattr(metrics, name)(truth, guess, **options) == expected


def test_the_weight_of_an_unknown_token_goes_with_it():
    options = {"average": "micro", "sample_weight": [1, 100, 3]}
    assert metrics.flat_recall_score([["a", None, "b"]], [["a", "a", "a"]], **options) == 1 / 4


def test_a_sequence_is_right_where_its_known_labels_are_and_wrong_at_another_length():
    truth, guess = [["a", None], [None], ["a", "b"], ["a"]], [["a", "b"], ["a"], ["a"], ["b"]]
    assert metrics.sequence_accuracy_score(truth, guess) == 1 / 3
    truth, guess = [["a", "b"], ["a"], ["b", "b"]], [["a"], ["a"], ["b", "b"]]
    expected = peer_metrics.sequence_accuracy_score(truth, guess)
    assert metrics.sequence_accuracy_score(truth, guess) == expected == 2 / 3


@pytest.mark.parametrize(
    ("truth", "guess", "precision_recall_support"),
    [
        (["B-x", None, None], ["B-x", "O", "B-y"], (1, 1, 1)),  # nothing is known of the y
        (["B-x", None, "O"], ["B-x", "I-x", "O"], (1, 1, 1)),  # it may go on so far
        ([None, "B-x"], ["B-x", "I-x"], (0, 0, 1)),  # but it does not start there
        ([None, "O", "B-y"], ["B-x", "I-x", "B-y"], (1 / 2, 1, 1)),
        ([{"B-x", "B-y"}, "O"], ["B-y", "O"], (1, 1, 1)),
    ],
)
def test_entities_are_judged_by_the_known_labels(truth, guess, precision_recall_support):
    scores = metrics.entity_scores([truth], [guess])
    assert (scores.precision, scores.recall, scores.support) == precision_recall_support


def test_every_scorer_takes_partial_labels():
    X, y = tagged(30)
    y = [[*labels[:-1], None] for labels in y]
    scorings = [None, scorers.flat_accuracy, scorers.sequence_accuracy, scorers.entity_f1]
    folds = [cross_val_score(CRF(), X, y, cv=2, scoring=each) for each in scorings]
    assert folds[1] == pytest.approx(folds[0])  # flat accuracy is `score`
    assert all(0 < score <= 1 for fold in folds for score in fold)


@pytest.mark.parametrize(
    ("truth", "guess", "error", "message"),
    [
        (["B-PER", "O"], ["B-LOC", "O"], TypeError, "put a single sequence in a list"),
        ([pd.DataFrame({"a": ["b"]})], [["a"]], TypeError, "expected lists of labels"),
        ([[None]], [["a"]], ValueError, "no labelled token"),
    ],
)
def test_what_would_give_a_meaningless_score_is_refused(truth, guess, error, message):
    with pytest.raises(error, match=message):
        metrics.flat_accuracy_score(truth, guess)


@pytest.mark.parametrize("dtype", [None, object, "string", "category"])
def test_a_label_that_pandas_holds_as_missing_is_unknown(dtype):
    truth = [pd.Series(["B", None, "S"], dtype=dtype)]
    assert metrics.flat_accuracy_score(truth, [["B", "E", "E"]]) == 1 / 2
