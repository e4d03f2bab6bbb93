"""Training and tagging against Wapiti and CRF++, once `make peers` has built them.

Each side is a whole process on one thread, from files to a file. Both have the same templates, a
weight for every label and pair of labels, and the same penalties.
"""

import re
from typing import NamedTuple

import pytest

import fastcrf
from bench.processes import OURS, measure, timed
from tests.corpora import CHUNK_TEMPLATES, CITATION_EDGES, CITATION_TEMPLATES
from tests.peers.programs import last_column, tagging_command, training_command

NAMES = {"wapiti": "Wapiti", "crfpp": "CRF++"}


class Task(NamedTuple):
    name: str
    folder: str
    templates: str
    c1: float  # CRF++ cannot have both penalties, so against it this is 0
    c2: float
    target: float


TASKS = [
    Task("citations", "citations", CITATION_TEMPLATES, 0.05, 0.1, 15),
    Task("citations with edges", "citations", CITATION_TEMPLATES + CITATION_EDGES, 0.05, 0.1, 10),
    Task("chunking", "conll2000", CHUNK_TEMPLATES, 0.5, 0.1, 15),
    Task("chunking with edges", "conll2000", CHUNK_TEMPLATES + "B01:%x[0,1]\n", 0.5, 0.1, 10),
]


@pytest.fixture(scope="module", params=TASKS, ids=lambda task: task.name.replace(" ", "_"))
def task(request):
    return request.param


@pytest.fixture(scope="module", params=NAMES)
def peer(request):
    return request.param


@pytest.fixture(scope="module")
def trained(task, peer, corpora, tmp_path_factory):
    """A folder with the peer's model after 100 iterations, its seconds and its objective."""
    folder, data = tmp_path_factory.mktemp(peer), corpora / task.folder / "train.txt"
    (folder / "templates").write_text(task.templates)
    options = {
        "wapiti": f"-1 {task.c1} -2 {2 * task.c2} -i 100 -w 0 -e 0 --compact",
        "crfpp": f"-c {1 / (2 * task.c2)} -m 100",
    }
    command = training_command(peer, folder / "templates", data, folder / "model", options[peer])
    seconds, errors = timed(command, folder / "log")
    log = errors + (folder / "log").read_text()
    return folder, seconds, min(map(float, re.findall(r"obj=([\d.]+)", log)))


def test_time_to_the_peers_objective(task, peer, trained, record, corpora):
    """A first fit finds how many iterations that takes."""
    folder, seconds, objective = trained

    def fit(iterations):
        options = f"--c1 {task.c1 * (peer == 'wapiti')} --c2 {task.c2} --all-possible-states"
        seconds, _ = measure(
            OURS, "train", corpora / task.folder / "train.txt", "-o", folder / "own", "--template",
            folder / "templates", *options.split(), "--max-iterations", iterations,
        )  # fmt: skip
        return seconds, fastcrf.load(folder / "own").history

    history = fit(100)[1]
    iterations = next(step.iteration for step in history if step.loss <= objective)
    print(f"objective {history[-1].loss:,.2f} against {objective:,.2f}, met in {iterations}")
    row = f"train {task.name}, to the objective of {NAMES[peer]}"
    record(row, "fastcrf", min(fit(iterations)[0] for _ in range(2)), "s")
    record(row, NAMES[peer], seconds, "s", task.target)


@pytest.mark.parametrize("size", ["the test file", "a million tokens"])
def test_tagging_with_the_peers_model(task, peer, trained, record, corpora, tmp_path, size):
    model, text = trained[0] / "model", (corpora / task.folder / "test.txt").read_bytes()
    copies = 1 if size == "the test file" else round(1e6 / len(last_column(text)))
    (path := tmp_path / "input").write_bytes((text + b"\n") * copies)
    own, theirs = [], []
    for _ in range(5 if copies == 1 else 2):
        own.append(measure(OURS, "tag", model, path, output=tmp_path / "own")[0])
        theirs.append(timed(tagging_command(peer, model, path), tmp_path / "theirs")[0])
    row = f"tag {task.name}, {size}, with the model of {NAMES[peer]}"
    record(row, "fastcrf", min(own), "s")
    record(row, NAMES[peer], min(theirs), "s", 3)
    outputs = [last_column((tmp_path / name).read_bytes()) for name in ("own", "theirs")]
    assert outputs[0] == outputs[1]
