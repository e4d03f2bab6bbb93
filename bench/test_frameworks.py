"""The PyTorch and JAX adapters against their peers, on one thread."""

import gzip
import importlib
import itertools
from time import perf_counter

import numpy as np
import pytest
import torch
import torchcrf

import fastcrf.jax
from bench import layer_peers as peers
from bench.layer_workloads import random_batch, shape_name
from fastcrf.torch import CRF
from tests.processes import ROOT

TARGET_SHAPES = [(32, 128, 9), (32, 128, 17), (64, 64, 45)]
SHAPES = [(1, 30, 9), *TARGET_SHAPES]
LAYERS = {"fastcrf": CRF, "pytorch-crf": torchcrf.CRF}

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
shapes = pytest.mark.parametrize("shape", SHAPES, ids=shape_name)


def on_host(array):
    return array.numpy(force=True) if isinstance(array, torch.Tensor) else np.asarray(array)


def assert_same_losses(results):
    (loss, gradient), *others = results.values()
    for other_loss, other_gradient in others:
        assert on_host(loss) == pytest.approx(on_host(other_loss), rel=1e-4)
        np.testing.assert_allclose(on_host(gradient), on_host(other_gradient), atol=3e-3)


@devices
@shapes
def test_torch_loss(race, shape, device):
    batch = random_batch(*shape)
    contenders = {name: peers.torch_loss(batch, layer, device) for name, layer in LAYERS.items()}
    target = 50 if device == "cpu" and shape in TARGET_SHAPES else None
    row = f"PyTorch loss {shape_name(shape)}, {device}"
    assert_same_losses(race(row, contenders, {"pytorch-crf": target}))


@devices
@shapes
def test_torch_decode(race, shape, device):
    batch = random_batch(*shape)
    contenders = {name: peers.torch_viterbi(batch, layer, device) for name, layer in LAYERS.items()}
    target = 40 if device == "cpu" and shape in TARGET_SHAPES else None
    row = f"PyTorch decode {shape_name(shape)}, {device}"
    ours, theirs = race(row, contenders, {"pytorch-crf": target}).values()
    assert np.mean(np.concatenate(ours) == np.concatenate(theirs)) > 0.999  # but for their rounding


def jax_nll(emissions, transitions, start, end, edges, tags, mask):
    return fastcrf.jax.nll(emissions, tags, transitions, start, end, mask=mask, edges=edges).sum()


@shapes
def test_jax_loss(race, shape):
    batch = random_batch(*shape)
    contenders = {"fastcrf": peers.jitted_gradients(jax_nll, batch)}
    contenders |= {name: peers.jax_loss(batch, way) for name, way in peers.JAX_RECURSIONS.items()}
    targets = dict.fromkeys(peers.JAX_RECURSIONS, 1 if shape in TARGET_SHAPES else None)
    assert_same_losses(race(f"JAX loss {shape_name(shape)}", contenders, targets))


def read_xpos(folder):
    """The words and XPOS tags of each of EWT's training sentences."""
    with gzip.open(
        folder / "ud_english_ewt/en_ewt-ud-train.conllu.gz", "rt", encoding="utf-8"
    ) as file:
        for _, lines in itertools.groupby(file, str.isspace):
            rows = [row for line in lines if (row := line.split("\t"))[0].isdigit()]
            if rows:
                yield [row[1] for row in rows], [row[4] for row in rows]


def test_bilstm_step(benchmark, record, corpora, monkeypatch):
    """The example's first 100 steps with each layer in turn, and the CRF alone on their input."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    text, bilstm = map(importlib.import_module, ["tagged_text", "bilstm_crf"])
    sentences = list(itertools.starmap(text.Sentence, read_xpos(corpora)))
    token_ids, tag_ids = text.number_tokens(sentences), text.number_labels(sentences)
    assert len(tag_ids) == 49

    trainers = {}
    for name, layer in LAYERS.items():
        torch.manual_seed(0)
        model = bilstm.Tagger(len(token_ids), len(tag_ids), layer)
        trainers[name] = model, torch.optim.Adam(model.parameters(), bilstm.LEARNING_RATE)

    losses, steps, alone = ({name: [] for name in LAYERS} for _ in range(3))
    for batch in text.batches(sentences, bilstm.BATCH_SIZE, np.random.default_rng(0))[:100]:
        tokens, tags = text.pad(batch, token_ids, tag_ids)
        for name, (model, optimizer) in trainers.items():
            started = perf_counter()
            losses[name].append(bilstm.train_step(model, optimizer, tokens, tags))
            steps[name].append(perf_counter() - started)
            alone[name].append(time_the_crf(model, *map(torch.from_numpy, [tokens, tags])))

    np.testing.assert_allclose(*losses.values(), rtol=1e-3)
    benchmark.extra_info["losses"] = losses
    benchmark.pedantic(bilstm.train_step, (*trainers["fastcrf"], tokens, tags))
    for name in LAYERS:
        record("BiLSTM-CRF step, 49 tags", name, np.mean(steps[name]), "s")
        share = 100 * sum(alone[name]) / sum(steps[name])
        record("the CRF's part of it", name, share, "%", 3 if name == "fastcrf" else None)


def time_the_crf(model, tokens, tags):
    """Forward and backward, once, with the caches as the LSTM leaves them."""
    with torch.no_grad():
        emissions = model.emissions(tokens)
    inputs = emissions.requires_grad_(), tags.clamp(min=0), tags >= 0
    started = perf_counter()
    (-model.crf(*inputs, reduction="mean")).backward()
    return perf_counter() - started
