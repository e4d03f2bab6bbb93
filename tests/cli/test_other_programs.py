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


def test_columns_are_parted_alike_under_any_choice_of_them(wapiti):
    labels = fastcrf.load("model").predict([[("2", "d"), ("eggs", "x")]])[0]
    text, options = "% c\nd  2\t_\nx eggs\t_\n", "--columns 2,1 --comment %"
    filled = wapiti(f"tag model file {options} --label=-1 --fill", file=text).out
    assert filled == text.replace("_", "{}").format(*labels)
    assert json.loads(wapiti(f"eval model file {options} --json", file=filled).out)["accuracy"] == 1
    assert "--label=-1 for the last" in wapiti(f"tag model file {options} --fill", status=1).err
    assert "both input and label" in wapiti("tag model file --label 2 --fill", status=1).err


def test_options_and_names_choose_other_formats(wapiti):
    expected = fastcrf.load("model").predict([[("2", "d"), ("sour cream", "x")]])[0]
    files = {"file": "2\td\nsour cream\tx\n", "file.csv": "word,kind\n2,d\nsour cream,x\n"}
    for options in ["file --format columns", "file.csv"]:
        assert json.loads(wapiti(f"tag model {options} --json", **files).out)["labels"] == expected


def test_a_model_remembers_where_the_label_was(command):
    command("train file -o own --format whitespace --label 1", file="A a x\tx\nB b x\tx\n" * 3)
    assert json.loads(command("eval own file --json").out)["accuracy"] == 1
    assert last_cells(command("tag own file").out)[:2] == [["A"], ["B"]]


def test_an_encoding_is_never_guessed_in_silence(command):
    shutil.copy(SAVED / "crfpp-gb18030.model", "model")
    output = (SAVED / "crfpp-gb18030.out").read_text("gb18030")
    assert "not trained on UTF-8" in command("convert model own", status=1).err
    for encoding in ["utf-8", "utf-8-sig"]:
        _, _, err = command(f"tag model file --encoding {encoding}", file=output)
        assert "a model that fastcrf convert --encoding saves" in err
    command("convert model own --encoding gb18030")
    assert json.loads(command("eval own file --encoding utf-8 --json").out)["accuracy"] == 1
    Path("raw").write_text("2 fraîche豆腐\n", "gb18030")
    assert json.loads(command("extract own raw").out)["text"] == "2 fraîche豆腐"
    tokens = json.loads(command("tag own raw --text --json").out)["tokens"]
    assert tokens == ["2", "fraîche", "豆", "腐"]


def test_the_bare_letters_of_a_scheme_are_scored_as_spans(command):
    text = "#mdl#2#0\n#rdr#1/0/0\n8:u%x[0,0],\n#qrk#3\n1:B,\n1:I,\n1:O,\n#qrk#0\n"
    scores = json.loads(command("eval model file --json", model=text, file="a B\nb O\n").out)
    assert (scores["precision"], scores["recall"]) == (0.5, 1)


def test_inspect_shows_the_edge_features_and_the_patterns(wapiti):
    edges = fastcrf.load("model").edge_features
    (name, before, after), weight = max(edges.items(), key=lambda pair: abs(pair[1]))
    text = " ".join(wapiti("inspect model").out.split())
    assert f"strongest edge features {weight:+.3f} {before} -> {after} {name} " in text
    assert f"and {len(edges)} edge features" in text
    assert "which act as they do in Wapiti" in text
    assert wapiti("inspect model --templates").out.startswith("u:word=%X[ 0,0]\nu:far=")


def test_another_programs_model_is_never_overwritten_unasked(wapiti):
    assert "a format that fastcrf cannot write" in wapiti("train train.txt -o model", status=1).err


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


def test_an_encoding_for_a_model_that_needs_none_is_remarked_on(command):
    fastcrf.train([[["a"], ["b"]]], [["A", "B"]]).save("own")
    for line in ["inspect own", "convert own other"]:
        assert "--encoding has no effect" in command(f"{line} --encoding latin-1").err
        assert "--encoding" not in command(line).err
