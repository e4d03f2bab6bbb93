"""tag --fill, and what tag adds to tables."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

import fastcrf


def word(id, form, upos="_", feats="_", misc="_"):
    return f"{id}\t{form}\t_\t{upos}\t_\t{feats}\t_\t_\t_\t{misc}\n"


GOLD = (
    "# sent_id = 1\n"
    + word("1-2", "du")
    + word(1, "de", "ADP", misc="name=O")
    + word(2, "le", "DET", "Definite=Def|Number=Sing", "name=O|SpaceAfter=No")
    + word(2.1, "x")
    + word(3, "Mans", "PROPN", "Number=Sing", "name=B-LOC")
    + "\n"
)
BLANK = (
    "# sent_id = 1\n"
    + word("1-2", "du")
    + word(1, "de")
    + word(2, "le", misc="SpaceAfter=No")
    + word(2.1, "x")
    + word(3, "Mans")
    + "\n"
)
UNTIDY = "\ufeff\n# newdoc\n\n" + BLANK + "\n\n" + BLANK.replace("\tle\t", "\t le \t").rstrip("\n")


def columns_of(text, *indices):
    rows = [line.split("\t") for line in text.splitlines() if line[:2] in ("1\t", "2\t", "3\t")]
    return [" ".join(row[index] for index in indices) for row in rows]


@pytest.mark.parametrize(
    ("label", "indices", "expected"),
    [
        ("UPOS", [3], ["ADP", "DET", "PROPN"]),
        ("FEATS,UPOS", [3, 5], ["ADP _", "DET Definite=Def|Number=Sing", "PROPN Number=Sing"]),
        ("FEATS.Number", [5], ["_", "Number=Sing", "Number=Sing"]),
        ("MISC.name", [9], ["name=O", "SpaceAfter=No|name=O", "name=B-LOC"]),
        ("MISC.SpaceAfter", [9], ["_", "SpaceAfter=No", "_"]),
    ],
)
def test_conllu_changes_in_the_labels_columns_alone(command, label, indices, expected):
    command(f"train a.conllu -o m --c1 0 --label {label}", **{"a.conllu": GOLD})
    result = command("tag m b.conllu --fill", **{"b.conllu": BLANK})
    assert (columns_of(result.out, *indices), result.err) == (expected, "")
    others = [index for index in range(10) if index not in indices]
    assert columns_of(result.out, *others) == columns_of(BLANK, *others)
    assert [line for line in result.out.split("\n") if line[1:2] != "\t"] == [
        line for line in BLANK.split("\n") if line[1:2] != "\t"
    ]


def test_filled_conllu_passes_the_ud_validator_and_an_eleventh_column_does_not(command):
    pytest.importorskip("udtools")
    Path("untidy.conllu").write_text(UNTIDY, newline="\r\n")
    command("train a.conllu -o pos --label UPOS,FEATS", **{"a.conllu": GOLD})
    fastcrf.train([["de", "le", "Mans"]], [["a b", "", "c|\td"]], templates="words").save("odd")
    for name, options in [("a", "pos --fill"), ("b", "odd --fill"), ("d", "pos")]:
        Path(name).write_text(command(f"tag {options} untidy.conllu").out)
    Path("c").write_text(command("tag odd untidy.conllu --fill --label MISC.x").out)

    validator = [Path(sys.executable).with_name("udvalidate"), "--lang", "ud", "--level", "1"]
    valid, invalid = (
        subprocess.run([*validator, *files], capture_output=True, text=True)
        for files in ("abc", "d")
    )
    assert valid.returncode == 0, valid.stderr
    assert "number-of-columns" in invalid.stderr + invalid.stdout


def test_entities_do_not_replace_parts_of_speech_unasked(trained):
    refusal = trained(
        "tag words a.conllu --fill", status=1, **{"a.conllu": word(1, "Bob", "PROPN")}
    )
    assert (refusal.out, "--label MISC.NER" in refusal.err) == ("", True)
    out = trained("tag words a.conllu --fill --label MISC.NER").out
    assert out == word(1, "Bob", "PROPN", misc="NER=B-PER") + "\n"
    assert "both input and label" in trained("tag words a.conllu --fill --label FORM", status=1).err
    assert "no column 11" in trained("tag words a.conllu --fill --label 11", status=1).err


@pytest.mark.parametrize(
    ("training", "options", "given", "expected"),
    [
        ("a N X\nb V Y\n", "", "a N ?\n\n\nb V ?\n", "a N X\n\n\nb V Y\n"),
        ("a N X\nb V Y\n", "", "-DOCSTART-\na N\n", "-DOCSTART-\na N X\n"),
        ("X\ta\nY\tb\n", "--label 1", "b\na\n", "Y\tb\nX\ta\n"),
        ("a\tX\t-\nb\tY\t-\n", "--label 2", "b\t+\n" * 3 + "\t+\n", "b\tY\t+\n" * 3 + "\t_\t+\n"),
        ("w\tt\na\tX\nb\tY\n", "--header", "w\nb\n", "w\tt\nb\tY\n"),
        ("w\tt\na\tX\nb\tY\n", "--header", "w\tt\nb\t\n", "w\tt\nb\tY\n"),
        ('s,w,t\n1,a,X\n1,b,","\n', "--format csv --sequence s", "s,w\n7,b\n", 's,w,t\n7,b,","\n'),
        ("a/N/X b/V/Y\n", "--format tagged", "b/V a/N\n", "b/V/Y a/N/X\n"),
        (
            "a/X b/Y\n",
            "--format tagged",
            "b a\n\na b\n",
            "b a\n\na b\n".replace("a", "a/X").replace("b", "b/Y"),
        ),
        ("X\\:1\ta\nY\tb\n", "--format crfsuite", "@weight:2\n?\ta\n", "@weight:2\nX\\:1\ta\n"),
        (
            '[["a", "b"], ["X", "Y"]]',
            "",
            '{"tokens": ["b"]}',
            '{"tokens": ["b"], "labels": ["Y"]}\n',
        ),
    ],
)
def test_the_label_goes_where_the_training_files_had_it(
    command, training, options, given, expected
):
    command(f"train data -o m --c1 0 {options}", data=training)
    assert command("tag m input --fill", input=given).out == expected


def test_csv_gains_named_columns_and_stays_csv(trained):
    given = 'id,word,note\r\n1,Bob,"two\r\nlines"\r\n1,left\r\n\r\n1,,x\r\n2,",",\r\n'
    result = trained(
        "tag words a.csv --sequence id --columns word --nbest 2 --confidence", **{"a.csv": given}
    )
    header, *rows = filter(None, csv.reader(io.StringIO(result.out)))
    assert header == ["id", "word", "note", "predicted", "predicted_2", "confidence"]
    assert [row[:3] for row in rows] == [
        ["1", "Bob", "two\nlines"], ["1", "left", ""], ["1", "", "x"], ["2", ",", ""]
    ]  # fmt: skip
    assert [row[3] for row in rows[:3]] == ["B-PER", "O", "_"]
    assert {len(row) for row in rows} == {6}


def test_a_column_that_may_hold_the_words_is_not_filled(command):
    command("train data -o m --label 1", data="B-X a\nO b\n")
    refusal = command("tag m input --fill", input="a B-X\nb O\n", status=1)
    assert (refusal.out, "--columns 1" in refusal.err) == ("", True)


def test_lists_are_filled_with_lists(command):
    text = "words,tags\n\"['a', 'b']\",\"[1, 0]\"\n"
    command("train a.csv -o m --c1 0 --format parallel --label-names O,B-X", **{"a.csv": text})
    assert command("tag m b.csv --fill", **{"b.csv": text.replace("1", "0")}).out == text


def test_an_empty_array_stays_one(trained):
    assert trained("tag words input", input="[]").out == "[]\n"
