"""Online training, tagging one sequence a call, and opening a model, against python-crfsuite."""

from time import perf_counter

import pycrfsuite
import pytest

import fastcrf
from fastcrf import crfsuite
from tests.conftest import corpora  # noqa: F401
from tests.corpora import WORKLOADS
from tests.crfsuite_case import opened, train_file

CHUNKING = WORKLOADS["chunking"]
MODULES = {"fastcrf": crfsuite, "python-crfsuite": pycrfsuite}


@pytest.fixture(scope="module")
def chunks(corpora):  # noqa: F811
    return [CHUNKING.read(corpora, part) for part in ("train", "test")]


@pytest.fixture(scope="module")
def model_file(chunks, tmp_path_factory):
    path = tmp_path_factory.mktemp("chunking") / "model.crfsuite"
    fastcrf.train(*chunks[0], max_iterations=20).save(path, format="crfsuite")
    return path


@pytest.mark.parametrize("algorithm", ["l2sgd", "ap", "pa", "arow"])
def test_online_fit(algorithm, chunks, benchmark, record, tmp_path):
    """From lists of names to a model file, with default options. Each side fits once."""
    training, (X, y) = chunks
    seconds, passes, f1 = {}, {}, {}

    def fit(name):
        started = perf_counter()
        log = train_file(MODULES[name], tmp_path / name, *training, algorithm).logparser
        seconds[name], passes[name] = perf_counter() - started, len(log.iterations)

    benchmark.pedantic(fit, ["fastcrf"])
    fit("python-crfsuite")
    for name in MODULES:
        f1[name] = CHUNKING.score(y, list(map(opened(tmp_path / name).tag, X)))
        target = None if name == "fastcrf" else 4
        record(f"chunking, {algorithm}: whole fit", name, seconds[name], "s", target)
        record(f"chunking, {algorithm}: passes", name, passes[name], "passes")
        record(f"chunking, {algorithm}: 100 - F1", name, 100 - f1[name], "points")
    assert f1["fastcrf"] >= f1["python-crfsuite"] - 0.2


def race_tagging(race, row, path, X):
    tag = {name: opened(path, module).tag for name, module in MODULES.items()}
    contenders = {name: lambda name=name: list(map(tag[name], X)) for name in MODULES}
    results = race(f"{row}, {len(X)} calls", contenders, {"python-crfsuite": 3})
    assert results["fastcrf"] == results["python-crfsuite"]


def test_tag_short_sentences(chunks, model_file, race):
    X = [xseq for xseq in chunks[1][0] if len(xseq) <= 10]
    race_tagging(race, "chunking: tag a sentence of up to 10 tokens", model_file, X)


def test_tag_addresses(race):
    usaddress = pytest.importorskip("usaddress")
    texts = [f"{number} N. Oak St, Chicago, IL 606{number % 100:02}" for number in range(1, 201)]
    X = [usaddress.tokens2features(usaddress.tokenize(text)) for text in texts]
    race_tagging(race, "usaddress: tag an address", usaddress.MODEL_PATH, X)


def test_open(model_file, race):
    results = race(
        f"chunking: open a model of {model_file.stat().st_size / 1e6:.0f} MB",
        {name: lambda name=name: opened(model_file, MODULES[name]) for name in MODULES},
        {"python-crfsuite": 1 / 5},
    )
    assert results["fastcrf"].labels() == results["python-crfsuite"].labels()
