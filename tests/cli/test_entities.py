"""From spans and raw text to entities, and the options that steer and explain."""

import json
from itertools import combinations
from pathlib import Path

import pytest

import fastcrf
from tests.samples import sentences


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def records(text):
    return list(map(json.loads, text.splitlines()))


EXPORT = lines(
    {"text": "Ada Lee left Oslo.", "label": [[0, 7, "PER"], [13, 17, "LOC"]]},
    {"text": "We left, with Bob!", "label": [[14, 17, "PER"]]},
    {"text": "Wrong", "label": [[0, 5, "X"]], "answer": "reject"},
)


@pytest.fixture
def spans(command):
    """Also has the model `ner`, trained on that export."""
    shown = command("train export -o ner", export=EXPORT * 3).err
    assert "spans format; tokens from the words tokenizer; left out 3 texts as rejected" in shown
    return command


def test_extract_answers_every_line_with_what_train_reads(spans):
    Path("new").write_bytes("\ufeff😀 Ada  Lee left Oslo. \r\n\r\nWe left\u2028".encode())
    output = spans("extract ner new").out
    first, *others = records(output)
    assert first["text"] == "😀 Ada  Lee left Oslo. "
    assert [
        (each["start"], each["end"], each["label"], each["text"]) for each in first["spans"]
    ] == [
        (2, 10, "PER", "Ada  Lee"),
        (16, 20, "LOC", "Oslo"),
    ]
    assert others == [{"text": "", "spans": []}, {"text": "We left\u2028", "spans": []}]
    assert json.loads(spans("eval ner again --json", again=output).out)["f1"] == 1
    assert "use fastcrf tag" in spans("extract ner again").err
    assert not records(spans("extract ner new --bias O=50").out)[0]["spans"]


def test_extract_needs_a_model_of_plain_words(trained):
    assert "needs 2 columns" in trained("extract both new", new="", status=1).err
    (found,) = records(trained("extract words new", new="Bob left Paris.").out)
    assert "Bob" in [each["text"] for each in found["spans"]]


def test_eval_wants_exact_offsets(spans):
    """The labels of the tokens are all right. One span cuts a token, and one is inside another."""
    test = lines(
        {"text": "Ada Lee left Oslo.", "label": [[0, 7, "PER"], [4, 7, "PER"], [13, 16, "LOC"]]}
    )
    result = json.loads(spans("eval ner test --json", test=test).out)
    assert [result[key] for key in ("accuracy", "precision", "recall")] == [1, 1 / 2, 1 / 3]
    shown = spans("train export -o other --dev test").out
    assert "all spans     50.00%  33.33%  40.00%        3" in shown
    other = lines({"text": "Ada", "label": [[0, 3, "person"]]})
    assert (
        "has spans of ['person']"
        in spans("eval ner other.jsonl", **{"other.jsonl": other}, status=1).err
    )


@pytest.mark.parametrize("labels", ["B-PER E-PER O S-LOC O", "PER PER O LOC O"])
def test_spans_score_a_model_of_any_scheme(command, labels):
    rows = "".join(map("{} {}\n".format, ["Ada", "Lee", "left", "Oslo", "."], labels.split()))
    command("train rows -o model", rows=(rows + "\n") * 3)
    result = json.loads(command("eval model test --json", test=EXPORT.splitlines()[0]).out)
    assert (result["accuracy"], result["f1"]) == (1, 1)


def test_tag_adds_entities_to_records_of_text(spans):
    array = json.dumps(
        [{"id": 1, "text": "Ada Lee\nleft", "words": ["a"]}, {"id": 2, "text": ""}], indent=1
    )
    first, second = records(spans("tag ner new", new=array).out)
    assert (first["id"], first["predicted"][0]["text"]) == (1, "Ada Lee")
    assert second == {"id": 2, "text": "", "predicted": []}
    assert records(spans("tag ner new --json").out)[0]["labels"] == ["B-PER", "I-PER", "O"]
    assert "no column to fill" in spans("tag ner new --fill", status=1).err


def test_tag_cuts_text_as_the_models_own_tokenizer_does(spans):
    assert spans("tag ner new --text", new="left Oslo.").out == "left\tO\nOslo\tB-LOC\n.\tO\n\n"
    spans("train export -o letters --tokenizer characters")
    assert spans("tag letters new --text").out.startswith("l\tO\ne\tO\n")
    assert records(spans("extract letters new").out)[0]["spans"][0]["text"] == "Oslo"


