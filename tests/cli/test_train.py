import json
from pathlib import Path

import pytest

import fastcrf
from fastcrf.training.options import DEFAULTS
from tests.processes import ROOT


def test_it_trains_the_model_that_python_trains(command):
    result = command("train train.txt -o model --c1 0 --c2 0.5 --no-all-possible-transitions")
    assert "read 6 sequences, 24 tokens and 5 labels" in result.err
    assert result.out.startswith("saved model: ")
    expected = fastcrf.train(*fastcrf.read_corpus("train.txt"), templates="words", c2=0.5)
    assert fastcrf.load("model").state_features == pytest.approx(expected.state_features)


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_each_algorithm_and_its_options_have_flags(command, algorithm):
    command(f"train train.txt -o model --algorithm {algorithm} --max-iterations 7")
    options = fastcrf.load("model").options
    assert (options["algorithm"], options["max_iterations"]) == (algorithm, 7)
    usage = command("train --help").out
    assert all(f"--{name.replace('_', '-')}" in usage for name in DEFAULTS[algorithm])


def test_files_of_different_formats_train_together(command):
    more = '{"tokens": ["in", "Acme"], "labels": ["O", "B-ORG"]}'
    command("train plain -o model more", plain="in O\nRome B-LOC\n", more=more)
    assert fastcrf.load("model").predict([["in", "Acme"], ["in", "Rome"]]) == [
        ["O", "B-ORG"],
        ["O", "B-LOC"],
    ]


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        ("B-X I-X O B-X", "BIO"),
        ("I-X I-X B-X O I-Y", "IOB1"),
        ("B-X I-X E-X O S-X", "BIOES"),
        ("B-X I-X L-X O U-X", "BILOU"),
        ("B-X M-X E-X O S-X", "BMES"),
        ("NOUN VERB", None),
        ("M M B B M", None),
        ("E S E E S E", None),
    ],
)
def test_the_scheme_is_found_and_constrains_decoding(command, labels, scheme):
    result = command("train data -o model", data="".join(f"w {each}\n" for each in labels.split()))
    model = fastcrf.load("model")
    assert (f"follow the {scheme} scheme" in result.err) == bool(scheme)
    assert model.chain.constraints == (
        scheme and fastcrf.Constraints.from_scheme(model.labels, scheme)
    )


def test_ill_formed_gold_tags_are_reported_and_never_predicted(command):
    result = command("train train.txt bad -o model", bad="\nsaw V O\nRome N I-LOC\n\nx N I-PER\n")
    assert "2 ill-formed tags, kept for training; the first is I-LOC at bad:3" in result.err
    assert fastcrf.load("model").predict([[("x", "N")]]) != [["I-PER"]]
    command("train train.txt bad -o model --scheme none")
    assert fastcrf.load("model").predict([[("x", "N")]]) == [["I-PER"]]


def test_development_data_is_scored_and_can_stop_training(command):
    result = command("train train.txt -o model --dev train.txt --early-stopping 2")
    assert "100.00%" in result.out
    assert fastcrf.load("model").history[-1].dev_accuracy == 1


def test_a_checkpoint_resumes_with_its_templates_and_columns(command):
    options = "--template own --columns 1 --max-iterations 2 --checkpoint half"
    command(f"train train.txt -o first {options}", own="Uw:%x[0,0]\nB\n")
    command("train train.txt -o second --warm-start half --max-iterations 1")
    first, second = fastcrf.load("first"), fastcrf.load("second")
    assert second.history[-1].loss < first.history[-1].loss
    assert second.predict([["Ada", "Byron"]]) == [["B-PER", "I-PER"]]


def test_crfsuite_files_bring_their_attributes_and_weights(command):
    text = "@weight:3\nA\tx\nB\ty:0.5\n\nB\tx\n"
    command("train data -o model --format crfsuite --c1 0", data=text)
    X, y = [[["x"], {"y": 0.5}], [["x"]]], [["A", "B"], ["B"]]
    expected = fastcrf.train(X, y, sample_weight=[3, 1], c2=0.1, all_possible_transitions=True)
    assert fastcrf.load("model").state_features == pytest.approx(expected.state_features)
    tagged = command("tag model input", input="@weight:3\n?\tx\n?\ty:0.5\n").out
    assert tagged == "@weight:3\n?\tx\tA\n?\ty:0.5\tB\n"
    assert "knows none of these" in command("tag model other", other="a\tO\n", status=1).err
    assert "has no templates" in command("train other -o new --warm-start model", status=1).err


