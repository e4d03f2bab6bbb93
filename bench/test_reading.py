"""From a corpus file to lists of tokens and labels, against what users write by hand."""

from unittest.mock import patch

import pandas as pd
import pytest

import fastcrf
from fastcrf.corpus import columns, conllu
from tests.corpora import read_columns


def by_hand(path, token, label):
    sentences = read_columns(path)
    return [[token(row) for row in rows] for rows in sentences], [
        [row[label] for row in rows] for rows in sentences
    ]


def row_by_row(path, reader):
    with patch.object(reader, "columns_of", lambda *_: None):
        return fastcrf.read_corpus(path)


@pytest.mark.parametrize(
    ("name", "reader", "token", "label"),
    [
        ("conll2000/train.txt", columns, lambda row: (row[0], row[1]), 2),
        ("ud_english_ewt/en_ewt-ud-train.conllu.gz", conllu, lambda row: row[1], 3),
    ],
    ids=["columns", "conllu"],
)
def test_reading_rows(race, corpora, name, reader, token, label):
    path = corpora / name
    contenders = {
        "fastcrf": lambda: fastcrf.read_corpus(path),
        "str.split, with no checks": lambda: by_hand(path, token, label),
        "fastcrf, row by row": lambda: row_by_row(path, reader),
    }
    ours, *others = race(f"read_corpus, {path.name}", contenders, turns=7).values()
    assert all(ours == each for each in others)


def test_reading_csv(race, corpora, tmp_path):
    sentences, path = read_columns(corpora / "conll2000/train.txt"), tmp_path / "train.csv"
    rows = [(number, *row) for number, each in enumerate(sentences) for row in each]
    pd.DataFrame(rows, columns=["sentence", "word", "pos", "tag"]).to_csv(path, index=False)

    def with_pandas():
        groups = pd.read_csv(path, keep_default_na=False).groupby("sentence")
        return groups["word"].agg(list).tolist(), groups["tag"].agg(list).tolist()

    contenders = {
        "fastcrf": lambda: fastcrf.read_corpus(path, sequence="sentence", columns="word"),
        "pandas": with_pandas,
    }
    ours, theirs = race("read_corpus, the same as CSV", contenders, turns=7).values()
    assert ours == theirs
