"""Lexicons and word vectors: what they give each token, and their files."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.corpus.knowledge_files import read_lexicon, read_vectors
from fastcrf.encoding.presets import WORDS
from fastcrf.encoding.reader import Reader
from fastcrf.sklearn import TokenFeatures
from fastcrf.training.settings import Settings
from tests.samples import sentences

# Their median length is near 3, so they are not scaled, and half precision holds them exactly.
VECTORS = {"Ada": [3, 0], "ada": [0, 3], "may": [2, -2], "Lee": [0.5, 3]}


def encoded(X, templates, **knowledge):
    layout = Settings(None, {}).new_encoding(templates, **knowledge).layout
    reader = Reader(vocabulary := Vocabulary(), layout, learn=True)
    for sequence in X:
        reader.add(sequence)
    return reader.finish(), vocabulary


def matched(lexicon, words, macro="%x[0,0|lexicon:x]", **options):
    examples, vocabulary = encoded([words], f"U{macro}", lexicons={"x": lexicon}, **options)
    return " ".join(name[1:] for name in vocabulary.names(examples.tokens.attributes))


@pytest.mark.parametrize(
    ("lexicon", "text", "expected"),
    [
        (["New York", "New York City", "York"], "New York City , New York York", "B I I O B I B"),
        (["a b", "b c d"], "a b c d", "O B I I"),
        (["a b", "b c"], "a b c", "B I O"),
        (["a b c", "a"], "a b", "B O"),
        (["new york", "US"], "NEW York us US", "B I O B"),
        (["St. Louis"], "St. Louis St . Louis St Louis", "B I B I I O O"),
        (["iran"], "I ran", "O O"),
        (["北京"], "北 京 北京 北", "B I B O"),
        ({"Paris": "01", "paris": "10", "it.i": 7}, "Paris PARIS it . I it.I", "01 10 O O O 7"),
        ({"New York": "LOC", "AT&T": "ORG"}, "New York AT & T", "LOC I-LOC ORG I-ORG I-ORG"),
        ({"Coca-Cola": "ORG"}, "Coca - Cola Coca-Cola", "ORG I-ORG I-ORG ORG"),
        ({"北京": 5}, "在 北 京", "O 5 I-5"),
        (pd.Series(["X", "Y"], index=["a", "a"]), "a", "X|Y"),
        ({"北京": "LOC"}, "在 北 京", "O LOC I-LOC"),
        (pd.Series(["a b", "c"]), "c a b", "B B I"),
        (pd.Series({"a": 1}), "a b", "1 O"),
    ],
)
def test_the_longest_entry_wins_as_written_or_in_lower_case(lexicon, text, expected):
    assert matched(lexicon, text.split()) == expected


letters = st.lists(st.sampled_from("abAB"), min_size=1, max_size=4)


@given(st.lists(letters, min_size=1, max_size=6), st.lists(st.sampled_from("abAB"), max_size=12))
def test_matching_is_that_of_a_search_through_every_run(phrases, words):
    expected = ["O"] * len(words)
    for size in range(4, 0, -1):
        for start in range(len(words) - size + 1):
            run = words[start : start + size]
            is_free = expected[start : start + size] == ["O"] * size
            if is_free and (run in phrases or [word.lower() for word in run] in phrases):
                expected[start : start + size] = "B" + "I" * (size - 1)
    assert matched(list(map(" ".join, phrases)), words) == " ".join(expected)


def test_a_lexicon_takes_any_place_and_further_functions():
    tokens, macro = [("x", "a"), ("y", "b")], "%x[1,1|lexicon:x|prefix2]"
    assert matched({"b": "0110", "y": "1"}, tokens, macro) == "01 _B+1"


def test_phrases_are_found_among_characters():
    assert matched(["New York"], list("aNewYork"), tokenizer="characters") == "O B I I I I I I"


def test_a_line_has_the_mean_of_its_vectors_within_the_sequence():
    templates = "Uown:%x[0,0|vector]\nUnear:%x[-1,0|vector]/%x[1,0|vector]"
    X = [["Ada", "ADA", "new"], [], ["May", "lee"]]
    examples, vocabulary = encoded(X, templates, vectors=VECTORS)
    names = vocabulary.names(examples.dense_attributes)
    assert names == ["Uown:0", "Uown:1", "Unear:0", "Unear:1"]
    expected = [[3, 0, 0, 1.5], [0, 3, 1.5, 0], [0, 0, 0, 1.5], [2, -2, 0, 0], [0, 0, 1, -1]]
    assert examples.dense.tolist() == expected


def test_vectors_train_as_the_same_numbers_in_dicts_do():
    words, y = sentences(30)
    model = fastcrf.train(words, y, templates="Uw:%x[0,0]\nUv:%x[0,0|vector]\nB", vectors=VECTORS)
    X = [
        [{"Uw": w, "Uv": np.array(VECTORS.get(w, VECTORS.get(w.lower(), [0, 0])))} for w in row]
        for row in words
    ]
    by_hand = fastcrf.train(X, y)
    assert model.history[-1].loss == pytest.approx(by_hand.history[-1].loss, rel=1e-5)
    np.testing.assert_allclose(
        np.vstack(model.predict_proba(words)), np.vstack(by_hand.predict_proba(X)), atol=2e-3
    )


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**30])
def test_the_vectors_units_make_no_difference(unit):
    scaled = {word: np.array(vector) * unit for word, vector in VECTORS.items()}
    examples, _ = encoded([list(VECTORS)], "U%x[0,0|vector]", vectors=scaled)
    assert examples.dense.tolist() == list(VECTORS.values())


NAMES, PLACES = [f"n{i}" for i in range(20)], [f"p{i}" for i in range(20)]
KNOWLEDGE = {
    "phrases": {"lexicons": {"place": PLACES}},
    "table": {"lexicons": {"class": dict.fromkeys(NAMES, 0) | dict.fromkeys(PLACES, 1)}},
    "paths": {
        "lexicons": {"brown": {w: f"{at // 20}000{at:06b}" for at, w in enumerate(NAMES + PLACES)}}
    },
    "vectors": {"vectors": dict.fromkeys(NAMES, (1, 0)) | dict.fromkeys(PLACES, (0, 1))},
}


@pytest.mark.parametrize("knowledge", KNOWLEDGE.values(), ids=KNOWLEDGE)
def test_a_saved_model_knows_words_that_training_never_met(knowledge, tmp_path):
    X, y = [[word] for word in NAMES[:9] + PLACES[:9]], [["PER"]] * 9 + [["LOC"]] * 9
    fastcrf.train(X, y, templates="Ubias\n", **knowledge).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(fastcrf.load(tmp_path / "model")))
    assert model.predict([["N15"], ["p15"]]) == [["PER"], ["LOC"]]
    again = fastcrf.train(X, y, warm_start=model)
    assert (again.templates, again.predict([["n12"], ["P12"]])) == (
        model.templates,
        [["PER"], ["LOC"]],
    )


def test_templates_get_lines_only_for_what_they_do_not_name():
    X, y, knowledge = [["Ada"]], [["O"]], {"lexicons": {"x": ["ada"], "y": ["Ada"]}}
    knowledge["vectors"] = VECTORS
    preset = fastcrf.train(X, y, **knowledge).templates
    assert preset.startswith(WORDS)
    assert all(macro in preset for macro in ["|lexicon:x]", "|lexicon:y]", "|vector]"])
    assert fastcrf.train(X, y, templates=preset, **knowledge).templates == preset
    own = fastcrf.train(
        X, y, templates="U%x[0,0|lexicon:x]\nU%x[0,0|vector]", **knowledge
    ).templates
    assert (own.count("lexicon:x"), own.count("|vector"), "lexicon:y" in own) == (1, 1, True)
    assert fastcrf.train([[["a"]]], y).templates is None


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"templates": "U%x[0,0|lexicon:x]"}, ValueError, "lexicon 'x', and there is none"),
        ({"templates": "U%x[0,0|vector]"}, ValueError, "none were given"),
        ({"templates": "U%x[0,0|vector]%x[0,0]"}, ValueError, "line 1.*a line of its own"),
        ({"templates": "U%x[0,0|vector]\nU%x[1,0|vector]"}, ValueError, "a name of its own"),
        ({"templates": "U%x[0,0|lower|vector]"}, ValueError, "vector alone"),
        ({"templates": "U%x[0,*|lexicon:x]"}, ValueError, "takes one column"),
        ({"templates": "U1%x[0,0|vector]\nU%x[1,0|vector]"}, ValueError, "with digits"),
        ({"lexicons": pd.DataFrame({"x": ["a"]})}, TypeError, "give each one a name"),
        ({"lexicons": ["a"]}, TypeError, "give each one a name"),
        ({"lexicons": {"a b": ["a"]}}, ValueError, "a lexicon's name"),
        ({"lexicons": {"x": [" "]}}, ValueError, r"lexicons\['x'\]: there are no entries"),
        ({"lexicons": {"x": [["a", "b"]]}}, TypeError, "an entry must be a string"),
        ({"lexicons": {"x": {"a": 0.5}}}, TypeError, "a value is a category"),
        ({"lexicons": {"x": ["a" * 1001]}}, ValueError, "1,000 characters"),
        ({"lexicons": {"x": "missing.txt"}}, FileNotFoundError, "missing.txt"),
        ({"vectors": np.eye(2)}, TypeError, "a dict of words and vectors"),
        ({"vectors": {}}, ValueError, "there are no vectors"),
        ({"vectors": {"a": [1], "b": [1, 2]}}, ValueError, r"'b' must have shape \(1,\)"),
        ({"vectors": {"a": [1], "b": [np.nan]}}, ValueError, "'b' has a number that is not finite"),
        ({"vectors": {"a": [1], "b": [1], "c": [1e9]}}, ValueError, "'c'.*10,000 times"),
        ({"tokenizer": "spacy"}, ValueError, "tokenizer must be one of"),
    ],
)
def test_bad_knowledge(options, error, message):
    with pytest.raises(error, match=message):
        fastcrf.train([["a"]], [["O"]], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lexicons": {"x": {"LOC": "Oslo"}}}, "no training token is in the lexicon 'x'.*'LOC'"),
        ({"vectors": VECTORS}, "no training token has a vector.*'Oslo'"),
    ],
)
def test_knowledge_that_training_never_meets_gets_a_warning(options, message):
    with pytest.warns(UserWarning, match=message):
        fastcrf.train([["Oslo"]], [["O"]], **options)


def test_token_features_has_no_lexicons():
    with pytest.raises(ValueError, match="there is none"):
        TokenFeatures("U%x[0,0|lexicon:x]").fit([["a"]])


def written(folder, name, text):
    data = text if isinstance(text, bytes) else text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return str(folder / name)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.gz", "\ufeffNew York \r\n\r\n #1, Inc\t", {"New York": None, "#1, Inc": None}),
        ("a", "New York\tLOC\n0\t01\n", {"New York": "LOC", "0": "01"}),
        ("a", "01\tAda\t9\n0\t1\t5\n", {"Ada": "01", "1": "0"}),
        ("a", "01\tAda\n", {"Ada": "01"}),
        ("a", "Ada 7\nBob 7\nsaw 2\nran 2\n", {"Ada": "7", "Bob": "7", "saw": "2", "ran": "2"}),
        ("a", "Apollo 11\nWindows 11\nA 6\n", {"Apollo 11": None, "Windows 11": None, "A 6": None}),
        ("a", '"a ""b"""\t"X"\n"c"\t5\n', {'a "b"': "X", "c": "5"}),
        ("a", '"\tX\n"c"\t5\n', {'"': "X", "c": "5"}),
        ("a.csv", '"Oslo, Norway";LOC\n', {"Oslo, Norway": "LOC"}),
        ("a.csv", ",,\nOslo,LOC,\n,,\n", {"Oslo": "LOC"}),
        ("a.csv", '"Oslo, Norway",LOC\nAda, PER\n', {"Oslo, Norway": "LOC", "Ada": "PER"}),
        ("a.csv", "Oslo;LOC\n", {"Oslo": "LOC"}),
    ],
)
def test_lexicon_files(tmp_path, name, text, expected):
    assert dict(read_lexicon(written(tmp_path, name, text))) == expected