def test_a_sequence_of_weight_0_leaves_no_label_or_feature(command):
    kept = "A\tx\nB\ty\n\n"
    files = {"kept": kept, "both": "@weight:0\nC\tz\nA\ty\n\n" + kept}
    command("train kept -o expected --format crfsuite", **files)
    report = command("train both -o model --format crfsuite --dev both").out
    model, expected = fastcrf.load("model"), fastcrf.load("expected")
    assert model.labels == ["A", "B"]
    assert model.state_features == pytest.approx(expected.state_features)
    assert report.startswith(command("eval model both").out)
    nothing = command("train none -o new --format crfsuite", none="@weight:0\nC\tz\n", status=1)
    assert "no training data" in nothing.err


def test_a_label_that_the_algorithm_needs_is_missed_at_its_line(command):
    text = '[["a"], ["X"]]\n\n[["a", "b"], ["Y", null]]\n'
    result = command("train data -o model --algorithm ap", data=text, status=1)
    assert "data:3: ap needs every label" in result.err


def test_a_label_cannot_be_a_number_in_one_file_and_text_in_another(command):
    files = {"numbers": '[["a", "b"], [0, 1]]\n', "text": "a O\nb 1\n"}
    result = command("train numbers text -o model", status=1, **files)
    assert "the label 1 occurs both as a number and as text" in result.err


def test_a_weight_apart_from_its_sequence_is_not_dropped(command):
    result = command("train data -o model --format crfsuite", data="@weight:2\n\nA\tx\n", status=1)
    assert "data:1: this weight has no sequence" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.txt", "required: -o/--output"),
        ("train.txt missing -o model", "missing: No such file"),
        (". -o model", ".: Is a directory"),
        ("ragged -o nowhere/model", "there is no folder"),
        ("train.txt -o ./train.txt", "would be overwritten"),
        ("train.txt -o model --checkpoint train.txt", "would be overwritten"),
        ("train.txt -o model --plot curve.txt", "must end in .png"),
        ("train.txt -o model --checkpoint a.png --plot a.png", "would be overwritten"),
        ("ragged -o model", "ragged:2: expected 2 columns"),
        ("train.txt narrow -o model", "narrow:2: expected a token of 2 columns, got 1"),
        ("train.txt -o model --c2 -1", "c2 must be finite and at least 0"),
        ("train.txt -o model --c2 x", "invalid float value"),
        ("train.txt -o model --template word", "must be words, characters or a file"),
        ("train.txt -o model --template ragged", "ragged: line 1 of the templates"),
        ("train.txt -o model --early-stopping 3", "needs --dev"),
        ("train.txt -o model --warm-start narrow", "not a fastcrf model"),
        ("train.txt -o model --label 2 --scheme bio", "'N' is not in the BIO scheme"),
        ("narrow -o model", "every label is _"),
        ("many -o model", "many:4097: expected at most 4,096 distinct labels"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_model(command, arguments, message):
    many = "".join(f"a L{number}\n" for number in range(5000))
    files = {"ragged": "a O\nb\n", "narrow": "\na _\n", "many": many}
    before = Path("train.txt").read_text()
    result = command(
        f"train {arguments}",
        status=2 if "required" in message or "float" in message else 1,
        **files,
    )
    assert result.out == ""
    assert message in result.err.splitlines()[-1]
    assert not Path("model").exists()
    assert Path("train.txt").read_text() == before


@pytest.mark.parametrize(
    ("train", "test", "options", "measure", "least"),
    [
        ("conll2000/train.txt", "conll2000/test.txt", "", "f1", 0.938),
        (
            "ud_english_ewt/en_ewt-ud-train.conllu.gz",
            "ud_english_ewt/en_ewt-ud-test.conllu",
            "",
            "accuracy",
            0.945,
        ),
        (
            "ud_chinese_gsdsimp/zh_gsdsimp-ud-dev.conllu",
            "ud_chinese_gsdsimp/zh_gsdsimp-ud-test.conllu",
            "--segment",
            "f1",
            0.83,
        ),
    ],
    ids=["chunks", "upos", "chinese"],
)
@pytest.mark.slow
def test_the_defaults_give_a_good_tagger(command, corpora, train, test, options, measure, least):
    Path("corpora").symlink_to(ROOT / corpora)
    command(f"train corpora/{train} -o model {options}")
    assert json.loads(command(f"eval model corpora/{test} --json").out)[measure] >= least


@pytest.mark.parametrize("line", ["train train.txt -o model --checkpoint -", "demo -o -"])
def test_a_model_cannot_go_to_standard_output(command, line):
    assert "needs the name of a file" in command(line, status=1).err
