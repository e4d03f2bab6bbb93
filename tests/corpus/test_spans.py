"""The exports of annotation tools, each in the shape that the tool's docs or source give."""

import json
import zipfile

import pytest

import fastcrf
from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.parts import parts_of
from fastcrf.corpus.request import Request

TEXT, NONE = "Ada Lee\r\nleft Oslo.", "No names"
SPANS = [(0, 7, "PER"), (14, 18, "LOC")]
X = [["No", "names"], ["Ada", "Lee", "left", "Oslo", "."]]
Y = [["O", "O"], ["B-PER", "I-PER", "O", "B-LOC", "O"]]


def dicts(start="start", end="end"):
    return [{start: a, end: b, "label": label} for a, b, label in SPANS]


def values(spans=SPANS, text=TEXT):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def annotation(spans, **more):
    results = [{"from_name": "ner", "type": "labels", "value": each} for each in values(spans)]
    others = [{"from_name": "mood", "value": {"choices": ["calm"]}}, {"type": "relation"}]
    others += [{"value": {"start": 0, "end": 7, "text": ["a note on that span"]}}]
    return {"result": results + others, "was_cancelled": False, **more}


def task(text, *annotations, key="text"):
    predictions = [annotation([(0, 2, "GUESS")])]
    return {"annotations": list(annotations), "predictions": predictions, "data": {key: text}}


PRODIGY_TOKENS = [{"text": "No", "start": 0, "end": 2, "id": 0, "ws": True}]
WRONG = [(0, 3, "WRONG")]
EXPORTS = {
    "doccano": [
        {"id": 1, "text": NONE, "label": [], "Comments": ["fine"]},
        {"id": 2, "text": TEXT, "label": SPANS, "Comments": []},
    ],
    "doccano, intents": [
        {"text": NONE, "entities": [], "cats": ["a"]},
        {"text": TEXT, "entities": SPANS, "cats": []},
    ],
    "doccano, relations": [
        {"text": NONE, "entities": [], "relations": []},
        {"text": TEXT, "entities": dicts("start_offset", "end_offset"), "relations": [{"id": 0}]},
    ],
    "doccano, old": [{"id": 1, "data": NONE, "label": []}, {"id": 2, "data": TEXT, "label": SPANS}],
    "Prodigy": [
        {"text": NONE, "tokens": PRODIGY_TOKENS, "answer": "accept"},
        {"text": "Bad", "spans": [{"start": 0, "end": 9, "label": "X"}], "answer": "reject"},
        {"text": "Unsure", "spans": [], "answer": "ignore"},
        {"text": TEXT, "spans": dicts(), "answer": "accept", "_view_id": "ner_manual"},
    ],
    "Label Studio": [
        task(NONE, annotation([])),
        task("Not seen yet"),
        task("Skipped", annotation([], was_cancelled=True)),
        task(
            TEXT, annotation(SPANS, created_at="2021-02"), annotation(WRONG, created_at="2021-01")
        ),
    ],
    "Label Studio, ground truth": [
        task(NONE, annotation([]), key="review"),
        task(
            TEXT,
            annotation(SPANS, ground_truth=True),
            annotation(WRONG, created_at="9"),
            key="review",
        ),
    ],
    "Label Studio, JSON-MIN": [
        {"text": NONE, "id": 1, "annotator": 1, "annotation_id": 7},
        {"text": "Not seen yet", "id": 2, "annotator": "", "annotation_id": None},
        {"text": TEXT, "id": 3, "ner": values(), "mood": "calm", "annotation_id": 8},
    ],
    "with tokens as strings": [
        {"text": NONE, "tokens": NONE.split(), "spans": []},
        {"text": TEXT, "tokens": TEXT.split(), "spans": dicts()},
    ],
}


@pytest.fixture
def read(tmp_path):
    def run(records, *, as_array=False, **options):
        text = json.dumps(records, indent=2) if as_array else "\n".join(map(json.dumps, records))
        (tmp_path / "export").write_text(text)
        return fastcrf.read_corpus(tmp_path / "export", **options)

    return run


