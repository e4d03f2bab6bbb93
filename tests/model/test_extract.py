import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf.model.model import predictor_of
from tests.samples import sentences, tagged


@pytest.fixture(scope="module")
def model():
    return fastcrf.train(*sentences(40), templates="words", constraints="BIO", c2=0.1)


pieces = st.sampled_from(["Ada", "New", "York", "the", " ", "\r\n", ".", "😀", "e\u0301", "北"])


@given(st.lists(st.lists(pieces, max_size=12).map("".join), max_size=6))
def test_entities_are_the_spans_of_the_tokens_at_their_offsets(model, texts):
    tokens = list(map(fastcrf.tokenize, texts))
    spans = model.predict_spans([[token.text for token in each] for each in tokens])
    for text, cut, found, entities in zip(texts, tokens, spans, model.extract(texts), strict=True):
        offsets = [(cut[span.start].start, cut[span.end - 1].end) for span in found]
        assert entities == [
            (a, b, *span[2:], text[a:b]) for (a, b), span in zip(offsets, found, strict=True)
        ]


def test_texts_keep_their_place_across_batches(model, monkeypatch):
    texts = ["", "😀 saw New\r\nYork the", " ", "the the", "in Ada"] * 4
    whole = model.extract(texts)
    assert [[each.text for each in found] for found in whole[1:5:3]] == [["New\r\nYork"], ["Ada"]]
    monkeypatch.setattr(predictor_of(model), "batch_tokens", 3)
    for given_texts in [iter(texts), pd.Series(texts), np.array(texts)]:
        assert model.extract(given_texts) == whole
    with pytest.raises(TypeError, match="texts, sequence 20: a text must be a string, got None"):
        model.extract([*texts, None])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"templates": "words"}, ["ab", "-", "c", "d"]),
        ({"tokenizer": "spaces"}, ["ab-c", "d"]),
        ({"templates": "characters"}, list("ab-cd")),
        ({"tokenizer": "characters"}, list("ab-cd")),
    ],
)
def test_a_saved_model_keeps_its_tokenizer(options, expected, tmp_path):
    fastcrf.train([["a"]], [["B-X"]], **options).save(tmp_path / "model")
    (entities,) = fastcrf.load(tmp_path / "model").extract(["ab-c d"])
    assert [each.text for each in entities] == expected


def test_what_cannot_be_extracted(model):
    with pytest.raises(TypeError, match="put a single text in a list"):
        model.extract("Ada")
    with pytest.raises(ValueError, match="trained on attributes"):
        fastcrf.train(*tagged(2)).extract([])
    X, y = [[("Ada", "N")]], [["B-PER"]]
    with pytest.raises(ValueError, match="needs 2 columns"):
        fastcrf.train(X, y, templates="words").extract([])
    assert fastcrf.train(X, y, templates="U%x[0,0]").extract(["Ada"])[0][0].text == "Ada"
