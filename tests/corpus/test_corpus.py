import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf.corpus import lines
from fastcrf.corpus.formats import FORMATS
from tests.corpora import read_columns


def conllu(*rows):
    return "".join(f"{id}\t{form}\t_\t{upos}\tX\tF\t_\t_\t_\t_\n" for id, form, upos in rows)


EXPECTED = [["Zoë", "\u00a0"], ["#", "_", "\u3000"]], [["B", "O"], ["O", "I", "O"]]
TABS = "Zoë\tB\n\u00a0\tO\n\n#\tO\n_\tI\n\u3000\tO\n\n"
FILES = {
    "tabs": TABS,
    "spaces": TABS.replace("\t", " "),
    "aligned": TABS.replace("\t", "    "),
    "padded": TABS.replace("\t", " \t "),
    "documents": "-DOCSTART- -X- O\n\n" + TABS.replace("\n\n", "\n-DOCSTART-\tO\n", 1),
    "comments": "# a title\n\n# text = a\tb\n" + TABS.replace("\n\n", "\n\n# any remark\n", 1),
    "metadata": "# newdoc\n# sent_id = 1\n" + TABS.replace("\t", " "),
    "conllu": "# text = x\n"
    + conllu(("1-2", "x", "_"), (1, "Zoë", "B"), (2, "\u00a0", "O"))
    + "\n"
    + conllu((1, "#", "O"), (1.1, "x", "_"), (2, "_", "I"), (3, "\u3000", "O")),
    "objects": "".join(
        json.dumps({"id": 1, "tokens": x, "labels": y}) + "\n"
        for x, y in zip(*EXPECTED, strict=True)
    ),
    "array": json.dumps(
        [{"words": x, "tags": y} for x, y in zip(*EXPECTED, strict=True)], indent=1
    ),
    "array of pairs": json.dumps(list(zip(*EXPECTED, strict=True))) + "\n",
    "plus": "# global.columns = ID FORM NER\n1\tZoë\tB\n2\t\u00a0\tO\n\n"
    "1-2\tx\t_\n1\t#\tO\n2\t_\tI\n3\t\u3000\tO\n",
    "pairs": "".join(json.dumps(pair) + "\n" for pair in zip(*EXPECTED, strict=True)),
}
SAVINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "more blank lines": lambda text: "\n\n" + text.replace("\n\n", "\n\n \n\n"),
}


@pytest.mark.parametrize("file", FILES)
def test_a_corpus_reads_the_same_however_it_was_saved(read, file, monkeypatch):
    for chunk in [lines._CHUNK, 1]:  # a line end or a character may straddle two chunks
        monkeypatch.setattr(lines, "_CHUNK", chunk)
        for name, save in SAVINGS.items():
            assert read(save(FILES[file])) == EXPECTED, name
        assert read(gzip.compress(FILES[file].encode()), "corpus.gz") == EXPECTED
        assert read(FILES[file].encode("utf-16"), encoding="utf-16") == EXPECTED


def test_joined_files_lose_their_byte_order_marks(read):
    assert read("\ufeffa O\n\n\ufeffb O\n\ufeff O")[0] == [["a"], ["b", "\ufeff"]]


def test_unusual_tokens(read):
    assert read("# # B\n#tag N O\n\n# # O\n")[0] == [[("#", "#"), ("#tag", "N")], [("#", "#")]]
    tokens = ["New York", " ", '"', "a\x85b\u2028", "1,000"]
    assert read("".join(f"{token}\tO\n" for token in tokens))[0] == [tokens]
    assert read(b"caf\xe9 O", encoding="latin-1")[0] == [["café"]]


def test_options_choose_columns(read):
    text = "1\ta\tB\tx\n2\tb\tI\ty\n"
    assert read(text, columns=2, label=3) == ([["a", "b"]], [["B", "I"]])
    assert read(text, columns=[2, -1], label=3)[0] == [[("a", "x"), ("b", "y")]]
    assert read("B a x\n", label=1) == ([[("a", "x")]], [["B"]])
    assert read(conllu((1, "a", "N")), columns=["form", 5], label=["UPOS", "FEATS"]) == (
        [[("a", "X")]],
        [["N|F"]],
    )
    record = '{"w": ["a", "b"], "p": ["N", "V"], "ner_tags": [1, null]}'
    assert read(record, columns=["w", "p"]) == ([[("a", "N"), ("b", "V")]], [[1, None]])


def test_segmenting_labels_the_characters_of_words(read):
    expected = [list("我喜欢计算机")], [list("SBEBME")]
    assert read("我 喜欢  计算机\n", format="text", segment=True) == expected
    assert read("我\n喜欢\n计算机\n", segment=True) == expected
    assert (
        read(conllu((1, "我", "N"), (2, "喜欢", "V"), (3, "计算机", "N")), segment=True) == expected
    )