CONLLU = "1\tleft" + "\t_" * 7 + "\tner=B-LOC\n2\tYork" + "\t_" * 8 + "\n\n"


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a", "left B-LOC\nYork ?\n", ""),
        ("a", "left\tB-LOC\nYork\t_\n", ""),
        ("a.csv", "word,tag\nleft,B-LOC\nYork,\n", ""),
        ("a", '{"tokens": ["left", "York"], "labels": ["B-LOC", null]}', ""),
        ("a.conllu", CONLLU, "--label MISC.ner"),
        ("a", '{"text": "left York", "spans": [[0, 9, "LOC"]]}', ""),
    ],
)
def test_known_labels_stay_and_lead_their_neighbours(trained, name, text, options):
    result = trained(f"tag words {name} --known --json --confidence {options}", **{name: text})
    (found,) = records(result.out)
    assert (found["labels"], found["confidence"][0], result.err) == (["B-LOC", "I-LOC"], 1, "")
    assert records(trained(f"tag words {name} --json").out)[0]["labels"][0] == "O"


def test_known_labels_fill_the_gaps_of_a_file(trained):
    assert (
        trained("tag words a --known --fill", a="left B-LOC\nYork ?\n").out
        == "left B-LOC\nYork I-LOC\n"
    )


SPELLINGS = {
    "BIO": "B-X I-X I-X O B-X B-X O",
    "IOB1": "I-X I-X I-X O I-X B-X O",
    "BIOES": "B-X I-X E-X O S-X S-X O",
    "BILOU": "X-B X-I X-L O X-U X-U O",
    "none": "X X X O X X O",
}


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("scheme", SPELLINGS)
def test_known_spans_come_out_exactly_in_any_scheme(command, scheme, constrained):
    """Each is cut from a longer one that the model would find, or it stands against all odds."""
    rows = columns([list("abcdefg")] * 3, [SPELLINGS[scheme].split()] * 3)
    command(f"train rows -o model --scheme {scheme if constrained else 'none'}", rows=rows)
    cases = [[(start, end)] for start, end in combinations(range(8), 2)]
    cases += [[(0, 2), (2, 3)], [(3, 4), (4, 7)]] * (scheme != "none")
    spans = [[[2 * start, 2 * end - 1, "X"] for start, end in case] for case in cases]
    texts = lines(*({"text": "a b c d e f g", "spans": each} for each in spans))
    for record in records(command("tag model texts --known", texts=texts).out):
        found = [[each["start"], each["end"], each["label"]] for each in record["predicted"]]
        assert all(span in found for span in record["spans"])
    touching = lines({"text": "a b", "spans": [[0, 1, "X"], [2, 3, "X"]]})
    result = command("tag model two --known", two=touching, status=int(scheme == "none"))
    assert ("cannot part two spans" in result.err) == (scheme == "none")


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Ada Lee left"},
        {"text": "Ada Lee left", "spans": [[8, 12, "LOC"]], "answer": "reject"},
        {"data": {"text": "Ada Lee left"}, "annotations": []},
    ],
)
def test_a_text_with_no_known_span_is_tagged_freely(spans, record):
    result = spans("tag ner new --known", new=lines(record))
    assert [each["text"] for each in records(result.out)[0]["predicted"]] == ["Ada Lee"]
    assert "warning: new:1: no text has a span" in result.err


def test_a_plot_shows_the_known_labels(trained):
    for name, option in [("free", ""), ("known", "--known")]:
        trained(f"tag words a --plot {name}.png {option}", a="left B-LOC\nYork ?\n")
    assert Path("free.png").read_bytes() != Path("known.png").read_bytes()


def test_a_tokenizer_that_does_not_suit_the_tokens_gets_a_note(command):
    shown = command("train train.txt -o model --columns 1 --tokenizer characters").err
    assert "extract will not cut text as they are cut" in shown


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left O\nYork I-LOC\n", "a:2: the model's constraints forbid 'I-LOC'"),
        ("left ?\nYork B-CITY\n", "a:2: the model has no label 'B-CITY'"),
        ('{"text": "York", "spans": [[0, 4, "CITY"]]}', "a:1: the model has no spans of 'CITY'"),
        ("left O\nYork\n", "with ? for one that is not known"),
        ("left\nYork O\n", "with ? for one that is not known"),
    ],
)
def test_known_labels_that_cannot_be_kept(trained, text, message):
    assert message in trained("tag words a --known", a=text, status=1).err


