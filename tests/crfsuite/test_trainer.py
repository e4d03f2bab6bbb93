import pickle

import pycrfsuite
import pytest
import sklearn_crfsuite
from sklearn.base import clone

import fastcrf
from fastcrf import crfsuite
from fastcrf.sklearn import CRF
from tests.crfsuite_case import (
    ALGORITHMS,
    LABELS,
    assert_same_weights,
    opened,
    random_data,
    train_file,
    weights_of,
)

X, Y = random_data(0, 40)
Y = [[f"L{LABELS.index(label)}" for label in labels] for labels in Y]  # that the peer's log keeps
EXACT = {"epsilon": 1e-9, "delta": 0}


def filled(trainer):
    for number, pair in enumerate(zip(X, Y, strict=True)):
        trainer.append(*pair, group=number % 3)
    return trainer


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "averaged-perceptron", "Passive-Aggressive"])
def test_parameters_and_their_defaults_are_crfsuites(algorithm):
    ours, peer = crfsuite.Trainer(algorithm), pycrfsuite.Trainer(algorithm)
    seed = {} if algorithm == "lbfgs" else {"random_state": 0}
    assert ours.get_params() == peer.get_params() | seed
    assert all(ours.help(name).endswith(".") for name in ours.params())


def test_parameters_may_be_text_and_select_resets_them():
    trainer = crfsuite.Trainer(params={"c2": "0.5", "period": "7", "feature.possible_states": "1"})
    assert list(map(trainer.get, ["c2", "period", "feature.possible_states"])) == [0.5, 7, True]
    trainer.select("l2sgd")
    assert trainer.get("c2") == 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_file_holds_what_train_gives(algorithm, tmp_path):
    train_file(crfsuite, tmp_path / "model", X, Y, algorithm, {"max_iterations": 5})
    model = fastcrf.train(X, Y, algorithm=algorithm, max_iterations=5)
    assert weights_of(fastcrf.load(tmp_path / "model")) == weights_of(model)
    assert list(map(opened(tmp_path / "model").tag, X)) == model.predict(X)


def test_a_holdout_group_gives_crfsuites_model_and_log(tmp_path):
    logs, models = [], []
    for module in (crfsuite, pycrfsuite):
        trainer = filled(module.Trainer(params=EXACT, verbose=False))
        trainer.append([["only held out"]], ["new"], 1)
        trainer.train(str(tmp_path / "model"), holdout=1)
        logs.append(trainer.logparser)
        models.append(fastcrf.load(tmp_path / "model"))
    assert models[0].labels == models[1].labels
    assert_same_weights(*map(weights_of, models), 1e-4)
    assert logs[0].featgen_num_features == logs[1].featgen_num_features

    ours, peer = (dict(log.last_iteration) for log in logs)
    assert ours.keys() == peer.keys()
    assert ours["num"] == len(logs[0].iterations)
    assert ours["scores"] == {k: pytest.approx(v, abs=1e-4) for k, v in peer["scores"].items()}
    for key in peer:
        if key.startswith(("loss", "feature_norm", "active", "avg", "item", "instance")):
            assert ours[key] == pytest.approx(peer[key], abs=1e-4), key


def test_hooks_fire_in_crfsuites_order_and_only_when_verbose(tmp_path):
    def events(module, verbose):
        heard = []
        hooks = {
            name: lambda _, log, *more, name=name: heard.append((name, *map(type, [log, *more])))
            for name in dir(module.Trainer)
            if name.startswith("on_")
        }
        trainer = type("Listener", (module.Trainer,), hooks)("ap", {"max_iterations": 2}, verbose)
        filled(trainer).train(str(tmp_path / "model"))
        return list(dict.fromkeys(heard))

    assert events(crfsuite, True) == events(pycrfsuite, True) != []
    assert events(crfsuite, False) == []


@pytest.mark.parametrize("kind", [crfsuite.BaseTrainer, crfsuite.Trainer])
def test_verbose_prints_the_whole_log(kind, capsys):
    filled(trainer := kind("ap", {"max_iterations": 2})).train("")
    assert capsys.readouterr().out == "".join(trainer.logparser.log)
    assert "***** Iteration #2 *****\n" in trainer.logparser.log


