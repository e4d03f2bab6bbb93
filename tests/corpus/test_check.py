"""The warnings about what was read. A test that expects none fails on any."""

import random
import string

import pytest

from tests.shapes import X, Y, rows

LETTERS = random.Random(0)
WORDS = ["".join(LETTERS.choices(string.ascii_lowercase, k=5)) for _ in range(120)]
TAGS = ["NOUN", "VERB", "DET", "ADP"]
LONG = [WORDS[at : at + 6] for at in range(0, 120, 6)], [[*TAGS, *TAGS[:2]]] * 20
PLAIN = rows("{word}\t{label}\n")

# A file, the line and the words of its warning, and options that read it with none.
DOUBTS = [
    (rows("{label} {word}\n")(*LONG), 1, "labels look like words.*--label 1", {"label": 1}),
    (rows("{word} {label} {word}s\n")(*LONG), 1, "labels look like words.*--label 2", {"label": 2}),
    (
        "Wort\tArt\n" + PLAIN(*LONG),
        1,
        "'Art' occurs only in the first row.*--header",
        {"header": True},
    ),
    ("Token\tLabel\na\tN\n", 1, "looks like a header; pass --header", {"header": True}),
    ("a\tB-X\nb\tO\n\nc\t0\nd\tI-X\n", 4, "'0' breaks the tag scheme", None),
    ('[["a", "b", "c"], ["B-X", "O", "X"]]', 1, "'X' breaks the tag scheme", None),
    ("a B-PER\nb O\nc B-Per\n", 3, "'B-Per' differs from 'B-PER' of line 1", None),
    ("a é\nb e\u0301\n", 2, "only in its spelling", None),
    ("a\tO\n\tO\nc\tO\n\tO\n", 1, "many rows have no token", None),
    (PLAIN(X, Y) + "\tO\n\tO\n", 31, "left out 2 rows with no token", None),
    ("a, O\nb, O\nc, O\n", 1, "have commas.*--format csv", {"format": "csv"}),
    ('"a"\t"O"\n"b"\t"O"\n', 1, "in quotes.*--format csv", {"format": "csv"}),
    ('word\tkind\na\tO\n"5"""\tO\n', 3, "quotes doubled.*--format csv", {"format": "csv"}),
    ("B\tw=a\nI\tw=b\n", 1, "attributes.*--format crfsuite", {"format": "crfsuite"}),
    ("a/N b/V ./.\nc/N d/V ./.\n", 1, "a / in them.*--format tagged", {"format": "tagged"}),
    ("T1\tPER 0 4\tInes\nT2\tLOC 9 14\tPorto\n", 1, "holds offsets", None),
    (PLAIN(*LONG).replace("\n", "\n\n"), 1, "just one token", {"format": "columns"}),
    (rows("{word} {label} x\n")(*LONG), 1, "every label is 'x'.*--label", {"label": 2}),
]


@pytest.mark.parametrize(("text", "line", "words", "options"), DOUBTS, ids=[d[2] for d in DOUBTS])
def test_a_doubt_has_its_line_and_the_options_that_settle_it(read, text, line, words, options):
    header = {"header": True} if text.startswith("word") else {}
    with pytest.warns(UserWarning, match=f"corpus:{line}: .*{words}") as caught:
        read(text, **header)
    assert [each.filename.rpartition("/")[2] for each in caught] == ["conftest.py"]
    if options:
        assert read(text, **options)[0]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a\tB-X\tw=a\nb\tO\tw=b\n", {"format": "crfsuite"}, "first attribute looks like a tag"),
        ("a\tB-X\nb\tO\nc\tO\n", {"header": True}, "looks like a row; pass --no-header"),
        ("a\tO\n#tag\tO\n", {"comment": "#"}, "left out as a comment, but looks like a row"),
        ("1\ta\tO\n2\tb\tO\n3\tc\tO\n", {"sequence": 1}, "just one token"),
        ("#id=1\n" + "a\tO\nb\tO\n\n" * 300 + "#a\tO\n", {"comment": "#"}, ":902: .* a comment"),
        (
            "".join(f"{n // 8}\t{n // 2 % 4}\tw\tO\n" for n in range(80)),
            {},
            "pass --sequence 2 --columns 3",
        ),
        ("".join(f"{word}\ta\tO\n" * 3 for word in WORDS), {}, "pass --sequence 1"),
        ("a O\nb B-X\n" * 501, {}, "all 1,002 rows make one sequence"),
        ("a B x\nb I y\nc O z\n", {}, "input column 2 holds tags"),
        (
            "tokens,ner_tags,langs\na b,0 1,en en\n",
            {"format": "parallel", "separator": ","},
            "--label 2",
        ),
        ("O\ta\tN\nO\tb\tV\nB-X\tc\tN\n", {"sequence": 1}, "column 1 holds tags"),
        ('"a b"\t"O O"\n', {"format": "parallel"}, "in quotes.*--separator tab"),
        ("w,t\n" + "a,O\nb,B-X\n" * 501, {"format": "csv"}, "all 1,002 rows make one sequence"),
        ("1\ta\tO\n2\tb\tO\n", {"format": "columns"}, "tokens are numbers"),
        ("1\ta\tO\t-\n2\tb\tB-X\t-\n", {"columns": 2}, "holds tags and is not read.*--label 3"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_options_that_misread_a_file_are_doubted_too(read, text, options, words):
    with pytest.warns(UserWarning, match=words):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (rows("{word} NN {bare}-NP {label}\n")(X, Y).replace("O-NP", "O"), {}),  # chunks as input
        (rows("{word} {label} {label}\n")(X, Y), {"columns": [1, 2]}),
        (rows("{word} {label} {label}\n")(X, Y), {"label": 3}),
        (rows("{label} {word}\n")(*LONG), {"label": 2}),
        (rows("{n} {word} {label}\n")(X, Y), {"columns": 1}),
        ("one whole line\tTITLE\nand one more\tBODY\n", {"columns": 1}),
        ("Ines CAP B-PER\nmet O O\nus O O\nhere O O\n", {}),  # a flag, and not tags
        ("17 UP\n4 DOWN\n", {}),  # numbers, with nothing else that could be the token
        ("Ines I-<name>\nVarga <name>\n2001 I-<date>\n", {}),
        ("Hà Nội\tB-LOC\nđẹp\tO\nquá\tO\n", {}),
        (
            "".join(f"{c} {c}{n}\n" for n in "ab" for c in "cdfghjklmnp") * 9,
            {},
        ),  # letters to sounds
        ("a INTJ\nb NOUN\nc VERB\nd NOUN\n", {}),  # too short for a lone first label to be odd
    ],
)
def test_files_that_are_read_as_meant_get_no_warning(read, text, options):
    assert sum(map(len, read(text, **options)[0])) == len(list(filter(None, text.split("\n"))))
