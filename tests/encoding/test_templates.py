import itertools
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.templates import MAX_CHARACTERS, MAX_TEMPLATES, Syntax, template_text
from fastcrf.sklearn import TokenFeatures

X = [[("Ada", "N"), ("sings", "V")], [("Bob", "N"), ("met", "V"), ("Eve", "N")]]
Y = [["PER", "O"], ["PER", "O", "PER"]]


def expand(templates, tokens):
    return TokenFeatures(templates).fit_transform([tokens])[0]


def shape(text):
    def kind(each):
        if each.isupper() or each.istitle():
            return "X"
        tests = {"x": str.islower, "d": str.isdecimal, "n": str.isnumeric, "c": str.isalpha}
        return next((name for name, test in tests.items() if test(each)), each)

    return "".join(k * min(len(list(run)), 2) for k, run in itertools.groupby(map(kind, text)))


FUNCTIONS = {
    "lower": str.lower,
    "shape": shape,
    "prefix2": lambda text: text[:2],
    "suffix1": lambda text: text[-1:],
    "suffix20": lambda text: text[-20:],
}
macros = st.tuples(
    st.integers(-12, 12),
    st.integers(0, 1),
    st.lists(st.sampled_from(list(FUNCTIONS)), max_size=2),
    st.sampled_from(["", "", "inside", "outside"]),
)
cells = st.text(st.characters() | st.sampled_from("aB1一\ud800"), max_size=24)


@given(
    st.lists(st.lists(macros, max_size=3), min_size=1, max_size=4),
    st.lists(st.tuples(cells, cells), min_size=1, max_size=30),
)
def test_expansion_matches_plain_python(lines, tokens):
    def written(row, column, functions, condition):
        return f"%x[{row},{'|'.join(filter(None, [str(column), *functions, condition]))}]"

    def value(t, row, column, functions, condition):
        at = t + row
        if not 0 <= at < len(tokens):
            edge = f"_B{at if at < 0 else at - len(tokens) + 1:+}"
            return None if condition == "inside" else edge
        text = tokens[at][column]
        for name in functions:
            text = FUNCTIONS[name](text)
        return None if condition == "outside" else text

    text = "".join(f"U{i}:{'/'.join(written(*m) for m in line)}\n" for i, line in enumerate(lines))
    values = [[[value(t, *m) for m in line] for line in lines] for t in range(len(tokens))]
    assert expand(text, tokens) == [
        [f"U{i}:{'/'.join(parts)}" for i, parts in enumerate(token) if None not in parts]
        for token in values
    ]


@pytest.mark.parametrize(
    ("word", "expected"),
    [("McCain-08", "XxXxx-dd"), ("Éa", "Xx"), ("三年５月。", "ncdc。"), ("...", ".."), ("", "")],
)
def test_shapes(word, expected):
    assert expand("U%x[0,0|shape]", [word]) == [["U" + expected]]


