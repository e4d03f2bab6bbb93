"""Every form of input, read as python-crfsuite reads it where that can."""

import enum
import re
from collections import Counter, OrderedDict, namedtuple
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastcrf
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader
from tests.samples import assert_same_weights, clusters, tagged, weights_of


def read(sequence):
    """Each token as {attribute: summed value}."""
    reader = Reader(Vocabulary(), Layout(), learn=True)
    reader.add(sequence)
    (_, (bounds, attributes, values), dense, columns), names = (
        reader.finish(),
        reader.vocabulary.names(),
    )
    tokens = [Counter() for _ in dense]
    for t, token in enumerate(tokens):
        for entry in range(bounds[t], bounds[t + 1]):
            token[names[attributes[entry]]] += 1 if values is None else values[entry]
        for column, value in zip(columns, dense[t], strict=True):
            token[names[column]] += value
    return list(map(dict, tokens))


TEXT = st.text(st.characters(exclude_characters="\0:", exclude_categories=["Cs"]), max_size=12)
SCALARS = TEXT | TEXT.map(str.encode) | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9)
VALUES = st.recursive(
    SCALARS | st.lists(TEXT, unique=True) | st.sets(TEXT),
    lambda inner: st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=8,
)


@given(
    st.lists(st.dictionaries(TEXT, VALUES, max_size=5) | st.lists(TEXT, unique=True), max_size=5)
)
def test_names_and_values_are_python_crfsuites(sequence):
    assert read(sequence) == pycrfsuite.ItemSequence(sequence).items()


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (["a", "a", b"b"], {"a": 2, "b": 1}),
        (("a", np.str_("b")), {"a": 1, "b": 1}),
        (frozenset("ab"), {"a": 1, "b": 1}),
        (np.array(["a", "b"]), {"a": 1, "b": 1}),
        (MappingProxyType({"a": 2}), {"a": 2}),
        (namedtuple("Row", "a b")("x", 2), {"a:x": 1, "b": 2}),
        (pd.Series({"a": "x", "b": 2}), {"a:x": 1, "b": 2}),
        (OrderedDict(a=Counter(b=3)), {"a:b": 3}),
        ({"a": np.float32(0.5), "b": np.int8(2), "c": np.True_}, {"a": 0.5, "b": 2, "c": 1}),
        ({"a": Decimal(2), "b": np.array(3), "c": 2**60}, {"a": 2, "b": 3, "c": 2**60}),
        ({"a": Colour.RED, "b": ("x",), "c": []}, {"a:red": 1, "b:x": 1}),
        ({"a\0b": "c\0", "a": "\ud800"}, {"a\0b:c\0": 1, "a:\ud800": 1}),
        (
            {"v": np.array([1, -2]), "w": {"x": [0.5, 0]}},
            {"v:0": 1, "v:1": -2, "w:x:0": 0.5, "w:x:1": 0},
        ),
        ({"v:w": [1.0], "v": {"w": [2.0]}}, {"v:w:0": 3}),
        ({"a": -1, "b": 2**53 + 1, "c": -(2**70)}, {"a": -1, "b": 2**53, "c": -(2**70)}),
        ([0.5, 2], {"0": 0.5, "1": 2}),
        ([str(n) for n in range(1000)], {str(n): 1 for n in range(1000)}),
    ],
)
def test_further_kinds_of_token(token, expected):
    assert read([token]) == [expected]


def test_a_token_without_a_vector_has_zeros():
    assert read([{"w": 2}, {"v": [3.0]}]) == [{"w": 2, "v:0": 0}, {"v:0": 3}]


def test_a_data_frames_text_columns_are_categories():
    frame = pd.DataFrame(
        {
            "word": ["a", "b"],
            "kind": pd.Categorical([3, 4]),
            "size": pd.array([1, 2], "Int64"),
            7: [True, False],
            "when": pd.to_datetime([60, 120], unit="s", utc=True),
        }
    )
    assert read(frame) == [
        {"word:a": 1, "kind:3": 1, "size": 1, "7": 1, "when": 60},
        {"word:b": 1, "kind:4": 1, "size": 2, "7": 0, "when": 120},
    ]


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        list,
        np.asfortranarray,
        np.float32,
        sparse.csr_array,
        sparse.coo_matrix,
        pd.DataFrame,
    ],
)
def test_every_form_of_a_matrix_gives_the_same_model(form):
    X, y = clusters(40)
    expected, model = fastcrf.train(X, y), fastcrf.train(map(form, X), iter(y))
    assert_same_weights(weights_of(model), weights_of(expected), 1e-3)
    assert model.predict(map(form, X)) == expected.predict(X)


def test_data_frames_train_like_dicts_whatever_the_order_of_their_columns():
    X, y = tagged(40)
    frames = [pd.DataFrame(tokens).iloc[:, :: (-1) ** i] for i, tokens in enumerate(X)]
    expected, model = fastcrf.train(X, y), fastcrf.train(frames, y)
    assert_same_weights(weights_of(model), weights_of(expected), 1e-3)
    assert model.predict(frames) == model.predict(X)


def test_labels_come_back_as_they_went_in():
    labels = [7, "7", -(2**70), "é\0", np.int16(3), np.str_("x")]
    X = [[[str(t)] for t in range(6)]]
    (predicted,) = fastcrf.train(X, [labels]).predict(X)
    assert predicted == labels
    assert list(map(type, predicted)) == [int, str, int, str, int, str]


