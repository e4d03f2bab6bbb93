"""What the command writes replaces no other work, and has the rows that it should."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastcrf
from tests.cli.conftest import CORPUS
from tests.cli.test_process import start
from tests.processes import python

WRITERS = [
    "train train.txt -o {}",
    "train train.txt -o new --checkpoint {}",
    "convert both {} --to fastcrf",
    "demo -o {}",
]


@pytest.mark.parametrize("line", WRITERS)
def test_a_model_replaces_no_other_kind_of_file(trained, line):
    Path("corpus").write_text(CORPUS)
    Path("magic").write_text("lCRF is a word O\n")
    Path("link").symlink_to("corpus")
    np.savez("arrays.npz", header=np.zeros(3))
    with zipfile.ZipFile("corpora.zip", "w") as archive:
        archive.write("corpus")
    for name in ["corpus", "magic", "link", "arrays.npz", "corpora.zip"]:
        before = Path(name).read_bytes()
        error = trained(line.format(name), status=1).err
        assert f"{name} is not a model, and would be overwritten" in error
        assert "--force" in error
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("line", WRITERS)
def test_force_lets_it(trained, line):
    trained(line.format("notes") + " --force", notes="not needed")
    assert fastcrf.load("notes").labels


def test_a_model_or_an_empty_file_needs_no_force(trained):
    fastcrf.train([[["a"]]], [["x"]]).save("peer", format="crfsuite")
    for name in ["words", "peer", "empty"]:
        trained(f"train train.txt -o {name}", empty="")
        assert "B-PER" in fastcrf.load(name).labels


def test_not_even_force_replaces_the_input(command):
    Path("twin").hardlink_to("train.txt")
    assert "overwritten" in command("train twin -o ./train.txt --force", status=1).err
    with open("train.txt") as corpus, start("train - -o train.txt --force", corpus) as process:
        assert b"overwritten" in process.communicate()[1]
    assert Path("train.txt").read_text() == CORPUS * 3


LABELS = ["X\nY", "P\tQ", "New York", "\x1b[2J", "a\u2028b", "", "S\\NP", "می\u200cرود"]
ESCAPED = ["X\\nY", "P\\tQ", "New\\x20York", "\\x1b[2J", "a\\u2028b", '""', "S\\NP", "می\u200cرود"]


@pytest.fixture
def awkward(command):
    record = json.dumps({"tokens": list("abcdefgh"), "labels": LABELS})
    command("train awkward.jsonl -o model --c1 0", **{"awkward.jsonl": record})
    return command


@pytest.mark.filterwarnings("default:the label")
@pytest.mark.parametrize("separator", [" ", "\t"])
def test_a_label_is_one_cell(awkward, separator):
    result = awkward("tag model new", new="".join(f"{word}{separator}_\n" for word in "abcdefgh"))
    expected = ESCAPED if separator == " " else [each.replace("\\x20", " ") for each in ESCAPED]
    assert [row.split(separator)[2:] for row in result.out.splitlines()] == [[e] for e in expected]
    assert "warning: the label 'P\\tQ' would break its row" in result.err


def test_json_keeps_labels_as_they_are_on_one_line(awkward):
    (line,) = awkward("tag model new --text --json", new="a b c d e f g h").out.splitlines()
    assert json.loads(line)["labels"] == LABELS


def test_a_character_from_json_is_one_cell(command):
    command("train words --format text --segment -o model", words="ab c\n")
    rows = command("tag model new.jsonl", **{"new.jsonl": '{"tokens": ["a\\n\\t"]}'}).out
    assert [row.split("\t")[0] for row in rows.splitlines()] == ["a", "\\n", "\\t", ""]


@pytest.mark.parametrize("module", ["signal", "inspect", "numpy", "datetime", "fastcrf.cli.train"])
def test_ctrl_c_during_start_up_is_quiet(module):
    """NumPy's compiled code imports datetime, and turns any error there into an ImportError."""
    code = f"""
    import _signal, runpy, sys

    class Interrupts:
        def find_spec(self, name, *_):
            if name == {module!r}:
                _signal.raise_signal(_signal.SIGINT)

    sys.meta_path.insert(0, Interrupts())
    runpy.run_module("fastcrf", run_name="__main__")
    """
    result = python(code)
    assert (result.returncode, result.stderr) == (130, "")


def test_a_stretch_of_attributes_without_weights_is_no_cause_for_a_warning(command):
    command("train a.crfsuite -o model --c1 0", **{"a.crfsuite": "X\ta\n\nO\tb\n\n"})
    long = {"b.crfsuite": "X\ta\n\n" + "O\trare\n\n" * 10_000}
    assert "knows" not in command("eval model b.crfsuite", **long).err
