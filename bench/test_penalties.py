"""The optimiser over a grid of corpora and penalties, against sklearn-crfsuite."""

import pytest

from bench.training_workloads import fit_own, fit_peer
from tests import corpora as data
from tests.corpora import ALL_TRANSITIONS

L1_PENALTIES = [(0.05, 0.1), (0.1, 0.1), (1, 0.001)]
PENALTIES = [(0, 1), (0, 0.1), *L1_PENALTIES]
CHECKED_ITERATIONS = [30, 60, 100, 200]

# Of 50,000 tokens or more.
LARGE = {
    "chunking": (data.read_chunks, {}),
    "pos": (data.read_pos, ALL_TRANSITIONS),
    "upos": (data.read_upos, ALL_TRANSITIONS),
    "wnut": (data.read_wnut, ALL_TRANSITIONS),
    "wnut with vectors": (data.read_wnut_with_vectors, ALL_TRANSITIONS),
}
SMALL = {
    "ocr": (data.read_ocr, {"all_possible_states": True, **ALL_TRANSITIONS}),
    "citations": (data.read_citations, ALL_TRANSITIONS),
    "uner": (data.read_uner, ALL_TRANSITIONS),
    "chinese": (data.read_chinese, ALL_TRANSITIONS),
    "segmentation": (data.read_segmentation, ALL_TRANSITIONS),
}


def task_of(name, folder, c1, c2, iterations):
    reader, options = (LARGE | SMALL)[name]
    return reader, folder, options | {"c1": c1, "c2": c2, "max_iterations": iterations}


@pytest.mark.parametrize(("c1", "c2"), L1_PENALTIES)
@pytest.mark.parametrize("name", LARGE)
def test_time_to_the_objective_of_100_iterations(record, fit_in_turns, corpora, name, c1, c2):
    task = task_of(name, corpora, c1, c2, 100)
    own, peer = fit_in_turns((fit_own, *task), (fit_peer, *task))
    row = f"{name}, c1={c1}, c2={c2}"
    record(row, "fastcrf", own.seconds_to(peer.losses[-1]), "s")
    record(row, "sklearn-crfsuite", peer.seconds, "s", 15)


@pytest.mark.parametrize(("c1", "c2"), PENALTIES)
@pytest.mark.parametrize("name", LARGE | SMALL)
def test_the_objective_is_never_behind(corpora, name, c1, c2):
    task = task_of(name, corpora, c1, c2, max(CHECKED_ITERATIONS))
    own, peer = fit_own(*task), fit_peer(*task)
    ratios = [own.loss_after(n) / peer.loss_after(n) for n in CHECKED_ITERATIONS]
    print(f"{name}, c1={c1}, c2={c2}:", *(f"{ratio - 1:+.4%}" for ratio in ratios))
    assert max(ratios) < 1.001