def test_an_entry_keeps_all_of_its_values(tmp_path):
    assert matched(written(tmp_path, "a", "May\tPER\nMay\tDATE\nMay\tPER\n"), ["May"]) == "DATE|PER"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.gz", "2 2\n1 .5 -2. \n# 1e-2 +3E1 \n", {"1": [0.5, -2], "#": [0.01, 30]}),
        ("a", "\ufeff1\t2\t3\r\n\r\nb 4  5", {"1": [2, 3], "b": [4, 5]}),
        ("a", "a 1\n. . . 2\n\xa0 3\n 4\n", {"a": [1], ". . .": [2], "\xa0": [3], "": [4]}),
        ("a", "7 5\nb 6\n", {"7": [5], "b": [6]}),
        ("a", "2 1\na 5\nb 6\n", {"a": [5], "b": [6]}),
        ("a", f"a 0.{'0' * 30}1 1e-300\n", {"a": [1e-31, 1e-300]}),
    ],
)
def test_vector_files(tmp_path, name, text, expected):
    ((words, rows),) = read_vectors(written(tmp_path, name, text), lambda _: None)
    assert list(words) == list(expected)
    np.testing.assert_allclose(rows, list(expected.values()), rtol=1e-15)


def test_a_long_file_gives_the_vectors_of_a_dict(rng, tmp_path, capsys):
    vectors = {f"w{n}": rng.normal(size=3) * 10.0 ** rng.integers(-6, 1) for n in range(2500)}
    lines = [f"{word} {' '.join(map(repr, row.tolist()))}\n" for word, row in vectors.items()]
    path = written(tmp_path, "a", "".join([*lines, "w3 9 9 9\n"]))
    both = [encoded([list(vectors)], "U%x[0,0|vector]", vectors=v)[0] for v in (path, vectors)]
    np.testing.assert_array_equal(both[0].dense, both[1].dense)
    assert not capsys.readouterr().err
    fastcrf.train([["w1"]], [["O"]], vectors=path, verbose=True)
    assert "reading vectors: 2.50k words" in capsys.readouterr().err


