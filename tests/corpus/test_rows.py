"""Tokens that are read for tagging stay packed until the templates have used them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf._native.corpus.cells import columns_of
from fastcrf._native.encoding.rows import Rows
from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.request import Request

LETTERS = "aZ9é我😀"
MODEL = fastcrf.train(
    [[(a + b, b) for a in LETTERS for b in LETTERS]], [list(range(6)) * 6], max_iterations=2,
    templates="U:%x[0,0|lower|suffix1]\nU1:%x[-1,0|shape]\nU2:%x[0,1|prefix1]",
)  # fmt: skip


def packed(lines, chosen):
    return columns_of(lines, " ", 3, chosen, (), True)[0]


@given(st.lists(st.tuples(*[st.text(LETTERS, min_size=1, max_size=40)] * 3), min_size=1))
def test_rows_read_and_score_as_their_tuples_do(table):
    lines, tokens = list(map(" ".join, table)), [(row[2], row[0]) for row in table]
    assert list(packed(lines, [1])) == [row[1] for row in table]
    rows = packed(lines, [2, 0])
    assert list(rows) == tokens
    *others, expected = MODEL.emissions([rows, rows, tokens, [("aa", "a")] * 9])[:3]
    np.testing.assert_array_equal(others, [expected] * 2)


def test_rows_of_another_width_are_refused_as_tuples_are():
    with pytest.raises(ValueError, match=r"sequence 1.*expected a token of 2 columns, got 3"):
        MODEL.predict([[("a", "b")], packed(["a b c"], [0, 1, 2])])


@pytest.mark.parametrize("format", ["columns", "whitespace"])
def test_only_a_file_that_a_model_is_to_tag_is_read_so(tmp_path, format):
    (path := tmp_path / "file").write_text("a b O\n")
    for labelled, columns, kind in [(False, 2, Rows), (True, 2, list), (False, None, list)]:
        request = Request(format, labelled=labelled, token_columns=columns)
        assert type(next(iter(CorpusFile(str(path), request))).tokens) is kind
