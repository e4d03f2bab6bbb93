"""Each shape of corpus, through every command, as a user meets it."""

import json
import re
import shlex
from pathlib import Path

import pytest

import fastcrf
from fastcrf.cli.commands import _parse
from tests.shapes import NAMES, SHAPES, X, Y, records, rows

each_shape = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
WRONG = [["O"] * len(x) for x in X]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def keywords_for(options):
    given = vars(_parse(["train", "file", "-o", "model", *shlex.split(options)]))
    names = ["format", "columns", "label", "header", "sequence", "comment", "separator"]
    return {name: given[name] for name in names}


@each_shape
def test_its_options_read_it_with_no_warning(tmp_path, shape):
    path = tmp_path / shape.name
    path.write_text(shape.write(X, Y))
    assert fastcrf.read_corpus(path, **keywords_for(shape.options)) == (X, Y)


@each_shape
def test_without_its_options_a_message_names_them(command, shape):
    said = command(f"train {shape.name} -o m", status=None, **{shape.name: shape.write(X, Y)}).err
    advice = re.findall(r"(?:pass|as in|for) (--.*)", said)
    assert advice == ([shape.options] if shape.options else [])
    assert flags_in(said) <= flags_in(command("train --help").out)


@each_shape
def test_the_model_remembers_how_to_read_and_fill_it(command, shape):
    name, other = shape.name, "other-" + shape.name
    trained = command(f"train {name} -o m --c1 0 {shape.options}", **{name: shape.write(X, Y)})
    assert "read 4 sequences, 26 tokens and 5 labels" in trained.err
    assert "warning" not in trained.err

    for options in ["", shape.options]:
        scored = command(f"eval m {name} --json {options}")
        assert (json.loads(scored.out)["tokens"], json.loads(scored.out)["f1"]) == (26, 1)
        tagged = command(f"tag m {other} --json {options}", **{other: shape.write(X, WRONG)})
        found = list(map(json.loads, tagged.out.splitlines()))
        assert [(each["tokens"], each["labels"]) for each in found] == list(zip(X, Y, strict=True))
        assert scored.err == tagged.err == ""

    Path(name).write_text(command(f"tag m {other} --fill").out)
    assert fastcrf.read_corpus(name, **keywords_for(shape.options)) == (X, Y)
    assert command(f"tag m {other}").out.count("B-LOC") == 3


@each_shape
def test_a_model_of_any_shape_reads_plain_columns_and_text(command, shape):
    command(f"train {shape.name} -o m --c1 0 {shape.options}", **{shape.name: shape.write(X, Y)})
    options = "--label 2" * (shape.options == "--label 1")  # or it has the model's two columns
    scored = command(f"eval m plain --json {options}", plain=rows("{word} {label}\n")(X, Y))
    assert (json.loads(scored.out)["f1"], scored.err) == (1, "")
    tagged = command("tag m text --text", text="Trains left Ghent early\n").out
    assert tagged == "Trains\tO\nleft\tO\nGhent\tB-LOC\nearly\tO\n\n"


@pytest.mark.parametrize("subcommand", ["eval", "tag"])
@each_shape
def test_advice_to_a_model_of_plain_columns_is_in_that_command_and_works(
    command, shape, subcommand
):
    fastcrf.train(X, Y, templates="words", c2=0.01).save("m")
    line = f"{subcommand} m {shape.name} --json"
    said = command(line, status=None, **{shape.name: shape.write(X, Y)}).err
    assert flags_in(said) <= flags_in(command(f"{subcommand} --help").out)
    for advice in [*re.findall(r"; (?:pass|choose one, as in) (--.*)", said)[:1], shape.options]:
        out = command(f"{line} {advice}").out
        if subcommand == "eval":
            assert json.loads(out)["f1"] == 1
        else:
            assert [json.loads(each)["tokens"] for each in out.splitlines()] == X