def test_lexicons_and_vectors_go_into_the_model(command):
    files = {"cities": "Paris\nNew York\nsan remo\n", "vectors": "2 2\nada 1 0\nleft 0 1\n"}
    line = "train train.txt -o model --columns 1 --lexicon city=cities --vectors vectors"
    shown = command(line, **files).err
    assert "the lexicon city has 3 phrases, such as Paris\n2 words with vectors of 2" in shown
    assert "would be overwritten" in command(f"{line} -o cities --force", status=1).err
    for name in files:
        Path(name).unlink()
    (found,) = records(command("extract model new", new="Bob left San Remo").out)
    assert (found["spans"][-1]["text"], found["spans"][-1]["label"]) == ("San Remo", "LOC")
    assert "the lexicon city has 3 phrases" in command("inspect model").out


def columns(X, y):
    return "".join("".join(map("{} {}\n".format, *pair)) + "\n" for pair in zip(X, y, strict=True))


def test_a_tuned_bias_makes_up_for_training_labels_that_missed_entities(command):
    words, y = sentences(90)
    missed = [labels if index % 3 == 0 else ["O"] * len(labels) for index, labels in enumerate(y)]
    files = {"few": columns(words, missed), "dev": columns(*sentences(60, seed=1))}
    command("train few -o plain --c2 10", **files)
    shown = command("train few -o tuned --c2 10 --dev dev --tune-bias").err
    bias = shown.partition("comes with ")[2].partition(",")[0]
    assert bias.startswith("--bias O=-")
    plain, tuned, later = (
        json.loads(command(f"eval {model} dev --json").out)
        for model in ["plain", "tuned", f"plain {bias}"]
    )
    assert tuned == later
    assert tuned["f1"] > plain["f1"] + 0.2
    assert bias in command("train few -o both --c2 10 --dev dev --tune-bias --bias O=-1").err
    command(f"train few -o given --c2 10 {bias}")
    assert json.loads(command("eval given dev --json").out) == tuned
    assert f"bias         {bias.split()[1]}" in command("inspect given").out


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--tune-bias", 1, "needs --dev"),
        ("--tune-bias --dev train.txt --label 2", 1, "there is none; use --bias"),
        ("--bias PER=1", 1, "one of the labels"),
        ("--bias O", 2, "as in O=-1"),
        ("--class-weight balanced", 1, "--bias O=-1"),
        ("--lexicon train.txt", 2, "NAME=FILE"),
        ("--lexicon a=x --lexicon a=y", 1, "a name of its own"),
        ("--vectors a --vectors b", 1, "give --vectors once"),
        ("--vectors missing", 1, "missing: No such file"),
    ],
)
def test_mistakes_are_found_before_training(command, options, status, message):
    assert message in command(f"train train.txt -o model {options}", status=status).err
    assert not Path("model").exists()


def test_eval_lists_the_surest_mistakes_first(trained):
    test = "Bob B-PER\nleft O\nNew O\nYork O\n\nAda B-PER\nsaw B-LOC\n"
    errors = json.loads(trained("eval words test --errors 5 --json", test=test).out)["errors"]
    model = fastcrf.load("words")
    (first,), (second,) = (
        model.predict_marginals([words])
        for words in (["Bob", "left", "New", "York"], ["Ada", "saw"])
    )
    chances = [max(first[2]["B-LOC"], first[3]["I-LOC"]), max(second[1].values())]
    assert [each.pop("probability") for each in errors] == pytest.approx(chances)
    assert chances[0] > chances[1]
    assert errors[0] == {
        "line": 3, "true": ["O", "O"], "predicted": ["B-LOC", "I-LOC"],
        "before": ["Bob", "left"], "tokens": ["New", "York"], "after": [],
    }  # fmt: skip
    assert trained("eval words test --errors 1").out.endswith(
        f"test:3: predicted B-LOC I-LOC ({chances[0]:.2%}), but the file has O O\n"
        "  Bob left [New York]\n"
    )
    assert trained("eval words train.txt --errors 1").out.endswith("has a wrong label\n")


def test_eval_draws_the_confusion_matrix(trained):
    trained("eval words train.txt --plot confusion.svg")
    assert "Confusion" in Path("confusion.svg").read_text()
