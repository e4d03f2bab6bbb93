"""PerToken on DataFrames, and set_output."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler

from fastcrf.sklearn import CRF, PerToken, TokenFeatures


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_square_frame_is_read_by_row_with_its_columns_by_name(frame):
    X = [frame({"a": [1, 2], "b": [30, 40]}), frame({"b": [10.0], "a": [4.0]})]
    found = [rows.tolist() for rows in PerToken(MaxAbsScaler()).fit_transform(X)]
    assert found == [[[0.25, 0.75], [0.5, 1]], [[1, 0.25]]]


def test_categories_stay_categories_when_sequences_have_different_ones():
    X = [pd.DataFrame({"code": pd.Categorical([code])}) for code in (3, 4)]
    pipeline = make_pipeline(PerToken(FunctionTransformer()), CRF()).fit(X, [["x"], ["y"]])
    assert pipeline[-1].attributes_ == ["code:3", "code:4"]


def test_categories_of_text_that_differ_by_sequence_take_new_values():
    X = [pd.DataFrame({"word": pd.Categorical([word])}) for word in "ab"]
    previous = PerToken(FunctionTransformer(lambda frame: frame.shift().fillna("none")))
    assert [frame["word"].item() for frame in previous.fit_transform(X)] == ["none", "a"]


@pytest.mark.parametrize("columns", [pd.DataFrame(np.eye(2)), {"a": [1, 2], "b": [3, 4]}])
def test_columns_are_never_taken_for_tokens(columns):
    with pytest.raises(TypeError, match="sequence 1: expected a list of tokens"):
        PerToken(MaxAbsScaler()).fit([[[1, 2]], columns])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_gives_the_crf_the_columns_names(library):
    X, y = [pd.DataFrame({"size": [1, -2], "depth": [-3, 4]})], [["x", "y"]]
    pipeline = make_pipeline(PerToken(MaxAbsScaler()), CRF()).set_output(transform=library)
    fitted = clone(pipeline).fit(X, y)
    assert fitted[-1].attributes_ == ["size", "depth"]
    assert fitted.predict(X).tolist() == y
    assert type(fitted[0].transform(X)[0]).__module__.startswith(library)
    assert type(fitted[0].set_output(transform="default").transform(X)[0]) is np.ndarray


def test_token_features_accept_set_output_and_match_columns_by_name():
    frame, y = pd.DataFrame({"word": ["N", "V"], "class": ["V", "N"]}), [["x", "y"]]
    pipeline = make_pipeline(TokenFeatures("U%x[0,0]"), CRF()).set_output(transform="pandas")
    assert pipeline.fit([frame], y).predict([frame[["class", "word"]]]).tolist() == y
