"""Raw text to entities, and what word vectors add in F1 and in time."""

import json
import os
import re
import subprocess
import sys
from time import perf_counter

import numpy as np
import pytest
from sklearn_crfsuite import CRF

import fastcrf
from bench.memory import added_mebibytes, in_fresh_process
from bench.processes import ONE_THREAD
from fastcrf.corpus.knowledge_files import read_vectors
from fastcrf.encoding.word_vectors import WordVectors
from fastcrf.sklearn import TokenFeatures
from tests.corpora import write_as_spans

OPTIONS = {"c1": 0.05, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}

# The rules of the words tokenizer that English text needs.
TOKEN = re.compile(
    r"""(?:\w+://|www\.)[^\s<>"]*[\w/]|\w+(?:[.+-]\w+)*@\w+(?:-\w+)*(?:\.\w+(?:-\w+)*)+"""
    r"|\w+(?:(?<=\d)[.,:]\d\w*)*|([.!?-])\1*|\S"
)
CLASSES = {
    code: "X" if c.isupper() else "x" if c.islower() else "d" if c.isdecimal() else c
    for code, c in enumerate(map(chr, range(256)))
}
REPEATS = re.compile(r"(.)\1\1+")


def word_features(words):
    """The attributes of the words preset, as a careful user would write them."""
    lower = ["_B-2", "_B-1", *(word.lower() for word in words), "_B+1", "_B+2"]
    shape = ["_B-1", *(REPEATS.sub(r"\1\1", word.translate(CLASSES)) for word in words), "_B+1"]
    ending = ["_B-1", *(word[-3:] for word in lower[2:-2]), "_B+1"]
    tokens = []
    for t, word in enumerate(words):
        far_before, before, own, after, far_after = lower[t : t + 5]
        tokens.append([
            "Ubias", f"Uword:{word}", f"Ulower:{own}", f"Ushape:{shape[t + 1]}",
            f"Uprefix1:{word[:1]}", f"Uprefix2:{own[:2]}", f"Uprefix3:{own[:3]}",
            f"Uprefix4:{own[:4]}", f"Usuffix1:{own[-1:]}", f"Usuffix2:{own[-2:]}",
            f"Usuffix3:{own[-3:]}", f"Usuffix4:{own[-4:]}", f"Ulower[-2]:{far_before}",
            f"Ulower[-1]:{before}", f"Ulower[1]:{after}", f"Ulower[2]:{far_after}",
            f"Ulower[-1,0]:{before}/{own}", f"Ulower[0,1]:{own}/{after}",
            f"Usuffix3[-1]:{ending[t]}", f"Usuffix3[1]:{ending[t + 2]}",
            f"Ushape[-1,0]:{shape[t]}/{shape[t + 1]}", f"Ushape[0,1]:{shape[t + 1]}/{shape[t + 2]}",
        ])  # fmt: skip
    return tokens


def peer_extract(crf, texts):
    """Without the probabilities, which CRFsuite cannot give."""
    results = []
    for text in texts:
        matches, spans, before = list(TOKEN.finditer(text)), [], "O"
        labels = crf.predict_single(word_features([match[0] for match in matches]))
        for match, label in zip(matches, labels, strict=True):
            if label[0] == "I" and label[2:] == before[2:]:
                spans[-1][1] = match.end()
            elif label != "O":
                spans.append([*match.span(), label[2:]])
            before = label
        results.append([(start, end, label, text[start:end]) for start, end, label in spans])
    return results


@pytest.fixture(scope="module")
def uner(corpora, tmp_path_factory):
    """The development and test sets, as columns and as spans."""
    folder = tmp_path_factory.mktemp("uner")
    columns = [corpora / f"uner_english_ewt/en_ewt-ud-{part}.iob2" for part in ("dev", "test")]
    spans = [folder / "train.jsonl", folder / "test.jsonl"]
    for pair in zip(columns, spans, strict=True):
        write_as_spans(*pair)
    return columns, spans


