"""DataFrames of each library: columns go by name, and keep their kind."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastcrf
from tests.encoding.test_reader import read
from tests.samples import weights_of

LIBRARIES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
WORDS, CLASSES, Y = ["N", "V", "V"], ["V", "N", "N"], [["noun", "verb", "verb"]]
TEMPLATES = "Uword:%x[0,0]\nUclass:%x[0,1]"


@pytest.fixture(scope="module")
def tagger():
    """Read with its columns swapped, it gives every token the other label."""
    return fastcrf.train([pd.DataFrame({"word": WORDS, "class": CLASSES})], Y, templates=TEMPLATES)


@LIBRARIES
def test_templates_find_their_columns_by_name(tagger, frame, tmp_path):
    tagger.save(tmp_path / "model")
    shuffled = frame({"id": [1, 2, 3], "class": CLASSES, "word": WORDS})
    for model in [tagger, fastcrf.load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))]:
        assert model.predict([shuffled, list(zip(WORDS, CLASSES, strict=True))]) == Y * 2
    with pytest.raises(ValueError, match=r"sequence 0: the DataFrame lacks the columns \['word'\]"):
        tagger.predict([frame({"class": CLASSES, "token": WORDS})])
    with pytest.raises(ValueError, match=r"lacks the columns \['class'\]"):
        tagger.predict([frame({"word": WORDS})])


def test_training_matches_them_too(tagger):
    plain = pd.DataFrame({"word": WORDS, "class": CLASSES})
    swapped = plain[["class", "word"]]
    expected = fastcrf.train([plain, plain], Y * 2, templates=TEMPLATES)
    mixed = fastcrf.train([plain, swapped], Y * 2, templates=TEMPLATES, X_dev=[swapped], y_dev=Y)
    assert weights_of(mixed) == weights_of(expected)
    assert mixed.history[-1].dev_accuracy == 1
    for templates in [None, TEMPLATES]:
        resumed = fastcrf.train([swapped], Y, warm_start=tagger, templates=templates)
        assert weights_of(resumed) == pytest.approx(weights_of(tagger), abs=1e-3)


def test_a_last_column_that_no_template_reads_may_be_missing():
    model = fastcrf.train(
        [pd.DataFrame({"word": WORDS, "class": CLASSES})], Y, templates="U%x[0,0]"
    )
    assert model.predict([pd.DataFrame({"id": [1, 2, 3], "word": WORDS})]) == Y


@pytest.mark.parametrize(
    ("trained", "given"),
    [(["word", "class"], [0, 1]), (["word", "class"], ["word", "guess"]), ([0, 1], [1, 2])],
)
def test_renamed_columns_go_by_position_with_a_warning(trained, given):
    rows = list(zip(WORDS, CLASSES, strict=True))
    tagger = fastcrf.train([pd.DataFrame(rows, columns=trained)], Y, templates=TEMPLATES)
    with pytest.warns(UserWarning, match="read by position"):
        assert tagger.predict([pd.DataFrame(rows, columns=given)]) == Y


def test_a_name_that_two_columns_have_is_refused(tagger):
    frame = pd.DataFrame(zip(WORDS, CLASSES, WORDS, strict=True), columns=["word", "class", "word"])
    with pytest.raises(ValueError, match="'word' twice"):
        tagger.predict([frame])


CODES = pa.array([3, 4]).dictionary_encode()
VECTORS = [[1.0, 2.0], [3.0, 4.0]]
AS_CATEGORIES = [{"c:3": 1}, {"c:4": 1}]
AS_VECTORS = [{"c:0": 1, "c:1": 2}, {"c:0": 3, "c:1": 4}]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (pa.table({"c": CODES}), AS_CATEGORIES),
        (pa.record_batch({"c": CODES}), AS_CATEGORIES),
        (pa.table({"c": CODES}).to_pandas(types_mapper=pd.ArrowDtype), AS_CATEGORIES),
        (pl.DataFrame({"c": ["3", "4"]}, {"c": pl.Categorical}), AS_CATEGORIES),
        (pl.DataFrame({"c": ["3", "4"]}, {"c": pl.Enum(["4", "3"])}), AS_CATEGORIES),
        (pa.table({"c": ["3", "4"]}), AS_CATEGORIES),
        (pa.table({"c": [3, 4]}), [{"c": 3}, {"c": 4}]),
        (pa.table({"c": pa.array([3, 4], pa.timestamp("s"))}), [{"c": 3}, {"c": 4}]),
        (pl.DataFrame({"c": VECTORS}, {"c": pl.Array(pl.Float32, 2)}), AS_VECTORS),
        (pl.DataFrame({"c": VECTORS}), AS_VECTORS),
        (pa.table({"c": pa.array(VECTORS, pa.list_(pa.float32(), 2))}), AS_VECTORS),
        (pd.DataFrame({"c": list(np.array(VECTORS))}), AS_VECTORS),
        (pl.DataFrame({"c": [{"0": 1, "1": 2}, {"0": 3, "1": 4}]}), AS_VECTORS),
        (pa.table({"c": [["3"], ["4"]]}), AS_CATEGORIES),
        (pd.DataFrame({"column_names": [1]}), [{"column_names": 1}]),
    ],
)
def test_each_kind_of_column(frame, expected):
    assert read(frame) == expected


@pytest.mark.parametrize("column", [pa.array, lambda items: pa.chunked_array([items]), pl.Series])
def test_sequences_and_labels_may_be_columns(column):
    X, y = [[["a"], ["b"]], [["b"]]], [["x", "y"], ["y"]]
    expected = weights_of(fastcrf.train(X, y))
    assert weights_of(fastcrf.train(column(X), column(y))) == expected
    assert weights_of(fastcrf.train(list(map(column, X)), list(map(column, y)))) == expected


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (pd.Categorical([3, 4]), [3, 4]),
        (pd.Categorical([3, 4]), [3.0, 4.0]),
        (pd.Categorical([3, 4]), pd.Series([3, 4], dtype=object)),
        (pd.Categorical([True, False]), [False, False]),
        (["007", "010"], [7, 10]),
        (["N", "V"], [0, 1]),
    ],
)
def test_categories_that_became_numbers_are_refused_and_so_is_the_reverse(trained, given):
    categories, numbers, y = pd.DataFrame({"c": trained}), pd.DataFrame({"c": given}), [["x", "y"]]
    with pytest.raises(ValueError, match="'c' held text or categories in training, got the number"):
        fastcrf.train([categories], y).predict([numbers])
    with pytest.raises(ValueError, match=r"X_dev, sequence 0: column 'c' held numbers in training"):
        fastcrf.train([numbers], y, X_dev=[categories], y_dev=y)


def test_training_warns_of_a_column_of_both_kinds():
    numbers, y = pd.DataFrame({"c": [3, 4]}), [["x", "y"]]
    both = [numbers.astype("category"), numbers]
    for first, second in [both, both[::-1]]:
        with pytest.warns(UserWarning, match="'c' holds numbers in some places and categories in"):
            fastcrf.train([first, second], y * 2)
        with pytest.warns(UserWarning, match="'c' holds numbers in some places"):
            fastcrf.train([second], y, warm_start=fastcrf.train([first], y))


@pytest.mark.parametrize("filler", [False, 0])
def test_a_number_that_stands_for_no_text_is_no_change_of_kind(filler):
    X = [pd.DataFrame({"previous": [filler, word]}) for word in "ab"]
    y = [["first", "after a"], ["first", "after b"]]
    assert fastcrf.train(X, y, c2=0.01).predict(X) == y


def test_a_parquet_round_trip_does_not_go_unnoticed(tmp_path):
    (frame := pd.DataFrame({"c": pd.Categorical([3, 4])})).to_parquet(tmp_path / "frame")
    with pytest.raises(ValueError, match="convert it, or train again"):
        fastcrf.train([frame], [["x", "y"]]).predict([pd.read_parquet(tmp_path / "frame")])


def test_a_number_without_a_weight_is_no_change_of_kind():
    """`size` is always 0 in training, and `digits` is False where there are none."""
    columns = {"size": [0, 0], "size:square": [1, -1], "digits": ["two", False]}
    model = fastcrf.train([pd.DataFrame(columns)], [["x", "y"]])
    given = pd.DataFrame({"size": [5], "size:square": [-1], "digits": [False]})
    assert model.predict([given]) == [["y"]]