def test_the_summary_shows_the_columns_the_first_tokens_and_the_labels(command):
    text = "id,word,pos,tag\n1,Ines,N,B-PER\n1,left,V,O\n2,So,\x1b,O\n"
    assert command("train a.csv -o m --sequence id", **{"a.csv": text}).err.splitlines()[:4] == [
        "a.csv: csv format with a header; tokens from columns 2 (word), 3 (pos); "
        "labels from column 4 (tag); sequences from column 1 (id)",
        "  Ines [B-PER]  left [O]",
        "read 2 sequences, 3 tokens and 2 labels",
        "  O 2, B-PER 1",
    ]
    assert "--format csv --header --columns 2,3 --label 4 --sequence 1" in " ".join(
        command("inspect m").out.split()
    )


def test_of_many_labels_the_summary_shows_the_commonest_and_the_rarest(command):
    text = "".join(f"w L{n}\n" * (40 - n) for n in range(40))
    line = command("train data -o m --max-iterations 1", data=text).err.splitlines()[-1]
    assert re.fullmatch(r"  L0 40, .*, L14 26, \.\.\. 20 more \.\.\., L35 5, .*, L39 1", line)


def test_labels_come_from_a_second_file(command):
    words, labels = ("".join(" ".join(each) + "\n" for each in side) for side in (X, Y))
    refusal = command("train seq.in -o m", status=1, **{"seq.in": words, "seq.out": labels})
    assert "--labels-from" in refusal.err
    both = "--labels-from seq.out --dev seq.in --labels-from seq.out"
    assert "100.00%" in command(f"train seq.in -o m --c1 0 {both}").out
    assert json.loads(command("eval m seq.in --labels-from seq.out --json").out)["f1"] == 1
    assert "--labels-from" in command("eval m seq.in", status=1).err
    for options in ["", "--labels-from seq.out"]:
        filled = command(f"tag m seq.in --fill {options}").out.splitlines()
        assert filled == [f"{' '.join(x)}\t{' '.join(y)}" for x, y in zip(X, Y, strict=True)]
    assert (
        "once for each of the 2"
        in command("train seq.in seq.in -o m --labels-from seq.out", status=1).err
    )
    assert (
        "would be overwritten"
        in command("train seq.in -o seq.out --force --labels-from seq.out", status=1).err
    )


def test_numbers_get_their_names_in_training_or_later(command):
    numbers = [list(map(NAMES.index, labels)) for labels in Y]
    names, text = f"--label-names {','.join(NAMES)}", json.dumps(records(X, numbers))
    command("train data -o numbers --c1 0", data=text)
    scored = command("eval numbers data")
    assert "--label-names" in scored.err
    assert "all spans" not in scored.out
    command(f"train data -o named --c1 0 {names}")
    assert sorted(fastcrf.load("named").labels) == sorted(NAMES)
    for model in ["named", f"numbers {names}"]:
        assert json.loads(command(f"eval {model} data --json").out)["f1"] == 1
        assert [each["predicted"] for each in json.loads(command(f"tag {model} data").out)] == Y
        assert json.loads(command(f"tag {model} data --fill").out) == records(X, numbers)
    assert "go from 0 to 4" in command("eval numbers data --label-names O,B", status=1).err


def test_the_model_remembers_the_encoding_and_sees_when_a_file_has_another(command):
    Path("old").write_bytes("Zoë B-PER\nleft O\n".encode("latin-1"))
    command("train old -o m --encoding latin-1")
    assert command("tag m old")[1:] == ("Zoë B-PER B-PER\nleft O O\n", "")
    assert "pass --encoding utf-8" in command("tag m new", new="Zoë\n").err
    assert command("tag m new --encoding utf-8")[1:] == ("Zoë\tB-PER\n", "")


def test_a_remembered_header_is_found_by_its_names(command):
    command("train data -o m --header", data="Mot\tPos\tClasse\nInes\tN\tB-PER\nleft\tV\tO\n")
    for text in ["classe\tmot\tpos\nB-PER\tInes\tN\nO\tleft\tV\n", "Ines\tN\tB-PER\nleft\tV\tO\n"]:
        scores = json.loads(command("eval m other --json", other=text).out)
        assert (scores["tokens"], scores["f1"]) == (2, 1)
    assert command("tag m other", other="Mot\tPos\nInes\tN\n").out == (
        "Mot\tPos\tpredicted\nInes\tN\tB-PER\n"
    )