@pytest.mark.parametrize("as_array", [False, True], ids=["lines", "array"])
@pytest.mark.parametrize("records", EXPORTS.values(), ids=EXPORTS)
def test_each_export_is_read_with_no_option(read, records, as_array):
    assert read(records, as_array=as_array) == (X, Y)
    assert read(records, as_array=as_array, format="spans") == (X, Y)


def test_a_first_record_may_be_longer_than_the_head(read):
    text = "Ada" + " x" * 20_000
    X, y = read([{"tokens": PRODIGY_TOKENS, "text": text, "label": WRONG}], as_array=True)
    assert (len(X[0]), y[0][:2]) == (20_001, ["B-WRONG", "O"])
    record = {"text": text, "cut": ["Ada"], "gold": ["X"]}
    assert read([record], as_array=True, columns="cut", label="gold") == ([["Ada"]], [["X"]])


def test_an_empty_first_record_shows_no_format(read):
    records = [{"text": t, "tokens": t.split(), "labels": t.upper().split()} for t in ["", "a."]]
    assert read(records) == read(records[:1] * 30 + records) == ([["a."]], [["A."]])


def test_a_format_that_is_named_stands(read):
    with pytest.raises(ValueError, match="pass --format spans"):
        read(EXPORTS["doccano"], format="jsonl")


def test_numbers_may_be_written_as_floats_and_labels_as_numbers(read):
    record = {"text": TEXT, "label": [[0.0, 7.0, 1], [14, 18, "0"]]}
    assert read([record], label_names=["LOC", "PER"])[1] == Y[1:]


def test_an_array_on_one_line_names_the_record(tmp_path):
    def read_with(span):
        records = [{"text": "Ada", "label": each} for each in [WRONG, [span]]]
        (tmp_path / "export").write_text(json.dumps(records))
        fastcrf.read_corpus(tmp_path / "export")

    with pytest.raises(ValueError, match="export:1: record 2: the span"):
        read_with([0, 4, "X"])
    with pytest.warns(UserWarning, match="the first is record 2: 'Ad'"):
        read_with([0, 2, "X"])


def test_a_key_that_no_record_has_is_named(read):
    with pytest.raises(ValueError, match="no text has a span under 'lable'"):
        read(EXPORTS["doccano"], label="lable")


def test_an_archive_has_to_be_unzipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("all.jsonl", json.dumps(EXPORTS["doccano"][1]))
    with pytest.raises(ValueError, match="unzip it"):
        fastcrf.read_corpus(tmp_path / "export.zip")


def test_tokens_with_their_labels_stay_tokens_beside_a_text(read):
    record = {"text": "a b", "spans": [[0, 1, "X"]], "tokens": ["a b"], "tags": ["T"]}
    assert read([record]) == ([["a b"]], [["T"]])


def test_options_choose_the_text_the_spans_and_the_tokenizer(read):
    record = {"title": "T", "body": "Ada.", "mine": [[0, 2, "X"]], "yours": [[0, 4, "Y"]]}
    options = {"columns": "body", "label": "mine", "tokenizer": "characters"}
    assert read([record], **options) == ([list("Ada.")], [["B-X", "I-X", "O", "O"]])
    assert read([task(TEXT, annotation(SPANS))], label="ner")[1] == Y[1:]


def test_spaces_that_a_selection_took_in_are_no_fault(read):
    assert read([{"text": "a Oslo \n", "label": [[1, 8, "LOC"]]}])[1] == [["O", "B-LOC"]]


def test_spans_that_do_not_fit_are_counted_with_the_place_of_the_first(read):
    spans = [
        SPANS,
        [(0, 7, "PER"), (4, 7, "NAME")],
        [(1, 7, "PER"), (14, 17, "LOC")],
        [(5, 7, "PER")],
    ]
    with pytest.warns(UserWarning, match="export") as caught:
        _, y = read([{"text": TEXT, "label": each} for each in spans])
    assert [str(each.message).partition("export:")[2] for each in caught] == [
        "2: 1 span left out for overlapping a longer or an earlier one; the first is 'Lee' at 4 to "
        "7, as 'NAME'",
        "3: 3 spans widened for starting or ending inside a token; the first is 'da Lee' at 1 to "
        "7, as 'PER'",
    ]
    assert y[2] == Y[1]


