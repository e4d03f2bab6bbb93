"""The finer points of each layout. tests/cli/test_shapes.py has the usual files."""

import csv
import io
import json
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf.corpus import columns, conllu, lines
from tests.shapes import SHAPES, X, Y

FRAME = pd.DataFrame(
    [(n, *pair) for n, pairs in enumerate(map(zip, X, Y)) for pair in pairs],
    columns=["sentence", "word", "tag"],
)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_data_frame_reads_back_by_its_names(tmp_path, separator, encoding):
    path = tmp_path / "frame"
    FRAME[["tag", "word", "sentence"]].to_csv(path, sep=separator, encoding=encoding)
    names = {"columns": "Word", "label": "tag", "sequence": "sentence"}
    assert fastcrf.read_corpus(path, format="csv", **names) == (X, Y)


@pytest.mark.parametrize("kind", [list, lambda items: pd.Series(items * 9).to_numpy()])
def test_lists_in_a_data_frames_cells_read_back(tmp_path, kind):
    words = ["it's", '"', "a\\b", "New York", ","]
    frame = pd.DataFrame({"tokens": [kind(words)], "tags": [kind([0, 1, 0, 1, -100])]})
    frame.to_csv(path := tmp_path / "frame.csv", index=False)
    (tokens,), (labels,) = fastcrf.read_corpus(path, format="parallel", label_names="O,B-X")
    assert (tokens, labels[:5]) == (list(kind(words)), ["O", "B-X", "O", "B-X", None])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\n\n"),  # as CSV that is written in text mode on Windows
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace("\n2,", "\nsentence,word,tag\n2,", 1),  # two files, joined
        lambda text: text.replace("\n0,Varga", "\n,,\n\uff10,Varga"),
    ],
)
def test_only_a_new_name_ends_a_named_sequence(read, change):
    assert read(change(FRAME.to_csv(index=False)), "a.csv", sequence=1) == (X, Y)


def test_csv_has_a_header_unless_its_first_row_reads_as_one_of_the_others(read):
    assert read("w,t\na,N\nb,V\n", "a.csv")[0] == [["a", "b"]]
    assert read("a,N\nb,V\nc,N\n", "a.csv")[0] == [["a", "b", "c"]]
    assert read("a,N\nb,V\n", "a.csv", header=False)[0] == [["a", "b"]]
    assert read('w, t\n",", N\nb, V\n', "a.csv")[0] == [[",", "b"]]
    assert read("w,t\n ,N\nb,V\n", "a.csv")[0] == [[" ", "b"]]


def test_a_column_file_may_be_called_csv(read):
    assert read('"\tO\n,\tO\n', "a.csv")[0] == read('" O\n, O\n', "a.csv")[0] == [['"', ","]]


def test_a_space_is_a_token_where_rows_are_not_indented(read):
    assert read("大 B\n  O\n河 I\n") == ([["大", " ", "河"]], [["B", "O", "I"]])
    with pytest.raises(ValueError, match="expected 2 columns"):
        read("  a B\n  O\n")


def test_comments_with_a_key_may_come_inside_a_sequence_of_tabs(read):
    assert read("a\tO\n# page = 2\nb\tO\n")[0] == [["a", "b"]]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("a O\nb O\n", "columns"),
        ("w,t\na,O\nb,O\n", "csv"),
        ("a/O b/O\n", "tagged"),
        ("a b\tO O\n", "parallel"),
        ('[["a", "b"], ["O", "O"]]\n', "jsonl"),
        ("O\ta\nO\tb\n", "crfsuite"),
    ],
)
def test_any_line_may_be_a_comment(read, text, format):
    commented = "".join(f'%% a, "remark\n{line}\n' for line in text.splitlines())
    assert read(commented, format=format, comment="%%") == read(text, format=format)


def test_a_word_may_have_the_mark_that_comes_before_its_tag(read):
    assert read("a/X 1/2/CD //SYM /// b/X c/X\n", format="tagged") == (
        [["a", "1/2", "/", "/", "b", "c"]],
        [["X", "CD", "SYM", "/", "X", "X"]],
    )
    assert read("a|N|O 1|2|N|O b|V|O\n", format="tagged", separator="|", label=2) == (
        [["a", "1|2", "b"]],
        [["N", "N", "V"]],
    )


def test_a_second_file_has_the_labels_of_sentences_or_of_tokens(read, tmp_path):
    labels = tmp_path / "labels"
    for words, tags in [("a b\nc\n", "X Y\r\nZ\r\n\r\n"), ("a\nb\n\nc\n", "X\nY\n\nZ")]:
        labels.write_bytes(tags.encode())
        assert read(words, labels_from=labels) == ([["a", "b"], ["c"]], [["X", "Y"], ["Z"]])
    labels.write_text("X Y\n")
    with pytest.raises(ValueError, match=r"corpus:2: this line has nothing beside it in .*labels"):
        read("a b\nc\n", labels_from=labels)