def test_crfsuite_fields(read):
    text = "@weight:2.5\nB\tw=a b\t\tc\nI\\:x:3\ta\\:b:0.5\tc\\\\:\tc\\d\ta\\:b\n\nO\n"
    assert read(text, "a.crfsuite.txt", return_weights=True) == (
        [[["w=a b", "c"], {"a:b": 1.5, "c\\": 1, "c\\d": 1}], [[]]],
        [["B", "I:x"], ["O"]],
        [2.5, 1],
    )


CRFSUITE, CSV, JSONL = ({"format": name} for name in ["crfsuite", "csv", "jsonl"])
MISTAKES = [
    ("", {}, 1, "the file is empty"),
    ("# only = comments\n\n-DOCSTART- O\n", {}, 1, "the file is empty"),
    (b"a O\n\ncaf\xe9 O\n", {}, 3, "not utf-8 text; .* --encoding"),
    ("a O\n".encode("utf-16"), {}, 1, "--encoding"),
    ("a O\n".encode("utf-16-le"), {}, 1, "--encoding"),
    (b"a O\n", {"encoding": "utf-16"}, 1, "not utf-16 text"),
    ("a N O\nb O\nc N N O\n", {}, 2, "expected 3 columns as on line 1, got 2 in 'b O'"),
    ("a O\n\nNew York O\n", {}, 3, "part the columns with tabs"),
    ("a\tO\nb O\n", {}, 2, "parted by one tab"),
    ("My corpus\na\tN\tO\n", {}, 2, "if line 1 is a title, remove it"),
    ("a O\n\n# some remark\nb O\n", {}, 3, "pass --comment '# '"),
    ("a O\n" * 10_000 + "\n# some remark\n", {}, 10_002, "name its start with --comment"),
    ("a\tO\n# O\n", {}, 2, "expected 2 columns"),
    ("a\t\tx\n", {"label": 2}, 1, "column 2 is empty"),
    ("a\nb\n", {}, 1, "expected a token and a label"),
    ("a,O\nb,O\n", {}, 1, r"pass --format csv \(in Python, format='csv'\)"),
    ("New York;B\nb;O\n", {}, 2, "pass --format csv"),
    ("a b c\nd e\n", {}, 2, "--labels-from, or learn its spaces with --segment"),
    ("a O\n", {"separator": "/", "format": "columns"}, 1, "--separator has no meaning"),
    ("a O\n", {"sequence": 1}, 1, "got one column"),
    ("1 a O\n", {"sequence": 1, "columns": 1}, 1, "--sequence cannot be the token"),
    ("\ta\tO\n", {"sequence": 1}, 1, "nothing in the --sequence column"),
    ("w\tw\tt\na\tb\tO\n", {"columns": "w"}, 1, "several columns are called 'w'"),
    ("w\tt\na\tO\n", {"header": True, "label": "x"}, 1, "called 'w', 't', got 'x'"),
    ("w,t\n", CSV, 1, "only comments or a header"),
    ("Export\nw,t\na,O\n", {**CSV, "separator": ","}, 1, "if this line is a title"),
    ("w,t\na,O\n1,000,O\n", CSV, 3, "put a cell that has ',' in quotes"),
    ("w,t\na,O\nb\n", CSV, 3, "column 2 is empty"),
    ('w,t\na,O\n",O\nb,O\n', CSV, 3, "this is not CSV"),
    ('w,t\na,O\n",O\nb,O\n",O\n', CSV, 3, "a quote opens here and takes in the next rows"),
    ("a/X b/Y\nc/X d\n", {"format": "tagged"}, 2, "expected word/TAG, got 'd'"),
    ("a b\tO O\nc d\tO\n", {"format": "parallel"}, 2, "each of 2 words in column 2, got 1"),
    ("a 0\nb 2\n", {"label_names": ["O", "B-X"]}, 2, "the label 2 has no name"),
    (conllu((1, "a", "N")), {"label": "MISC.name"}, 1, "check the key's spelling"),
    (conllu((1, "a", "N")), {"label": 11}, 1, "or 1 to 10, got '11'"),
    ('[\n{"tokens": ["a"], "tags": ["O"]}\n{}]', {}, 3, "Expecting , or ]"),
    ('[\n{"tokens": ["a"], "tags": ["O"]},\n\n{"tokens": 1}]', {}, 4, "must be a list"),
    ('[{"tokens": ["a"], "tags": ["O"]}]\n[]', {}, 2, "Extra data"),
    ('[{"tokens": ["a"], "tags": ["O"]},\n', {}, 2, "one whole JSON array"),
    ('{"text": "a", "label": "X"}', {}, 1, "or else a text and its spans"),
    ("a O\n", {"label": 3}, 1, "numbered from 1 to 2, got '3'"),
    ("a O\n", {"label": 0}, 1, "numbered from 1 to 2, got '0'"),
    ("a O\n", {"columns": [1, 2]}, 1, "both input and label"),
    (conllu((1, "a", "N")) + "2\tb\n", {}, 2, "CoNLL-U has 10 columns"),
    (conllu((1, "a", "N"), (1, "b", "N")), {}, 2, "expected word 2, .* a blank line between"),
    ('{"tokens": ["a"], "labels": ["O"]}\n{"tokens"', {}, 2, "a whole JSON object"),
    ('{"tokens": ["a"], "labels": []}', {}, 1, "each of the 1 tokens, got 0"),
    ('{"tokens": "a b", "labels": []}', {}, 1, "must be a list"),
    ('{"tokens": [1], "labels": ["O"]}', {}, 1, "must hold strings, got 1"),
    ('{"tokens": ["a"], "pos": ["O"]}', {}, 1, "no 'labels' among .*'pos'.* --label"),
    ("[" * 100_000, JSONL, 1, "too deep"),
    ("B\turl=http://a\n", CRFSUITE, 1, r"write a colon in a name as \\:"),
    ("B w=a\n", CRFSUITE, 1, "expected tabs"),
    ("@wait:2\nB\ta\n", CRFSUITE, 1, "@weight:N"),
    ("@weight:-1\nB\ta\n", CRFSUITE, 1, "from 0 to 1e12"),
    ("B\ta\n\n@weight:2\nB\ta\n", CRFSUITE, 3, "return_weights=True"),
    ("a O\n" + "b" * (lines.MAX_LINE - 1) + " O\n", {}, 2, "a line may have 1,000,000 characters"),
    ("\n" + "a O\n" * (lines.MAX_BLOCK + 1), {}, 2, "put blank lines between sequences"),
]