def test_a_doubt_that_training_overruled_is_not_raised_again(command):
    text = "7 a X\n8 b Y\n"
    command("train data -o numbers --columns 1,2", data=text)
    assert "warning" not in command("eval numbers data").err
    command("train other -o words", other="x a X\ny b Y\n")
    assert "the tokens are numbers" in command("eval words data").err


def test_spaced_text_is_segmented_with_no_format(command):
    text = "小狗  追  皮球\n他们  昨天  到  河边  钓鱼\n"
    assert "text format" in command("train data -o m --segment --c1 0", data=text).err
    assert json.loads(command("eval m data --json").out)["f1"] == 1
    assert command("tag m raw", raw="小狗追皮球\n").out == "小狗 追 皮球\n"
    assert (
        json.loads(command("eval m words --json", words="小狗\n追\n皮球\n\n").out)["sequences"] == 1
    )


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ("NOUN VERB", "follow no tag scheme"),
        ("I-<a> <a> I-<b>", "I- opens a field"),
        ("B-X I-X O 0", "the model's label '0' breaks"),
        ("1 0", "--label-names"),
        ("M-B M-I T-B O", "follow no tag scheme"),
    ],
)
def test_eval_says_why_it_has_no_entity_scores(command, labels, reason):
    text = "".join(f"w{n} {label}\n" for n, label in enumerate(labels.split()))
    assert reason in command("train data -o m --dev data", data=text).err
    result = command("eval m data")
    assert reason in result.err
    assert "all spans" not in result.out


def test_eval_names_the_key_of_tags_that_were_learnt_with_all_of_misc(command):
    command("train a.conllu -o m --label MISC", **{"a.conllu": SHAPES[-1].write(X, Y)})
    assert "train with --label MISC.name" in command("eval m a.conllu").err


@pytest.mark.parametrize("option", ["", "--scheme BIO"])
def test_suffix_tags_are_scored_as_entities_and_constrained_on_request(command, option):
    suffixed = [["-".join(label.split("-")[::-1]) for label in labels] for labels in Y]
    data = rows("{word} {label}\n")(X, suffixed)
    said = command(f"train data -o m --c1 0 {option}", data=data).err
    assert ("pass --scheme BIO" in said) == (not option)
    assert (fastcrf.load("m").chain.constraints is None) == (not option)
    scores = json.loads(command("eval m data --json").out)
    assert {kind: each["support"] for kind, each in scores["by_type"].items()} == {
        "LOC": 3,
        "PER": 2,
    }
    assert fastcrf.load("m").predict_spans(X[:1])[0][0][:3] == (0, 2, "PER")


@pytest.mark.parametrize("kind", ["PER", "L"])  # L is a prefix too, in BILOU
def test_a_model_of_suffix_tags_converts_to_crfsuites_format(command, kind):
    data = f"{kind}-B\tw=a\n{kind}-I\tw=b\nO\tw=c\n\nO\tw=c\n{kind}-B\tw=d\n"
    command("train data --format crfsuite -o m", data=data)
    command("convert m converted")
    assert set(fastcrf.load("converted").labels) == {f"{kind}-B", f"{kind}-I", "O"}


@pytest.mark.parametrize(
    ("training", "options", "name", "given"),
    [
        ("1\ta\tX\n1\tb\tY\n", "--sequence 1", "input", "a\tN\nb\tV\n"),
        ("a/X b/Y\n", "--format tagged", "input", "a\tN\nb\tV\n"),
        ("s,w,t\n1,a,X\n1,b,Y\n", "--format csv --sequence 1", "input.csv", "1,a\n1,b\n"),
        ("w,t\na,X\nb,Y\n", "--format csv", "input.csv", 'w\n"a"\nb\n'),
        ("a X\nb Y\n", "", "input.csv", "a\nb\n"),
    ],
)
def test_what_a_model_remembers_yields_to_the_file(command, training, options, name, given):
    command(f"train data -o m --c1 0 {options}", data=training)
    result = command(f"tag m {name} --json", **{name: given})
    assert (json.loads(result.out)["tokens"], result.err) == (["a", "b"], "")
