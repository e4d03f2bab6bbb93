"""Long work in C gives signal handlers their turn. The tests count turns, and time nothing."""

import signal

import numpy as np
import pytest
from scipy.sparse import csr_array

import fastcrf
from fastcrf._native.encoding import sums
from fastcrf._native.encoding.encoder import Encoder
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.encoding import examples, reader
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.templates import Syntax, expander_for, parse
from fastcrf.training.objective import shard

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")


@pytest.fixture
def on_ticks():
    """Has a function called for every few milliseconds that the process computes."""

    def start(function):
        signal.signal(signal.SIGPROF, lambda *_: function())
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)

    yield start
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, signal.SIG_IGN)


@pytest.mark.parametrize("form", ["dicts", "names", "templates"])
def test_while_one_long_sequence_is_encoded(on_ticks, form):
    encoder, progress, length = Encoder(Vocabulary(), True, None), set(), 200_000
    names = [f"attribute{j}" for j in range(40)]
    on_ticks(lambda: progress.add(encoder.tokens))
    if form == "templates":
        expander = expander_for(parse(PRESETS["words"], Syntax()), 1, True)
        expander.expand([["Word"] * length], encoder)
    else:
        encoder.add_tokens([dict.fromkeys(names, "v") if form == "dicts" else names] * length, None)
    assert progress - {0, length}


def test_while_one_wide_token_is_encoded(on_ticks):
    vocabulary, names, progress = Vocabulary(), list(map(str, range(10**6))), set()
    on_ticks(lambda: progress.add(len(vocabulary)))
    Encoder(vocabulary, True, None).add_tokens([names], None)
    assert progress - {0, len(names)}


def test_a_large_sparse_matrix_is_read_in_parts(rng, monkeypatch):
    matrix = rng.integers(3, size=(20, 9))
    model = fastcrf.train([matrix], [rng.integers(4, size=20)])
    monkeypatch.setattr(reader, "ENTRIES_PER_SORT", 7)
    np.testing.assert_allclose(model.emissions([csr_array(matrix)]), model.emissions([matrix]))


def test_while_a_dense_block_is_scored(on_ticks, monkeypatch):
    """The block is one sequence, so a turn with only some of its rows filled came within it."""
    rows, columns, num_tags = 3000, 1000, 512
    X, y = [np.ones((rows, columns), np.float32)], [np.arange(rows) % num_tags]
    options = {"labels": range(num_tags), "c1": 1e-9, "n_jobs": 1}
    start = fastcrf.train([X[0][:1]], [[0]], max_iterations=1, **options)  # so no score is 0
    filled = set()

    class WatchedKernel(shard.ShardKernel):
        def __init__(self, isa, gold, attributes, *others):
            super().__init__(isa, gold, attributes, *others)
            self.compiled = attributes

        def evaluate(self, *arguments):
            emissions, _ = self.compiled.arrays
            on_ticks(lambda: filled.add(np.count_nonzero(emissions[::num_tags])))
            super().evaluate(*arguments)

    monkeypatch.setattr(shard, "ShardKernel", WatchedKernel)
    fastcrf.train(X, y, warm_start=start, epsilon=1e30, **options)  # one evaluation
    assert filled - {0, rows}


def test_prediction_scores_a_long_sequence_in_parts(rng, monkeypatch):
    tokens = [{"word": str(t % 7), "vector": rng.normal(size=3)} for t in range(100)]
    model = fastcrf.train([tokens], [rng.integers(4, size=100)])
    expected, sizes = model.emissions([tokens]), []

    def score_tokens(*arguments, score=sums.score_tokens):
        sizes.append(len(arguments[-1]))
        score(*arguments)

    monkeypatch.setattr(sums, "score_tokens", score_tokens)
    monkeypatch.setattr(examples, "WORK_PER_CALL", 16 * 30)  # 4 labels by 4 values, for 30 tokens
    np.testing.assert_allclose(model.emissions([tokens]), expected, atol=1e-14)
    assert max(sizes) <= 30
