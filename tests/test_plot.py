import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import fastcrf
from fastcrf import plot

# Matplotlib fails on each of the last two if it takes them for mathematics.
TOKENS, LABELS = ["his", "$", r"$\nope$", "x"], ["PRP$", "$", "NN", "$^$"]


@pytest.fixture(scope="module")
def model():
    X, y = [TOKENS], [LABELS]
    return fastcrf.train(X, y, templates="U%x[0,0]\nB", X_dev=X, y_dev=y)


@pytest.fixture
def ax():
    """Whatever a test draws must also render."""
    figure = Figure()
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), dpi=30)


def names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def test_each_cell_is_the_transition_from_its_row_to_its_column(model, ax):
    cells = plot.transitions(model, ax=ax).images[0].get_array()
    weights = model.transition_features
    expected = [[weights.get((a, b), 0) for b in names(ax.xaxis)] for a in names(ax.yaxis)]
    np.testing.assert_array_equal(cells, expected)
    assert sorted(names(ax.xaxis)) == sorted(LABELS)


def test_forbidden_transitions_are_masked(ax):
    model = fastcrf.train([list("abc")], [["B", "I", "O"]], templates="words", constraints="BIO")
    ((row, column),) = np.argwhere(plot.transitions(model, ax=ax).images[0].get_array().mask)
    assert (names(ax.yaxis)[row], names(ax.xaxis)[column]) == ("O", "I")


def test_marginals_show_the_probabilities_and_the_best_path(model, ax):
    cells, rows = plot.marginals(model, TOKENS, ax=ax).images[0].get_array(), names(ax.yaxis)
    (chances,) = model.predict_marginals([TOKENS])
    np.testing.assert_array_equal(cells, [[each[row] for each in chances] for row in rows])
    assert [rows[row] for row in ax.lines[0].get_ydata()] == LABELS
    assert names(ax.xaxis) == TOKENS


def test_the_training_curve_is_the_history(model, ax):
    plot.training_curve(model, ax=ax)
    losses, accuracies = (list(each.lines[0].get_ydata()) for each in ax.figure.axes)
    assert losses == [step.loss for step in model.history]
    assert accuracies == [100 * step.dev_accuracy for step in model.history]


def test_top_features_are_the_heaviest_of_their_label(model, ax):
    plot.top_features(model, n=1, label="NN", ax=ax)
    assert names(ax.yaxis) == [r"U$\nope$ → NN"]
    assert ax.patches[0].get_width() == model.state_features[r"U$\nope$", "NN"]


def test_a_large_model_is_cut_down_and_says_so():
    tokens = list(map(str, range(100)))
    model = fastcrf.train([tokens], [range(100)], templates="U%x[0,0]\nB")
    pyplot.switch_backend("agg")
    assert "60 of 100 labels" in plot.transitions(model).get_title()
    assert "80 of 100 tokens" in plot.marginals(model, tokens).get_title()
    pyplot.close("all")


def test_bad_arguments_are_explained(model):
    with pytest.raises(ValueError, match="no tokens"):
        plot.marginals(model, [])
    with pytest.raises(ValueError, match="label must be one of"):
        plot.top_features(model, label="VB")
    with pytest.raises(TypeError, match="model_"):
        plot.transitions("model.crf")


def test_confusion_has_a_row_of_shares_for_each_true_label(ax):
    report = fastcrf.evaluate([["$^$", "$^$", "$^$", "NN"]], [["NN", "NN", "$^$", "NN"]])
    cells = plot.confusion(report, ax=ax).images[0].get_array()
    assert names(ax.yaxis) == names(ax.xaxis) == ["$^$", "NN"]
    np.testing.assert_allclose(cells, [[1 / 3, 2 / 3], [0, 1]])
    assert [text.get_text() for text in ax.texts] == ["1", "2", "1"]


def test_known_labels_may_be_an_iterator(model, ax):
    plot.marginals(model, TOKENS, ax=ax, known=iter(["NN"] * 4))
    assert len(set(ax.lines[0].get_ydata())) == 1