def test_an_array_may_be_longer_than_a_line_may(read):
    count = lines.MAX_LINE // 10
    text = json.dumps([{"tokens": ["abcdefgh"] * count, "tags": ["O"] * count}] * 2)
    assert list(map(len, read(text)[0])) == [count] * 2


def test_conllu_may_have_more_columns_in_some_sentences(read):
    row = "1\ta\t_\tX\t_\t_\t_\t_\t_\t_\t"
    assert read(f"{row}go\n\n{row}be\tV\tA0\n", "a.conllu", label=11)[1] == [["go"], ["be"]]


def test_a_word_without_the_key_is_outside_every_entity(read):
    text = "".join(
        f"{n}\ta{'%_' * 7}\t{misc}\n" for n, misc in enumerate(["NE=B-X", "_", "a=b"], 1)
    )
    assert read(text.replace("%", "\t"), label="misc.NE")[1] == [["B-X", "O", "O"]]


def test_crfsuites_last_attribute_keeps_its_space_unless_every_line_has_one(read):
    assert read("A\tw=x\nS\tw= \n \nS\tw=a \t\n", "a.crfsuite")[0] == [
        [["w=x"], ["w= "]],
        [["w=a "]],
    ]
    assert read("A\tw=x \nS\tw=y \n", "a.crfsuite")[0] == [[["w=x"], ["w=y"]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "one character"),
        ({"comment": ""}, "the text that comments start with"),
        ({"header": 0}, "header must be a bool"),
        ({"label_names": {0: "O"}}, "must be a list"),
        ({"label_names": "O,,B"}, "an empty name"),
    ],
)
def test_a_bad_option_is_named(read, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read("a O\n", **options)


cells = st.text('ab ,;"\n\t#é', min_size=1, max_size=4).filter(lambda c: c == c.strip())


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.lists(st.tuples(cells, cells), min_size=1), min_size=1), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_or_refused(read, sentences, separator):
    rows = [(n, *pair) for n, pairs in enumerate(sentences) for pair in pairs]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("s", "w", "t"), *rows])
    if any("\n" in word or " \n" in label or "\t\n" in label for _, word, label in rows):
        return  # a line's end is trimmed, and a token with a line end may be taken for rows
    X, y = read(text.getvalue(), format="csv", sequence="s")
    assert [list(zip(*pair, strict=True)) for pair in zip(X, y, strict=True)] == sentences


def outcome(read, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        try:
            return read(*arguments, **options)
        except ValueError as error:
            return str(error)


@given(
    st.lists(st.sampled_from([*"ab é语😀#\t\t\n\n", "-DOCSTART-", "a\tb\n", "c d\n"])).map("".join),
    st.sampled_from([{}, {"header": True}, {"comment": "b"}, {"label": 1}]),
)
def test_rows_split_in_one_go_as_they_do_one_by_one(read, text, options):
    quickly = outcome(read, text, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "columns_of", lambda *_: None)
        assert outcome(read, text, **options) == quickly


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[-1]], ids=["columns", "conllu"])
def test_tidy_rows_are_split_in_one_go(read, monkeypatch, shape):
    monkeypatch.delattr(columns, "_records")
    monkeypatch.delattr(conllu, "_checked_row")
    assert read(shape.write(X, Y), shape.name)[0] == X


@pytest.mark.parametrize(
    "first", ["in Oslo,O B-LOC", """"['in', 'Oslo']";"['O', 'B-LOC']\""""], ids=["spaces", "lists"]
)
def test_a_first_row_of_tags_side_by_side_is_no_header(read, first):
    text = first + "\n" + first.replace("Oslo", "Ada").replace("LOC", "PER")
    assert read(text, "a.csv", format="parallel")[0] == [["in", "Oslo"], ["in", "Ada"]]


def test_commas_in_quotes_do_not_count_towards_the_separator(read):
    assert read('"word, as written";tag\nAda;B-PER\n', "a.csv") == ([["Ada"]], [["B-PER"]])


def test_a_label_joined_from_an_unknown_one_is_unknown(read):
    record = '{"tokens": ["a", "b"], "p": ["N", "V"], "q": ["O", null]}'
    assert read(record, label=["p", "q"])[1] == [["N|O", None]]


@pytest.mark.parametrize("index_label", [None, "row"])
def test_the_index_that_pandas_writes_is_no_input_unless_it_has_a_name(read, index_label):
    with warnings.catch_warnings(action="ignore" if index_label else "error"):
        found, labels = read(FRAME.to_csv(index_label=index_label), "a.csv", sequence="sentence")
    assert (found[0][0], labels) == (("0", X[0][0]) if index_label else X[0][0], Y)