@pytest.mark.filterwarnings("ignore:.*1 span widened")
@pytest.mark.parametrize("sentences", [1, 20])
def test_extract(race, uner, sentences):
    """Both sides have the same attributes, and the same weights for them."""
    training, test = uner[1]
    X, y = fastcrf.read_corpus(training)
    model = fastcrf.train(X, y, templates="words", **OPTIONS)
    same = fastcrf.train(TokenFeatures().fit_transform(X), y, **OPTIONS)
    same.save(path := training.with_name("peer.crfsuite"), format="crfsuite")
    crf = CRF(model_filename=str(path))

    lines = [json.loads(line)["text"] for line in test.read_text().splitlines()]
    texts = [" ".join(lines[at : at + sentences]) for at in range(0, len(lines), sentences)]
    results = race(
        f"extract, {len(texts):,} texts of {sentences} sentence{'s' * (sentences > 1)}",
        {
            "fastcrf": lambda: model.extract(texts),
            "sklearn-crfsuite": lambda: peer_extract(crf, texts),
        },
        {"sklearn-crfsuite": 10},
    )
    ours = [[(*each[:3], each.text) for each in found] for found in results["fastcrf"]]
    assert ours == results["sklearn-crfsuite"]
    assert sum(map(len, ours)) > 500


def command(*arguments, threads=1):
    """Its seconds and its output, as a whole process."""
    started = perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "fastcrf", *map(str, arguments)],
        env=os.environ | ONE_THREAD | {"FASTCRF_NUM_THREADS": str(threads)},
        capture_output=True, text=True, check=True,
    )  # fmt: skip
    return perf_counter() - started, done.stdout


def f1_of(model, test):
    return 100 * json.loads(command("eval", model, test, "--json")[1])["f1"]


def test_spans_score_as_columns_do(uner, record, tmp_path):
    scores, model = {}, tmp_path / "model"
    for name, (training, test), options in [
        ("as spans", uner[1], []),
        ("as columns", uner[0], ["--columns", 2, "--label", 3]),
    ]:
        command("train", training, "-o", model, *options)
        scores[name] = f1_of(model, test)
        record("Universal NER, 100 - F1", name, 100 - scores[name], "points")
    assert scores["as spans"] >= scores["as columns"] - 1


@pytest.mark.parametrize("threads", [1, 2])
def test_wnut_with_vectors(corpora, record, tmp_path, threads):
    folder, vectors = corpora / "wnut17", ["--vectors", corpora / "word_vectors/wnut17.vec.gz"]
    tuned = [*vectors, "--dev", folder / "emerging.dev.conll", "--tune-bias"]
    sides = {"plain": [], "vectors": vectors, "vectors and a tuned bias": tuned}
    seconds = dict.fromkeys(sides, float("inf"))
    for name, options in [*sides.items()] * 3:
        train = ["train", folder / "wnut17train.conll", "-o", tmp_path / name, *options]
        seconds[name] = min(seconds[name], command(*train, threads=threads)[0])
    f1 = {name: f1_of(tmp_path / name, folder / "emerging.test.annotated") for name in sides}
    for name, least in [("vectors", 32), ("vectors and a tuned bias", 34)]:
        row = f"WNUT-17, {name}, {threads} thread{'s' * (threads > 1)}"
        record(row, "fastcrf", seconds[name], "s")
        record(row, "plain", seconds["plain"], "s", 1 / 3)
        record(f"{row}, 100 - F1", "fastcrf", 100 - f1[name], "points")
        record(f"{row}, 100 - F1", "plain", 100 - f1["plain"], "points")
        assert f1[name] >= least


def read_ours(path):
    return WordVectors.of(read_vectors(str(path), lambda _: None)).rows


def read_with_numpy(path):
    with open(path, encoding="utf-8") as file:
        words = {line.partition(" ")[0]: number for number, line in enumerate(file)}
    rows = np.loadtxt(path, np.float32, comments=None, usecols=range(1, 101), encoding="utf-8")
    assert len(rows) == len(words)
    return rows


def measured_reading(read, path):
    """Seconds, MiB added at the peak, and a few of the rows."""
    started = perf_counter()
    rows, added = added_mebibytes(lambda: read(path))
    return perf_counter() - started, added, rows[::50_000].astype(float)


def test_reading_vectors_of_gloves_size(record, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "vectors.txt"
    rows = [" ".join(f"{x:.5g}" for x in row) for row in rng.normal(0, 0.3, (1009, 100))]
    with open(path, "w") as file:
        file.writelines(f"word{n} {rows[n % len(rows)]}\n" for n in range(400_000))
    results = {}
    for name, read in [("fastcrf", read_ours), ("numpy.loadtxt", read_with_numpy)]:
        seconds, added, results[name] = in_fresh_process(measured_reading, read, path)
        record("400,000 vectors of 100 numbers, reading", name, seconds, "s")
        record("400,000 vectors of 100 numbers, memory added", name, added, "MiB")
    np.testing.assert_allclose(*results.values(), rtol=1e-3, atol=1e-6)
