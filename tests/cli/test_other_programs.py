"""The commands, on the models, templates and files of Wapiti and CRF++."""

import json
import shutil
from pathlib import Path

import pytest

import fastcrf
from tests.peers import cases
from tests.peers.cases import CASES, SAVED


def last_cells(text):
    return [line.split()[-1:] for line in text.split("\n")]


@pytest.mark.parametrize("name", CASES)
def test_tag_eval_and_convert_agree_with_the_program(command, name):
    shutil.copy(SAVED / f"{name}.model", "model")
    output, encoding = (SAVED / f"{name}.out").read_bytes(), CASES[name].encoding
    Path("plain").write_bytes(cases.unlabelled(output))
    Path("tagged").write_bytes(output)
    command(f"convert model own --encoding {encoding}")
    for line in [f"tag model plain --encoding {encoding}", "tag own plain", "tag own tagged"]:
        _, out, err = command(line)
        assert (last_cells(out), err) == (last_cells(output.decode(encoding)), "")
    assert json.loads(command("eval own tagged --json").out)["accuracy"] == 1


@pytest.fixture
def wapiti(command):
    shutil.copy(SAVED / "wapiti.model", "model")
    return command


def test_every_line_is_a_token_whatever_it_looks_like(wapiti):
    rows = ["[ [ [", "# key = value", "-DOCSTART- -X- O", "token tag\tlabel", "  2  d \t x"]
    out = wapiti("tag model file", file="\n".join(rows)).out.splitlines()
    (labels,) = fastcrf.load("model").predict([[row.split()[:2] for row in rows]])
    assert out == [f"{row}\t{label}" for row, label in zip(rows, labels, strict=True)]


def test_a_longer_row_is_pointed_out_and_a_shorter_one_refused(wapiti):
    _, out, err = wapiti("tag model file", file="2 d\nNew York X\nsour cream x\n")
    assert len(out.splitlines()) == 3
    assert err.count("warning") == 1
    assert "file:2: this row has 3 columns, and the first has 2; is there a space" in err
    assert (
        "file:2: expected 2 columns, got 1"
        in wapiti("tag model file", file="2 d\nx\n", status=1).err
    )
    assert "2 columns and a label, got 2" in wapiti("eval model file", file="2 d\n", status=1).err


def test_options_and_names_choose_other_formats(wapiti):
    expected = fastcrf.load("model").predict([[("2", "d"), ("sour cream", "x")]])[0]
    files = {"file": "d\t2\t_\nx\tsour cream\t_\n", "file.csv": "word,kind\n2,d\nsour cream,x\n"}
    for options in ["file --columns 2,1", "file.csv"]:
        assert json.loads(wapiti(f"tag model {options} --json", **files).out)["labels"] == expected
    filled = wapiti("tag model file --columns 2,1 --label 3 --fill").out
    assert filled == "d\t2\t{}\nx\tsour cream\t{}\n".format(*expected)
    assert "with --label" in wapiti("tag model file --fill", status=1).err


def test_inspect_shows_the_edge_features_and_the_patterns(wapiti):
    edges = fastcrf.load("model").edge_features
    (name, before, after), weight = max(edges.items(), key=lambda pair: abs(pair[1]))
    text = " ".join(wapiti("inspect model").out.split())
    assert f"strongest edge features {weight:+.3f} {before} -> {after} {name} " in text
    assert f"and {len(edges)} edge features" in text
    assert "which act as they do in Wapiti" in text
    assert wapiti("inspect model --templates").out.startswith("u:word=%X[ 0,0]\nu:far=")


def test_another_programs_model_is_never_overwritten_unasked(wapiti):
    assert "pass --force" in wapiti("train train.txt -o model", status=1).err


def test_wapitis_patterns_train_on_its_files(wapiti):
    """Those have spaces between their columns, a tab before the label, and no comments."""
    rows = cases.ingredients(0, 40)
    Path("data").write_bytes(cases.as_file(rows, CASES["wapiti"]))
    assert (
        "--template-syntax wapiti"
        in wapiti("train data -o own --template p", p="u%x[0,0]\n", status=1).err
    )
    options = "--c1 0 --c2 1 --max-iterations 0"
    line = f"train data -o own --template p --template-syntax wapiti --dev data {options}"
    assert f"{sum(map(len, rows))} tokens" in wapiti(line, p=cases.WAPITI).err
    X, y = [[r[:2] for r in each] for each in rows], [[r[2] for r in each] for each in rows]
    expected = fastcrf.train(
        X, y, templates=cases.WAPITI, template_syntax="wapiti", all_possible_transitions=True
    )
    assert fastcrf.load("own").edge_features == pytest.approx(expected.edge_features, abs=0.01)
    assert [each for (each,) in filter(None, last_cells(wapiti("tag own data").out))] == [
        label for labels in fastcrf.load("own").predict(X) for label in labels
    ]
    wapiti("train data -o more --warm-start model --max-iterations 2")
    assert fastcrf.load("more").templates == fastcrf.load("model").templates


def test_edge_attributes_are_named_by_their_starts(command):
    text = "A\tw=a\tp=x\nB\tw=b\tp=y\n"
    command("train data.crfsuite -o own --edge-attributes p= --c1 0", **{"data.crfsuite": text})
    assert {name for name, _, _ in fastcrf.load("own").edge_features} == {"p=y"}
    error = command("train train.txt -o own --template-syntax wapiti", status=1).err
    assert "--template-syntax needs --template" in error
