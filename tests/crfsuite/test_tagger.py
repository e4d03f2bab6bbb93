import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite
import pytest

import fastcrf
from fastcrf import crfsuite
from tests.crfsuite_case import LABELS, marginals, opened, random_data, random_sequence, train_file

X, _ = random_data(1, 30)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "model.crfsuite"
    train_file(pycrfsuite, path, *random_data(0, 40))
    return path


@pytest.fixture
def ours(path):
    return opened(path, crfsuite)


@pytest.fixture
def peer(path):
    return opened(path)


def test_tags_and_probabilities_are_crfsuites(ours, peer, rng, each_isa):
    assert ours.labels() == peer.labels()
    for xseq in [*X, random_sequence(rng, 900)[0], [{}, ["unknown"]]]:
        assert ours.tag(xseq) == (tags := peer.tag(xseq)) == ours.tag()
        assert ours.probability(tags) == pytest.approx(peer.probability(tags), rel=1e-9)
        np.testing.assert_allclose(marginals(ours, xseq), marginals(peer, xseq), atol=1e-9)


@pytest.mark.parametrize("form", [tuple, iter, crfsuite.ItemSequence])
def test_a_sequence_need_not_be_a_list(ours, peer, form):
    assert [ours.tag(form(xseq)) for xseq in X] == list(map(peer.tag, X))


def test_an_empty_sequence_has_one_path(ours):
    assert ours.tag() == ours.tag([]) == []
    assert ours.probability([]) == 1


def test_the_current_sequence_is_a_copy(ours, peer):
    xseq = [dict(token) for token in X[0]]
    ours.tag(xseq).clear()
    xseq[0].clear()
    assert ours.tag() == peer.tag(X[0])
    assert ours.marginal(b"O", 0) == pytest.approx(peer.marginal("O", 0))


def test_threads_share_a_tagger(ours, peer):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ours.tag, X * 20)) == list(map(peer.tag, X)) * 20


def test_a_with_block_closes_the_tagger(path, peer):
    with crfsuite.Tagger().open_inmemory(bytearray(path.read_bytes())) as tagger:
        assert tagger.tag(X[0]) == peer.tag(X[0])
    with pytest.raises(ValueError, match="call open first"):
        tagger.labels()


def test_dump_and_info_are_crfsuites(ours, peer, tmp_path, capsys):
    peer.dump(str(tmp_path / "peer"))
    ours.dump(tmp_path / "ours")
    ours.dump()
    expected = (tmp_path / "peer").read_text("utf-8")
    assert (tmp_path / "ours").read_text("utf-8") == capsys.readouterr().out == expected


def test_info_is_crfsuites(tmp_path):
    X, y = random_data(0, 20)
    y = [[f"L{LABELS.index(label)}" for label in labels] for labels in y]  # that its parser reads
    train_file(pycrfsuite, tmp_path / "model", X, y)
    ours, peer = (opened(tmp_path / "model", module).info() for module in (crfsuite, pycrfsuite))
    assert (ours.header, ours.labels, ours.attributes) == (
        peer.header,
        peer.labels,
        peer.attributes,
    )
    assert ours.transitions == pytest.approx(peer.transitions, abs=1e-6)
    assert ours.state_features == pytest.approx(peer.state_features, abs=1e-6)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (OSError, lambda tagger: tagger.open(__file__ + ".missing")),
        (ValueError, lambda tagger: tagger.open(__file__)),
        (ValueError, lambda tagger: tagger.open_inmemory(b"")),
        (ValueError, lambda tagger: tagger.marginal("O", -1)),
        (ValueError, lambda tagger: tagger.marginal("O", 2)),
        (ValueError, lambda tagger: tagger.probability(["O"])),
        (RuntimeError, lambda tagger: tagger.marginal("unknown", 0)),
        (RuntimeError, lambda tagger: tagger.probability(["O", "unknown"])),
        (ValueError, lambda tagger: tagger.close() or tagger.tag([])),
        (RuntimeError, lambda tagger: tagger.close() or tagger.info()),
        (RuntimeError, lambda tagger: tagger.close() or tagger.dump()),
    ],
)
def test_errors_have_crfsuites_types(ours, peer, error, call):
    for tagger in (peer, ours):
        tagger.set([["a"], ["b"]])
        with pytest.raises(error):
            call(tagger)


def test_a_bad_token_is_named(ours):
    with pytest.raises(TypeError, match="token 1, attribute 'word'"):
        ours.tag([{}, {"word": None}])


def test_a_model_that_crfsuite_cannot_hold_works_too(tmp_path):
    X = [[{"v": np.array([1.0, 0])}, {"v": np.array([0, 1.0])}, {"v": np.array([1.0, 1])}]]
    fastcrf.train(X, y := [["B-x", "I-x", "O"]], constraints="BIO", c2=0.01).save(tmp_path / "own")
    tagger = opened(tmp_path / "own", crfsuite)
    assert tagger.tag(X[0]) == y[0]
    assert tagger.probability(["O", "I-x", "O"]) == 0
    assert sum(map(tagger.probability, itertools.product(y[0], repeat=3))) == pytest.approx(1)
    assert tagger.info().header == {}


def test_items_are_crfsuites():
    xseq = [*X[0], ["a", b"b"], {b"key": b"value", "set": {"s"}, "number": np.float32(2)}, {}]
    ours, peer = crfsuite.ItemSequence(xseq), pycrfsuite.ItemSequence(xseq)
    assert (ours.items(), len(ours), repr(ours)) == (peer.items(), len(peer), repr(peer))
    assert crfsuite.ItemSequence(ours).items() == peer.items()


def test_items_add_up_repeats_and_keep_any_bytes():
    xseq = crfsuite.ItemSequence([[b"\xff", b"\xff"], ["a"]])
    assert list(xseq.items()[0].values()) == [2]
    assert fastcrf.train([xseq], [["x", "y"]]).predict([[["a"]], [[b"\xff"]]]) == [["y"], ["x"]]


def test_an_entry_of_the_dump_is_one_line(tmp_path, capsys):
    fastcrf.train([[["a\nb"], ["c"]]], [["x\ty", "\x1b[2J"]]).save(tmp_path / "model")
    opened(tmp_path / "model", crfsuite).dump()
    entries = [line.strip().rpartition(": ")[0] for line in capsys.readouterr().out.splitlines()]
    assert {"(0) a\\nb --> x\\ty", "(1) x\\ty --> \\x1b[2J"} < set(entries)