def test_a_star_repeats_a_line_for_each_further_column():
    text = "U:%x[0,0]/%x[0,*]\nUb"
    assert expand(text, [("a", "b", "c")]) == [["U:a/b@1", "U:a/c@2", "Ub"]]
    assert expand(text, ["a"]) == [["Ub"]]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "template"
    path.write_bytes("\ufeff# Unigram\r\nU00:%x[ -1, 0 ] \r\n\r\n  Ué:%x[+0,0]\r\nB\r\n".encode())
    assert expand(path, ["a"]) == [["U00:_B-1", "Ué:a"]]
    path.write_bytes("Ué:%x[0,0]".encode("latin-1"))
    with pytest.raises(ValueError, match="template: templates must be saved as UTF-8"):
        template_text(path, Syntax())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("U:%x[0,0]\nBias", "line 2 .* a B line with macros, a bare B"),
        ("u:%x[0,0]", "expected a U line.* template_syntax='wapiti'"),
        ('U:%t[0,0,"a"]', "expected %x.* template_syntax='wapiti'"),
        ("X:%x[0,0]", "line 1 .* expected a U line"),
        ("U:%y[0,0]", r"expected %x\[row,column\], got '%y"),
        ("U:%x[0,0", r"expected %x\[row,column\]"),
        ("U:%x[0,-1]", r"expected %x\[row,column\]"),
        ("U:%x[100,0]", "from -99 to 99"),
        ("U:%x[0,0|upper]", "expected lower, shape.* got 'upper'"),
        ("U:%x[0,0|prefix0]", "got 'prefix0'"),
        ("U:%x[0,0|inside|lower]", "last of all"),
        ("U:%x[0,2]", "read column 2, but a token's last column is 1"),
        ("B\n", "from 1 to 1,000 U lines"),
        ("U\n" * (MAX_TEMPLATES + 1), "got 1,001"),
        ("U\n" + "#" * MAX_CHARACTERS, "at most 100,000 characters"),
        ("Users/template.txt", r"a preset \(words, characters\).*Path"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_templates_are_explained(text, message):
    with pytest.raises(ValueError, match=message):
        fastcrf.train(X, Y, templates=text)


PARTS = ["U", "U", "B", "\n", "%x[", "%x[0,0", "]", "-1", ",", "*", "|lower", "|suffix2", "#", " "]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=2)).map("".join))
def test_any_text_gives_attributes_or_a_clear_error(text):
    try:
        outcome = expand("U0\n" + text, X[0])
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.match(r"line \d+ of the templates: |X, .* the templates read column", outcome)
    else:
        assert [names[0] for names in outcome] == ["U0", "U0"]


@pytest.mark.parametrize("preset", PRESETS)
def test_templates_train_the_model_that_their_attributes_train(preset):
    attributes = TokenFeatures(preset).fit_transform(X)
    direct, indirect = fastcrf.train(X, Y, templates=preset), fastcrf.train(attributes, Y)
    assert direct.state_features == indirect.state_features
    assert direct.transition_features == indirect.transition_features


def test_there_are_transitions_only_with_a_b_line():
    options = {"all_possible_transitions": True}
    assert not fastcrf.train(X, Y, templates="U%x[0,0]", **options).transition_features
    assert len(fastcrf.train(X, Y, templates="U%x[0,0]\nB", **options).transition_features) == 4


def test_a_model_keeps_its_templates(tmp_path):
    model = fastcrf.train(X, Y, templates="words")
    model.save(tmp_path / "model")
    warm = fastcrf.train(X, Y, warm_start=model)
    for copy in [fastcrf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), warm]:
        assert copy.predict([[("Zoe", "N"), ("runs", "V")], []]) == [["PER", "O"], []]


def test_tokens_may_come_in_any_container():
    model = fastcrf.train(X, Y, templates="words")
    forms = [tuple(X[1]), iter(X[1]), list(map(list, X[1])), np.array(X[1]), pd.DataFrame(X[1])]
    for scores in model.emissions(forms):
        np.testing.assert_array_equal(scores, model.emissions(X)[1])


def test_columns_that_no_template_reads_may_be_left_out():
    assert fastcrf.train(X, Y, templates="U%x[0,0]").predict([["Ada", "met"]]) == [["PER", "O"]]


@pytest.mark.parametrize(
    ("sequence", "message"),
    [
        ([("a", "N"), "b"], "sequence 1, token 1: expected a token of 2 columns, got 1"),
        ([("a", "N", "O")], "sequence 1, token 0: expected a token of 2 columns, got 3"),
        ([("a", None)], "token 0: a token's columns must be strings, got None"),
        ([{"word": "a"}], "with templates, a token must be a string or a tuple"),
        ("a b", "split text into words or characters first"),
    ],
)
def test_tokens_of_another_form_are_refused(sequence, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fastcrf.train(X, Y, templates="words").predict([X[0], sequence])


def test_threads_may_share_a_model():
    model = fastcrf.train(X, Y, templates="words")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, [X * 200] * 8)) == [Y * 200] * 8