def test_a_spans_own_text_is_checked(read):
    quoted = {"start": 4, "end": 13, "text": "Lee\\nleft", "labels": ["X"]}
    assert read([{"text": TEXT, "label": [quoted]}])[1] == [["O", "B-X", "I-X", "O", "O"]]
    with pytest.warns(UserWarning, match="1 span with a text that differs"):
        read([{"text": TEXT, "label": [quoted | {"text": "Oslo"}]}])


def test_an_emoji_counts_as_one_character_or_as_two(read):
    text, expected = "😀😀 in Oslo now", [["O", "O", "O", "B-LOC", "O"]]
    assert read([{"text": text, "label": [[6, 10, "LOC"]]}])[1] == expected
    for start in (6, 8):
        record = {"text": text, "label": [[start, start + 4, "LOC"]], "Comments": []}
        assert read([record])[1] == expected
    with pytest.warns(UserWarning, match="as JavaScript counts.*'Oslo' at 6 to 10"):
        assert read([{"text": text, "label": [[8, 12, "LOC"]]}])[1] == expected
    # Where both fit, the tool decides.
    record = {"text": "😀在北京了", "label": [[3, 5, "LOC"]]}
    assert read([record])[1] == [["O", "O", "O", "B-LOC", "I-LOC"]]
    assert read([record | {"Comments": []}])[1] == [["O", "O", "B-LOC", "I-LOC", "O"]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": "Ada", "label": [[0, 4, "X"]]}, r"\(0, 4, 'X'\) lies outside its text"),
        ({"text": "😀", "label": [[0, 3, "X"]]}, "lies outside its text"),
        ({"text": "Ada", "label": [[-1, 3, "X"]]}, "lies outside its text"),
        ({"text": "Ada", "label": [[2, 1, "X"]]}, "ends before it starts"),
        ({"text": "Ada", "label": [["0", "3", "X"]]}, "whole numbers"),
        ({"text": "Ada", "label": [[0, 2.5, "X"]]}, "whole numbers"),
        ({"text": "Ada", "label": [[0, 3]]}, "a start, an end and a label"),
        ({"text": "Ada", "spans": [{"start": 0, "end": 3}]}, "a start, an end and a label"),
        ({"text": "Ada", "spans": [0, 3, "X"]}, "a start, an end and a label"),
        ({"text": "Ada", "label": [0, 3, "X"]}, "a start, an end and a label"),
        ({"text": "Ada", "label": "[[0, 3, 'X']]"}, "expected a list"),
        ({"text": "Ada", "label": WRONG, "spans": WRONG}, "choose one with --label"),
        ({"text": None, "label": []}, "expected a text under 'text', got None"),
        ({"a": "x", "b": "y", "label": []}, "name the key of the text"),
        (["Ada"], "expected {"),
    ],
)
def test_a_bad_record_has_its_line(read, record, message):
    with pytest.raises(ValueError, match=f"export:2: .*{message}"):
        read([{"text": TEXT, "label": SPANS}, record])


@pytest.mark.parametrize(
    ("record", "message"),
    [({"answer": "reject"}, "every text was rejected"), ({"label": []}, "no text has a span")],
)
def test_a_file_with_nothing_to_learn(read, record, message):
    with pytest.raises(ValueError, match=message):
        read([{"text": "Ada", **record}])


def test_parts_of_a_file_add_up_to_the_whole(tmp_path):
    records = [*EXPORTS["Prodigy"], {"text": TEXT, "spans": [[1, 3, "PER"]]}] * 20
    (path := tmp_path / "export").write_text("\n".join(map(json.dumps, records)))
    parts = parts_of(str(path), Request(), 2000)
    files = [CorpusFile(str(path), Request(), part, warns=False) for part in [None, *parts]]
    whole, *pieces = [[(s.tokens, s.labels, s.lines) for s in file if s.tokens] for file in files]
    assert len(pieces) > 2
    assert [sentence for piece in pieces for sentence in piece] == whole
    joined = files[1].findings
    for file in files[2:]:
        joined = joined.joined(file.findings)
    assert (joined.rejected, joined.closing_warnings()) == (
        40,
        files[0].findings.closing_warnings(),
    )