@pytest.mark.parametrize(
    ("content", "options", "line", "remedy"), MISTAKES, ids=[m[3] for m in MISTAKES]
)
def test_a_mistake_gets_its_file_line_and_remedy(read, content, options, line, remedy):
    with pytest.raises(ValueError, match=f"corpus:{line}: .*{remedy}"):
        read(content, **options)


def test_naming_the_format_overrides_a_suspicion(read):
    assert read("word tag\n", format="columns") == ([["word"]], [["tag"]])


@pytest.mark.parametrize(
    "content", [gzip.compress(TABS.encode())[:-12], TABS.encode()], ids=["cut", "plain"]
)
def test_a_broken_archive_is_refused(read, content):
    with pytest.raises(ValueError, match=r"corpus\.gz:\d+: cannot read on"):
        read(content, "corpus.gz")


@pytest.mark.parametrize("encoding", ["utf-9", "hex"])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(ValueError, match="no text encoding called"):
        read(TABS, encoding=encoding)


PARTS = [*'/[]\n\n\t\t  #:\\1aO",\ufeff\r\0', "-DOCSTART-", "@weight:", *FILES.values()]
texts = st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map("".join)


@pytest.mark.parametrize("format", [None, *FORMATS])
@pytest.mark.filterwarnings("ignore::UserWarning")
@given(content=texts | st.binary())
def test_any_content_gives_sequences_or_a_place(read, format, content):
    try:
        outcome = read(content, format=format, segment=format == "text", return_weights=True)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.search(r"corpus:\d+: ", outcome)
    else:
        assert outcome[0]
        assert list(map(len, outcome[0])) == list(map(len, outcome[1]))


cells = st.text(st.characters(codec="utf-8", exclude_characters=" \t\r\n\0\ufeff"), min_size=1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.lists(st.lists(st.tuples(cells | st.just("#"), cells), min_size=1), min_size=1),
    st.sampled_from(["\t", " ", "  "]),
)
def test_no_row_is_lost_or_changed(read, sentences, separator):
    text = "\n\n".join("\n".join(map(separator.join, rows)) for rows in sentences)
    X, y = read(text, format="columns")
    assert [list(zip(*pair, strict=True)) for pair in zip(X, y, strict=True)] == sentences


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("conll2000/train.txt", {}, (8_936, 211_727, 22)),
        ("wnut17/wnut17train.conll", {}, (3_394, 62_730, 13)),
        ("ud_english_ewt/en_ewt-ud-train.conllu.gz", {"label": "XPOS"}, (12_544, 204_577, 49)),
        ("citations/test.txt", {}, None),
        ("wapiti_models/grobid-date-input.txt", {}, None),
        ("ud_chinese_gsdsimp/zh_gsdsimp-ud-dev.conllu", {"segment": True}, None),
        ("uner_english_ewt/en_ewt-ud-dev.iob2", {"columns": 2, "label": 3}, (2_001, 25_149, 7)),
    ],
)
def test_public_corpora_read_whole_and_with_no_warning(corpora, name, options, sizes):
    X, y = fastcrf.read_corpus(corpora / name, **options)
    if sizes is None:
        assert len(X) == len(read_columns(corpora / name))
    else:
        assert (len(X), sum(map(len, X)), len(set().union(*y))) == sizes
