"""Wapiti's patterns. tests/peers compares them with the program's."""

import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcrf
from fastcrf.encoding.regex import compile_regex

TOKENS = [("Éa-1", "N"), ("McCoy", "V"), ("x", "P")]


def train(patterns, tokens=TOKENS):
    options = {"templates": patterns, "template_syntax": "wapiti", "max_iterations": 2}
    return fastcrf.train([tokens], [list(range(len(tokens)))], **options)


def expand(line):
    """Each token has a label of its own, and so its features show its attributes."""
    return [name for name, _ in sorted(train(f"{line}\nb").state_features, key=lambda key: key[1])]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("U:a b=%x[ 0, 0]  # %x[9,9]", ["u:a b=Éa-1", "u:a b=McCoy", "u:a b=x"]),
        ("u%X[0,0]", ["uÉa-1", "umccoy", "ux"]),
        ("u%x[-6,1]", ["u_x-#", "u_x-#", "u_x-4"]),
        ("u%x[+5,1]", ["u_x+3", "u_x+4", "u_x+#"]),
        ("u%x[-1,1]/%x[1,1]", ["u_x-1/V", "uN/P", "uV/_x+1"]),
        ("u%x[@1,1]%x[@-1,1]%x[@0,1]%x[0,1]", ["uNP_x-1N", "uNP_x-1V", "uNP_x-1P"]),
        (r'u%t[0,0,"\u"]%x[0,1]', ["ufalseN", "utrueV", "ufalseP"]),
        (r'u%M[0,0,"\u\l\u"]%x[0,1]', ["uN", "umccV", "uP"]),
        (r'u%m[-1,1,"^.?.?"]', ["u_x", "uN", "uV"]),
        (r'u%m[0,0,"\"?\l*$"]%x[0,1]', ["uN", "uoyV", "uxP"]),
        ("u%x[0,0|lower|suffix3]", ["ua-1", "ucoy", "ux"]),
    ],
)
def test_a_line_gives_these_attributes(line, expected):
    assert expand(line) == expected


def test_u_is_for_states_b_for_edges_and_a_star_for_both():
    model = train("u%x[0,1]\nb%x[0,1]\n*%x[0,1]")
    assert {name for name, _ in model.state_features} == {k + t for k in "u*" for t in "NVP"}
    assert set(model.edge_features) == {("bV", 0, 1), ("*V", 0, 1), ("bP", 1, 2), ("*P", 1, 2)}
    assert not model.transition_features
    bare = train("*\n")
    assert (bare.attributes, set(bare.transition_features)) == (["*"], {(0, 1), (1, 2)})


ATOMS = {".": "(?s:.)", "a": "a", "+": r"\+", "(": r"\(", r"\.": r"\.", r"\*": r"\*", r"\^": r"\^"}
for letter, members in {
    "a": string.ascii_letters, "d": string.digits, "l": string.ascii_lowercase,
    "p": string.punctuation, "s": string.whitespace, "u": string.ascii_uppercase,
    "w": string.ascii_letters + string.digits,
}.items():  # fmt: skip
    ATOMS[f"\\{letter}"] = f"[{re.escape(members)}]"
    ATOMS[f"\\{letter.upper()}"] = f"[^{re.escape(members)}]"
REPEATS = {"": "", "?": "?", "*": "*?"}


@settings(max_examples=400)
@given(
    st.lists(st.tuples(*map(st.sampled_from, [list(ATOMS), list(REPEATS)])), max_size=5),
    st.sampled_from(["", "^"]),
    st.sampled_from(["", "$"]),
    st.text("aA1_.+(* é", max_size=8).map(str.encode),
)
def test_a_regex_matches_as_pythons_does(atoms, start, end, text):
    own = start + "".join(atom + repeat for atom, repeat in atoms) + end
    pythons = start + "".join(ATOMS[atom] + REPEATS[repeat] for atom, repeat in atoms) + end
    found = re.search(pythons.encode(), text)
    expected = found and (found.start(), len(found[0]))
    assert compile_regex(own.encode()).search(text) == expected


def test_a_regex_that_backtracking_would_never_finish_is_answered():
    assert compile_regex(b"a*" * 100 + b"a?" * 100 + b"b").search(b"a" * 10_000) is None


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ("x:%x[0,0]", r"line 1 .* starts with u, b, \* or #"),
        ("u\nu:%y[0,0]", r"line 2 .* expected %x\[row,column\], %t"),
        ("u:%t[0,0]", "take a regex in quotes"),
        ('u:%x[0,0,"a"]', "%x does not"),
        ('u:%t[0,0,"#"]', "a # starts a comment, even in quotes"),
        ('u:%t[0,0,"a**"]', "must follow one character"),
        (f'u:%t[0,0,"{"a" * 257}"]', "at most 256"),
        ("u:%x[0,2]", "read column 2"),
    ],
)
def test_bad_patterns_are_explained(patterns, message):
    with pytest.raises(ValueError, match=message):
        train(patterns)


def test_the_syntax_must_be_known_and_have_templates():
    with pytest.raises(ValueError, match="template_syntax must be 'crfpp' or 'wapiti'"):
        fastcrf.train([["a"]], [[0]], templates="words", template_syntax="Wapiti")
    with pytest.raises(ValueError, match="is for templates, and none were given"):
        fastcrf.train([[["a"]]], [[0]], template_syntax="wapiti")