def test_message_can_stop_a_fit_in_a_subclass_that_skips_init(tmp_path):
    class Impatient(crfsuite.Trainer):
        def __init__(self):
            self.lines = []

        def message(self, message):
            self.lines.append(message)
            if "Iteration #2" in message:
                raise TimeoutError

    with pytest.raises(TimeoutError):
        filled(trainer := Impatient()).train(tmp_path / "model")
    assert sum(line.startswith("Loss: ") for line in trainer.lines) == 1
    assert not list(tmp_path.iterdir())


def test_append_copies_and_a_refused_sequence_leaves_no_trace(tmp_path):
    trainer = crfsuite.Trainer(verbose=False)
    trainer.append([["cleared"]], ["gone"])
    trainer.clear()
    xseq, yseq = [{"a": 1}, {"b": 2}], ["x", b"y"]
    trainer.append(xseq, yseq)
    trainer.append([], [])
    trainer.append(crfsuite.ItemSequence([["b"]]), iter(["y"]))
    xseq[0]["late"] = yseq[0] = "late"
    with pytest.raises(TypeError, match="sequence 3, token 1"):
        trainer.append([{"c": 1}, {"d": None}], ["z", "z"])
    trainer.train(tmp_path / "model")
    expected = fastcrf.train([[{"a": 1}, {"b": 2}], [["b"]]], [["x", "y"], ["y"]])
    assert weights_of(fastcrf.load(tmp_path / "model")) == weights_of(expected)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "algorithm must be one of", lambda t: t.select("newton")),
        (ValueError, "type must be 'crf1d'", lambda t: t.select("ap", "crf2d")),
        (ValueError, "lbfgs has no parameter 'gamma'", lambda t: t.set("gamma", 1)),
        (ValueError, "no parameter 'min_freq'.*feature.minfreq", lambda t: t.get("min_freq")),
        (ValueError, "c2 must be a number, got 'much'", lambda t: t.set("c2", "much")),
        (ValueError, "each of 1 tokens, got 2", lambda t: t.append([["a"]], ["x", "y"])),
        (TypeError, "a label must be a string", lambda t: t.append([["a"]], [1])),
        (TypeError, "no vectors", lambda t: t.append([{"a": [1, 2]}], ["x"])),
        (ValueError, "no training data", lambda t: t.train("")),
        (ValueError, "holdout is 3, but no sequence", lambda t: filled(t).train("", 3)),
        (FileNotFoundError, "no folder", lambda t: t.train(__file__ + ".missing/model")),
    ],
)
def test_mistakes_are_named(error, message, call):
    with pytest.raises(error, match=message):
        call(crfsuite.Trainer())


def test_the_estimator_has_no_tagger_log_or_file_before_fit():
    assert CRF().tagger_ is CRF().training_log_ is CRF().modelfile.name is None


def test_the_estimators_tagger_and_log_survive_a_pickle():
    crf = CRF("pa", max_iterations=3, random_state=4).fit(X, Y, X[:5], Y[:5])
    assert crf.tagger_ is crf.tagger_
    crf.tagger_.close()
    for each in (crf, pickle.loads(pickle.dumps(crf))):
        assert list(map(each.tagger_.tag, X)) == crf.predict(X).tolist()
        assert [step["num"] for step in each.training_log_.iterations] == [1, 2, 3]
        accuracy = each.training_log_.last_iteration["item_accuracy"]
        assert accuracy == pytest.approx(crf.score(X[:5], Y[:5]))
    assert clone(crf).fit(X, Y).state_features_ == crf.state_features_
    assert crf.fit([[["a"]]], [["other"]]).tagger_.labels() == ["other"]


@pytest.mark.parametrize("kinds", [(CRF, sklearn_crfsuite.CRF), (sklearn_crfsuite.CRF, CRF)])
def test_either_estimator_opens_the_others_model_filename(kinds, tmp_path):
    writer, reader = (kind(model_filename=str(tmp_path / "model")) for kind in kinds)
    writer.fit(X, Y)
    assert reader.predict(X).tolist() == writer.predict(X).tolist()
    assert reader.modelfile.name == writer.modelfile.name == str(tmp_path / "model")
    assert reader.size_ == writer.size_ == (tmp_path / "model").stat().st_size
    assert reader.training_log_ is None


def test_model_filename_takes_fastcrfs_format_when_the_model_needs_it(tmp_path):
    writer = CRF(model_filename=tmp_path / "model", start_end=True).fit(X, Y)
    reader = CRF(model_filename=tmp_path / "model")
    assert reader.model_.chain.start.tolist() == writer.model_.chain.start.tolist()
    assert writer.size_ == (tmp_path / "model").stat().st_size
