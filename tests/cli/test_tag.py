import json

import pytest

import fastcrf


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("both", "Bob N O\nleft V O", "Bob N O B-PER\nleft V O O\n"),
        ("both", "\nBob\tN\n\n\n\nAda\tN\n\n\n", "\nBob\tN\tB-PER\n\n\n\nAda\tN\tB-PER\n\n\n"),
        ("both", "-DOCSTART- O\n# id = 1\nBob N\n", "-DOCSTART- O\n# id = 1\nBob N B-PER\n"),
        ("words", "Bob\nleft\n", "Bob\tB-PER\nleft\tO\n"),
        ("words", "Bob N\n", "Bob N B-PER\n"),
        ("words", "", ""),
        ("words --text", "Bob left\n\nAda\n", "Bob\tB-PER\nleft\tO\n\nAda\tB-PER\n\n"),
        ("words --columns 2", "a Bob b c\n", "a Bob b c B-PER\n"),
        (
            "words",
            '{"id": "é", "tokens": ["Bob"]}\n',
            '{"id": "é", "tokens": ["Bob"], "predicted": ["B-PER"]}\n',
        ),
    ],
)
def test_labels_are_added_to_the_input(trained, model, given, expected):
    assert trained(f"tag {model} input", input=given)[1:] == (expected, "")


def test_conllu_gains_an_eleventh_column_and_a_note(trained):
    given = "# x\n1-2\tb~\n1\tBob~\n2\tleft~\n\n1\tAda~\n".replace("~", "\t_" * 8)
    expected = "# x\n1-2\tb~\t_\n1\tBob~\tB-PER\n2\tleft~\tO\n\n1\tAda~\tB-PER\n"
    result = trained("tag words input", input=given)
    assert result.out == expected.replace("~", "\t_" * 8)
    assert result.err.count("--fill") == 1
    scores = trained("eval words output --format conllu --label 11 --json", output=result.out)
    assert json.loads(scores.out)["f1"] == 1


def test_a_model_remembers_its_columns(command):
    command("train data -o model --columns 3 --label 2", data="1 X a -\n2 Y b -\n")
    assert command("tag model input", input="1 ? b -\n").out == "1 ? b - Y\n"
    assert command("tag model input", input="1 b -\n").out == "1 b - Y\n"
    assert command("tag model input", input="b\n").out == "b\tY\n"
    assert json.loads(command("eval model data --json").out)["accuracy"] == 1


def test_confidence_and_nbest_are_the_models(trained):
    model, X = fastcrf.load("words"), [["Paris"]]
    (best,), chance = model.predict_nbest(X, 4), model.predict_proba(X)[0].max()
    heading, row = trained("tag words input --nbest 4 --confidence", input="Paris").out.splitlines()
    assert [float(each) for each in heading.split()[3:]] == pytest.approx(
        [each.probability for each in best], rel=1e-3
    )
    # Only three labels may start a sequence.
    assert row.split() == ["Paris", *(each.labels[0] for each in best), "_", f"{chance:.4f}"]


def test_json_has_the_spans_and_reads_back(trained):
    out = trained("tag words input --text --json --confidence", input="\nBob left New York\n").out
    record = json.loads(out)
    assert (record["line"], len(record["confidence"])) == (2, 4)
    spans = [(each["start"], each["end"], each["label"], each["text"]) for each in record["spans"]]
    assert spans == [(0, 1, "PER", "Bob"), (2, 4, "LOC", "New York")]
    assert json.loads(trained("eval words output --json", output=out).out)["f1"] == 1


def test_a_segmenter_restores_spaces_and_keeps_those_given(command):
    command("train data -o model --format text --segment", data="我 喜欢 计算机\n他 喜欢 我\n" * 3)
    assert command("tag model input --text", input="他喜欢计算机\n\n我喜 欢\n").out == (
        "他 喜欢 计算机\n\n我 喜 欢\n"
    )
    record = json.loads(command("tag model input --text --json", input="我喜欢他").out)
    assert [span["text"] for span in record["spans"]] == ["我", "喜欢", "他"]


def test_a_model_of_characters_splits_text_into_them(command):
    command("train data -o model --template characters", data="a X\n1 Y\n")
    assert command("tag model input --text", input="a1").out == "a\tX\n1\tY\n\n"


def test_a_model_from_python_tags_files(command):
    fastcrf.train([["a", "b"]], [[0, 1]], templates="words").save("model")
    assert command("tag model input", input="a\nb\n").out == "a\t0\nb\t1\n"
    assert json.loads(command("eval model input --json", input="a 0\nb 0\n").out)["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "given", "message"),
    [
        ("both input", "Bob\n", "input:1: the model needs 2 columns, got 1"),
        ("both input --text", "Bob left\n", "cannot read raw text"),
        ("words input", "Bob left New York today\n", "pass --text"),
        ("words input", "Bob left\nAda\n", "pass --text"),
        ("words input --fill --json", "Bob\n", "give it alone"),
        ("words input --format crfsuite", "O\ta\n", "the model has templates"),
        ("words input --nbest 1001", "Bob\n", "at most 1,000"),
        ("input words", "Bob N\n", "not a fastcrf model"),
    ],
)
def test_input_that_the_model_would_misread_is_refused(trained, arguments, given, message):
    result = trained(f"tag {arguments}", input=given, status=1)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert message in result.err


@pytest.mark.parametrize(
    "text", ["id,word\nno 1,Bob\n", "id,word,tag\n1,Bob,O\n", "id,tag,word,note\n1,O,Bob,x\n"]
)
def test_a_table_that_lacks_a_column_of_the_models_is_refused(command, text):
    table = "id,word,class,tag\n1,Bob,N,B-PER\n1,left,V,O\n2,Ada,N,B-PER\n"
    command("train a.csv -o model --sequence id", **{"a.csv": table, "b.csv": text})
    assert (
        "column called 'class', which this file lacks; add"
        in command("tag model b.csv", status=1).err
    )
