import pycrfsuite
import pytest

import fastcrf
from fastcrf.cli import main
from tests.crfsuite_case import ALGORITHMS, opened, random_data, train_file


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train_file(pycrfsuite, "theirs", *random_data(0, 10))


def test_a_model_goes_there_and_back(tmp_path):
    assert main(["convert", "theirs", "ours"]) == main(["convert", "ours", "back"]) == 0
    assert (tmp_path / "ours").read_bytes().startswith(b"PK")
    assert (tmp_path / "back").read_bytes() == (tmp_path / "theirs").read_bytes()


def test_to_chooses_the_format(tmp_path):
    assert main(["convert", "theirs", "same", "--to", "crfsuite"]) == 0
    assert (tmp_path / "same").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["theirs", "theirs"], "would be overwritten"),
        (["theirs", "-"], "the name of a file"),
        (["missing", "out"], "missing: No such file"),
        (["templates", "out"], "cannot hold this model: it has feature templates"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(arguments, message, capsys, tmp_path):
    fastcrf.train([["a", "b"]], [["x", "y"]], templates="words").save("templates")
    assert main(["convert", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"theirs", "templates"}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_crfsuite_tags_with_what_the_command_trains_on_its_text(algorithm, tmp_path):
    (tmp_path / "data").write_text("x\ta\tbias:0.5\ny\tb\tbias:0.5\n\ny\tb\nx\ta\n\n" * 5)
    train = ["train", "data", "--format", "crfsuite", "-o", "ours", "--algorithm", algorithm]
    assert main([*train, "--random-state", "3"]) == main(["convert", "ours", "out"]) == 0
    assert fastcrf.load("ours").options["algorithm"] == algorithm
    assert opened("out").tag([["b"], ["a"]]) == ["y", "x"]


def test_a_scheme_that_the_command_chose_is_refused_with_the_remedy(tmp_path, capsys):
    (tmp_path / "data.crfsuite").write_text("B-NP\ta\nI-NP\tb\nO\tc\n")
    assert main(["train", "data.crfsuite", "-o", "ours"]) == 0
    assert main(["convert", "ours", "out"]) == 1
    assert "train it with --scheme none" in capsys.readouterr().err
    assert main(["train", "data.crfsuite", "-o", "ours", "--scheme", "none"]) == 0
    assert main(["convert", "ours", "out"]) == 0
    assert opened("out").tag([["a"], ["b"], ["c"]]) == ["B-NP", "I-NP", "O"]
