"""The PyTorch and JAX examples, each run briefly."""

import importlib
import re
import sys

import numpy as np
import pytest
import torch
import torchcrf
import transformers

from fastcrf.transformers import pipeline
from tests.processes import ROOT
from tests.transformers import tiny

# "paris" is a place, or part of a name; "jordanson" is two subwords; one entity opens with I-.
SENTENCES = [
    "ann/B-PER paris/I-PER met/O bob/B-PER",
    "bob/B-PER left/O paris/B-LOC",
    "ann/B-PER jordanson/I-PER left/O new/B-LOC york/I-LOC",
    "#/O met/O jordanson/I-PER",
]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


@pytest.fixture
def run(example, monkeypatch, capsys):
    def main(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        example(name).main()
        return capsys.readouterr().out

    return main


@pytest.fixture
def columns(tmp_path):
    text = "\n\n".join(SENTENCES * 8).replace(" ", "\n").replace("/", "\t")
    (tmp_path / "columns.txt").write_text(text)
    return tmp_path / "columns.txt"


@pytest.mark.parametrize("name", ["bilstm_crf", "jax_trainer"])
def test_a_tagger_learns_a_column_file(run, columns, name):
    assert "accuracy: 100.00% of 120 tokens" in run(name, columns, columns, "--epochs", 20)


@pytest.mark.slow
def test_the_demo_task_needs_no_files(run):
    printed = run("jax_trainer", "--epochs", 3)
    assert float(re.search(r"accuracy: ([\d.]+)%", printed)[1]) > 70


@pytest.mark.slow
def test_either_layer_gives_the_same_loss_curve(example):
    text, bilstm = example("tagged_text"), example("bilstm_crf")
    sentences = text.demo_sentences()[:60]
    token_ids, tag_ids = text.number_tokens(sentences), text.number_labels(sentences)
    batches = [text.pad(batch, token_ids, tag_ids) for batch in text.batches(sentences, 4)]
    curves = []
    for layer in [bilstm.CRF, torchcrf.CRF]:
        torch.manual_seed(0)
        model = bilstm.Tagger(len(token_ids), len(tag_ids), layer)
        optimizer = torch.optim.Adam(model.parameters(), bilstm.LEARNING_RATE)
        curves.append([bilstm.train_step(model, optimizer, *batch) for batch in batches])
    np.testing.assert_allclose(*curves, rtol=1e-4)


@pytest.mark.slow
def test_a_tiny_encoder_learns_the_entities(run, columns, tmp_path):
    encoder = tiny.save(tmp_path / "encoder", transformers.AutoModel, hidden_size=32)
    options = "--model", encoder, "--epochs", 150, "--save", tmp_path / "saved"
    assert "F1: 100.00% of 56 entities" in run("transformer_crf", columns, columns, *options)
    assert pipeline(tmp_path / "saved")("Bob left Paris")[1]["entity_group"] == "LOC"


def test_column_files_are_read_as_corpora_write_them(example, tmp_path):
    path = tmp_path / "columns.txt"
    path.write_bytes("\ufeff-DOCSTART- O\r\né NN B\r\n\t\r\n\r\n# #\tO\r\n\u00a0 _ O".encode())
    assert example("tagged_text").read_columns(path) == [
        (["é"], ["B"]),
        (["#", "\u00a0"], ["O", "O"]),
    ]
    path.write_text("a O\nb\n")
    with pytest.raises(SystemExit, match=r"columns\.txt:2: expected 2 columns"):
        example("tagged_text").read_columns(path)