def test_fewer_vectors_than_the_header_says_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="counts 3 words, but it has 1"):
        fastcrf.train([["a"]], [["O"]], vectors=written(tmp_path, "a", "3 2\na 1 2\n"))


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("lexicons", "a\tX\nb\n", ":2: expected 2 cells as on line 1"),
        ("lexicons", "a\tX\tY\n", ":1: .*keep just those two"),
        ("lexicons", b"a\ncaf\xe9\n", ":2: this is not utf-8 text; save it as UTF-8"),
        ("lexicons", "\n", ": there are no entries"),
        ("vectors", "a 1 2\nb 1\n", ":2: expected a word and 2 numbers, got 1"),
        ("vectors", "a 1 2\nb 1 2 3\n", ":2: .* got 3"),
        ("vectors", "a 1 2\nb 1 2x\n", ":2: .* got 0"),
        ("vectors", "a 0,5 1,5\n", ":1: expected a word and then its numbers"),
        ("vectors", "a 1 2\nb 1 nan\n", ": the vector of 'b'"),
        ("vectors", "1 5000\na 1 2\n", ": a vector must have from 1 to 4,096"),
        ("vectors", b"1 1\na \x00\x00\x80\x3f\n", ":2: .*not binary"),
        ("vectors", "", ": there are no vectors"),
    ],
)
def test_a_bad_file_is_named(tmp_path, option, text, message):
    path = written(tmp_path, "bad", text)
    with pytest.raises(ValueError, match=f"^{path}{message}"):
        fastcrf.train([["a"]], [["O"]], **{option: path if option == "vectors" else {"x": path}})


def test_a_lexicon_in_another_encoding_is_named_in_full(tmp_path):
    (tmp_path / "a; b.txt").write_bytes("Malmö\n".encode("latin-1"))
    with pytest.raises(ValueError, match=r"a; b\.txt.*save it as UTF-8"):
        read_lexicon(str(tmp_path / "a; b.txt"))
