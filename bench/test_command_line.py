"""From a corpus file to a model file and back, against Python features and sklearn-crfsuite.

Each side is a whole process on one thread, so its time includes starting Python and its imports.
"""

import sys

import pytest

import fastcrf
from bench.processes import OURS, measure
from tests.corpora import CHUNK_WINDOWS, WORKLOADS, read_columns

CHUNKING = WORKLOADS["chunking"]

PEER = """
import sys
from pathlib import Path
from sklearn_crfsuite import CRF
from tests.corpora import chunk_attributes, read_columns

task, model, path = sys.argv[1:]
crf, sentences = CRF(c2=1, model_filename=model), read_columns(Path(path))
if task == "train":
    crf.fit(list(map(chunk_attributes, sentences)), [[r[2] for r in rows] for rows in sentences])
else:
    for rows in sentences:
        labels = crf.predict_single(chunk_attributes(rows))
        print("".join(f"{' '.join(row)} {label}\\n" for row, label in zip(rows, labels)))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")


def chunk_templates():
    lines = [
        f"U{name}[{offsets[0]}:{offsets[-1]}]="
        + "|".join(f"%x[{offset},{column}|inside]" for offset in offsets)
        for name, column, offsets in CHUNK_WINDOWS
    ]
    return "\n".join([*lines, "Ufirst%x[-1,0|outside]", "Ulast%x[1,0|outside]", "B"])


def chunk_f1(path):
    sentences = read_columns(path)
    return CHUNKING.score(*([[row[i] for row in rows] for rows in sentences] for i in (2, 3)))


@pytest.fixture(scope="module")
def trained(corpora, tmp_path_factory):
    """A folder with each side's model, and what training it cost."""
    folder, corpus = tmp_path_factory.mktemp("models"), corpora / "conll2000" / "train.txt"
    (folder / "templates").write_text(chunk_templates())
    as_crfsuite = "--c1 0 --c2 1 --max-iterations 0 --no-all-possible-transitions --scheme none"
    own = ["train", corpus, "-o", folder / "own", "--template", folder / "templates"]
    return folder, {
        "fastcrf": measure(OURS, *own, *as_crfsuite.split()),
        "sklearn-crfsuite": measure(PEER, "train", folder / "peer", corpus),
    }


def test_from_file_to_model(trained, record):
    folder, costs = trained
    model = fastcrf.load(folder / "own")
    assert (len(model.attributes), len(model.state_features)) == (335_674, 452_755 - 145)
    assert model.history[-1].loss <= CHUNKING.objective * (1 + CHUNKING.tolerance)
    for (name, (seconds, peak)), targets in zip(costs.items(), [[None] * 2, [12, 4]], strict=True):
        record("fastcrf train, chunking", name, seconds, "s", targets[0])
        record("fastcrf train, chunking, peak memory", name, peak, "MiB", targets[1])


@pytest.mark.parametrize("copies", [1, 10])
def test_tagging_a_file(trained, record, corpora, tmp_path, copies):
    """The test file once, where starting the process counts, and many times, where it does not."""
    folder, path = trained[0], tmp_path / "input.txt"
    path.write_bytes((corpora / "conll2000" / "test.txt").read_bytes() * copies)
    row = f"fastcrf tag, {47_377 * copies:,} tokens"
    for name, code, model, target in [
        ("fastcrf", OURS, "own", None),
        ("sklearn-crfsuite", PEER, "peer", 10),
    ]:
        turns = range(3 if copies == 1 else 1)
        runs = [measure(code, "tag", folder / model, path, output=tmp_path / model) for _ in turns]
        record(row, name, min(runs)[0], "s", target)
        record(f"{row}, peak memory", name, min(runs)[1], "MiB")
    assert chunk_f1(tmp_path / "own") >= chunk_f1(tmp_path / "peer") - 0.1


def test_the_demo(record):
    record("fastcrf demo", "fastcrf", measure(OURS, "demo")[0], "s", 5)
