import numpy as np
import pytest
from seqeval import metrics
from sklearn.metrics import accuracy_score, confusion_matrix

from fastcrf import evaluate

LABELS = ["O", "B-x", "I-x", "B-y", "I-y"]


def test_scores_are_those_of_seqeval_and_scikit_learn(rng):
    truth, guess = rng.choice(LABELS, (2, 50, 6))
    report, lists = evaluate(truth, guess), (truth.tolist(), guess.tolist())
    assert (report.sequences, report.tokens, report.labels) == (50, 300, LABELS)
    assert report.accuracy == pytest.approx(accuracy_score(truth.ravel(), guess.ravel()))
    expected = [
        f(*lists) for f in (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    ]
    assert [report.precision, report.recall, report.f1] == pytest.approx(expected)
    expected = confusion_matrix(truth.ravel(), guess.ravel(), labels=LABELS)
    np.testing.assert_array_equal(report.confusion, expected)
    assert report.errors == [
        (i, t, truth[i, t], guess[i, t]) for i, t in np.argwhere(truth != guess)
    ]


def test_unknown_labels_are_left_out_and_any_candidate_is_right():
    report = evaluate([[None, {1, 2}, {1, 2}, 0], []], [[5, 2, 0, 0], []])
    assert (report.tokens, report.accuracy, report.f1, report.by_type) == (3, 2 / 3, None, {})
    assert report.confusion.tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert report.errors == [(0, 2, {1, 2}, 0)]
    assert str(report) == "sequences       2\ntokens          3\naccuracy   66.67%"


def test_it_shows_as_a_table_in_which_labels_stay_text():
    report = evaluate([["B-<b>$", "O"]], [["B-<b>$", "B-\n"]])
    assert repr(report).splitlines()[4:] == [
        "           precision   recall       F1  support",
        "\\n             0.00%    0.00%    0.00%        0",
        "<b>$         100.00%  100.00%  100.00%        1",
        "all spans     50.00%  100.00%   66.67%        1",
    ]
    html = report._repr_html_()
    assert "<tr><th>&lt;b&gt;<span>$</span></th><td>100.00%</td>" in html
    assert html.count("<table>") == 2


@pytest.mark.parametrize(
    ("truth", "guess", "error", "message"),
    [
        ([["O"]], [["O", "O"]], ValueError, "sequence 0 has 1 labels"),
        ([[None]], [["O"]], ValueError, "no labelled token"),
        ([], [], ValueError, "no labelled token"),
        (["O", "B-x"], ["O", "O"], TypeError, "put a single sequence in a list"),
        ([["O"]], [[{"O": 1.0}]], TypeError, "expected labels, got {'O': 1.0} in sequence 0"),
    ],
)
def test_bad_input(truth, guess, error, message):
    with pytest.raises(error, match=message):
        evaluate(truth, guess)


def test_nan_is_no_label():
    with pytest.raises(ValueError, match="write None"):
        evaluate([["O", float("nan")]], [["O", "O"]])


@pytest.mark.parametrize(
    "labels", ["A B C E I S", "O B_LOC I_LOC B_PER I_PER", "O LOC-B LOC-I LOC-E PER-B"]
)
def test_labels_are_in_reading_order(labels):
    backwards = [labels.split()[::-1]]
    assert evaluate(backwards, backwards).labels == labels.split()


def test_probabilities_are_not_labels():
    for pair in [([["O"]], [[np.ones(2)]]), ([[np.ones(2)]], [["O"]])]:
        with pytest.raises(TypeError, match="expected labels, got an object of type ndarray"):
            evaluate(*pair)


def test_combining_marks_take_no_room_in_the_table():
    labels = [["B-e\u0301te\u0301", "B-abc"]]
    rows = repr(evaluate(labels, labels)).splitlines()[-3:]
    assert len({len(row.replace("\u0301", "")) for row in rows}) == 1