LOOP = {}
LOOP["a"] = LOOP["b"] = LOOP
GOOD = [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    ("sequence", "error", "message"),
    [
        ([{}, {"a": {"b": np.nan}}], ValueError, "token 1, attribute 'a:b': values must be finite"),
        ([{}, {"a": -np.inf}], ValueError, "token 1, attribute 'a': values must be finite"),
        (
            [{}, {"a": 1e30}],
            ValueError,
            "token 1, attribute 'a': values must be finite and at most",
        ),
        ([{}, {"a": 10**400}], ValueError, "token 1, attribute 'a': values must be at most"),
        ([{"a": np.datetime64("2020-01-01")}], TypeError, "got an object of type datetime64"),
        ([{}, {"a": None}], TypeError, "token 1, attribute 'a': expected a value, got None"),
        ([{}, {"a": np.ma.masked_equal([1], 1)}], ValueError, "token 1, attribute 'a:0': values"),
        ([{}, {"a": 1j}], TypeError, "token 1, attribute 'a': expected a string"),
        ([{}, {"a": {1, 2}}], TypeError, "token 1, attribute 'a': expected a string"),
        ([{}, {"a": ["x", 1]}], TypeError, "token 1, attribute 'a': a list of attribute names"),
        ([{}, {"a": [1, "x"]}], TypeError, "token 1, attribute 'a': expected a string"),
        ([{}, {"a": [1, np.nan]}], ValueError, "token 1, attribute 'a:1': values must be finite"),
        ([{}, {"a": np.eye(2)}], ValueError, "token 1, attribute 'a': a vector must have one"),
        (
            [{"a": [1.0]}, {"a": [1, 2]}],
            ValueError,
            "token 1, attribute 'a': expected a vector of 1",
        ),
        ([{}, {3: "x"}], TypeError, "token 1: keys must be strings, got 3"),
        ([{}, LOOP], ValueError, "does one contain itself?"),
        (
            ["The", "cat"],
            TypeError,
            "token 0: expected a dict or a list of attribute names, got the bare",
        ),
        ([{}, None], TypeError, "token 1: expected"),
        ([{}, 3], TypeError, "token 1: expected a dict"),
        ("ab", TypeError, "is one level of lists missing?"),
        ({"a": 1, "b": 2}, TypeError, "is one level of lists missing?"),
        (np.zeros(2), ValueError, "shape (tokens, columns), got (2,)"),
        (
            np.array([[0, 0], [0, np.inf]]),
            ValueError,
            "token 1, attribute '1': values must be finite",
        ),
        (
            sparse.csr_array([[0, 0], [0, np.nan]]),
            ValueError,
            "token 1, attribute '1': values must",
        ),
        (pd.DataFrame({"a": [1, None]}), ValueError, "token 1, attribute 'a': values must be"),
        (pd.DataFrame({"a": ["x", None]}), TypeError, "token 1, attribute 'a': expected a value"),
        (pd.DataFrame([[1, 2]] * 2, columns=["a", "a"]), ValueError, "'a' twice"),
    ],
)
def test_bad_features_are_named_with_their_place(sequence, error, message):
    with pytest.raises(error, match=f"^X, sequence 1.*{re.escape(message)}"):
        fastcrf.train([GOOD, sequence], [["x", "y"]] * 2)


@pytest.mark.parametrize(
    ("X", "y", "error", "message"),
    [
        ([GOOD], [["x", "y"]] * 2, ValueError, "as many sequences, got 1 and 2"),
        (iter([GOOD] * 2), [["x", "y"]], ValueError, "but y ends after 1"),
        (
            [GOOD],
            [["x"]],
            ValueError,
            "y, sequence 0: expected a label for each of its 2 tokens, got 1",
        ),
        ([GOOD], [["x", np.nan]], TypeError, "y, sequence 0, token 1: a label must be a string or"),
        ([GOOD], [["x", ["y"]]], TypeError, "y, sequence 0, token 1: a label must be"),
        ([GOOD], [["x", set()]], ValueError, "token 1: a set of candidates must not be empty"),
        ([GOOD], ["NN"], TypeError, "expected a list of labels, got 'NN'"),
        ([GOOD], [pd.DataFrame(np.eye(2))], TypeError, "expected a list of labels"),
        ([GOOD], None, TypeError, "y must be a list or iterator of sequences"),
        (pd.DataFrame(GOOD), [["x"]], TypeError, "put a single sequence in a list"),
        ([], [], ValueError, "no training data"),
        ([[]], [[]], ValueError, "no training data"),
        ([GOOD], [[None, None]], ValueError, "no training data"),
        ([[[]] * 5000], [range(5000)], ValueError, "token 4096: expected at most 4,096 distinct"),
        ([np.eye(2), np.eye(3)], [[0, 1], [0, 1, 2]], ValueError, "expected 2 columns, got 3"),
    ],
)
def test_bad_shapes_and_labels_are_refused(X, y, error, message):
    with pytest.raises(error, match=re.escape(message)):
        fastcrf.train(X, y)


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (np.eye(2), np.eye(3), "expected 2 columns, got 3"),
        (np.eye(2), sparse.eye(3), "expected 2 columns, got 3"),
        (np.eye(2), GOOD, "trained on arrays of 2 columns, got named attributes"),
        (GOOD, np.eye(2), "trained on named attributes, got an array"),
        ([{"v": [1, 2]}] * 2, [{"v": [1]}], "expected a vector of 2 numbers, got 1"),
        (pd.DataFrame(GOOD), pd.DataFrame({"A": [1]}), "lacks the columns ['a']"),
        (pd.DataFrame(GOOD), pd.DataFrame({"a": ["1"]}), "'a' held numbers in training"),
    ],
)
def test_input_of_another_form_than_in_training_is_refused(trained, given, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        fastcrf.train([trained], [["x", "y"]]).predict([given])
