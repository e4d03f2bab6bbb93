import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcrf import spans_to_labels, tokenize, train

FAMILY, THUMB = "👩\u200d👩\u200d👧", "👍🏽"
NORWAY, SWEDEN = "🇳🇴", "🇸🇪"


def words(text, **options):
    return [token.text for token in tokenize(text, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(Ada Lee's), e-mail", "( Ada Lee ' s ) , e - mail"),
        ("wait... no!!! --x?!", "wait ... no !!! -- x ? !"),
        ("$1,024.50 at 9:30, in 2020.", "$ 1,024.50 at 9:30 , in 2020 ."),
        ("v2.1b 1. 2,x", "v2.1b 1 . 2 , x"),
        ("(https://a.example/b?c=1&d=/).", "( https://a.example/b?c=1&d=/ ) ."),
        ("www.example.org, www", "www.example.org , www"),
        ("看http://a.example/北京", "看 http://a.example/ 北 京"),
        ("<a.b+c@mail-1.example.org>.", "< a.b+c@mail-1.example.org > ."),
        ("@ada a@b a@.c x.y", "@ ada a @ b a @ . c x . y"),
        ("हिन्दी किताबें।", "हिन्दी किताबें ।"),
        ("ที่นี่ น้ำ!", "ที่นี่ น้ำ !"),
        ("می\u200cروم", "می\u200cروم"),
        ("Cafe\u0301, co\xadop_2", "Cafe\u0301 , co\xadop_2"),
        ("2019年iPhone在北京。", "2019 年 iPhone 在 北 京 。"),
        ("東京タワーか\u3099", "東 京 タ ワ ー か\u3099"),
        ("서울에서 왔다.", "서울에서 왔다 ."),
        (f"a{FAMILY}{THUMB}{THUMB}❤\ufe0fb", f"a {FAMILY} {THUMB} {THUMB} ❤\ufe0f b"),
        (NORWAY + SWEDEN, f"{NORWAY} {SWEDEN}"),
        ("a\r\nb\xa0c\u3000d\0e", "a b c d \0 e"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split(" ")


awkward = st.sampled_from([*"aé1.,:@/w-+ \r\n\0\u0301\u200d\ud800北😀", "://", "www.", "🇳"])


@given(st.lists(awkward | st.characters(), max_size=40).map("".join))
def test_every_character_but_white_space_is_in_one_token(text):
    assert words(text, tokenizer="spaces") == text.split()
    assert words(text, tokenizer="characters") == list("".join(text.split()))
    assert "".join(words(text)) == "".join(text.split())
    for name in ["words", "spaces", "characters"]:
        tokens = tokenize(text, tokenizer=name)
        assert all(text[start:end] == word != "" for word, start, end in tokens)
        offsets = [offset for token in tokens for offset in token[1:]]
        assert offsets == sorted(offsets)


def test_a_subclass_of_str_gives_plain_strings():
    assert list(map(type, words(np.str_("ab")))) == [str]


@pytest.mark.parametrize(
    ("text", "name", "error", "message"),
    [
        (b"a", "words", TypeError, "must be a string"),
        (["a"], "words", TypeError, "must be a string"),
        ("a", "word", ValueError, "one of words, characters, spaces"),
        ("a", str.split, TypeError, "one of words"),
    ],
)
def test_bad_arguments(text, name, error, message):
    with pytest.raises(error, match=message):
        tokenize(text, tokenizer=name)


TOKENS = tokenize("Ada Lee left New York.")


def test_spans_come_in_any_form_and_order():
    spans = [{"start": 13, "end": 21, "label": "LOC"}, [np.int64(4), 8, 7], (0, 3, "7")] * 2
    assert spans_to_labels(TOKENS, spans) == ["B-7", "B-7", "O", "B-LOC", "I-LOC", "O"]
    assert spans_to_labels([], []) == []


@pytest.mark.parametrize(
    ("spans", "expected", "message"),
    [
        ([(1, 5, "X"), (14, 16, "Y")], "B-X I-X O B-Y O O", r"2 spans widened.*\(1, 5, 'X'\)"),
        ([(17, 21, "X"), (13, 21, "Y")], "O O O B-Y I-Y O", r"1 span left out for overl.*'X'"),
        ([(0, 3, "Y"), (0, 3, "X")], "B-X O O O O O", r"overlapping.*'Y'"),
        ([(3, 4, "X"), (1, 1, "X")], "O O O O O O", "2 spans left out for holding no token"),
    ],
)
def test_spans_that_do_not_fit_are_counted(spans, expected, message):
    with pytest.warns(UserWarning, match=message):
        assert spans_to_labels(TOKENS, spans) == expected.split()


@pytest.mark.parametrize(
    ("span", "error", "message"),
    [
        ((-1, 3, "X"), ValueError, "outside its text"),
        ((17, 40, "X"), ValueError, "outside its text"),
        ((3, 0, "X"), ValueError, "ends before it starts"),
        ((0, 2.5, "X"), TypeError, "whole numbers"),
        ((0, 3, None), TypeError, "label must be"),
        ((0, 3), TypeError, "a start, an end and a label"),
        ("PER", TypeError, "a start, an end and a label"),
    ],
)
def test_a_bad_span(span, error, message):
    with pytest.raises(error, match=message):
        spans_to_labels(TOKENS, [span])


def test_words_without_offsets_are_refused():
    with pytest.raises(TypeError, match=r"what fastcrf\.tokenize gives"):
        spans_to_labels(["Ada"], [])


def test_tokens_serve_as_their_texts():
    tokens = tokenize("see WWW.Oslo.no now")
    y = [spans_to_labels(iter(tokens), [(4, 15, "URL")])]
    assert y == [["O", "B-URL", "O"]]
    model = train([tokens], y, templates="words", c2=0.01)
    assert model.predict([tokens, ["see", "WWW.Oslo.no", "now"]]) == y * 2
    assert model.extract(["see WWW.Oslo.no now"])[0][0].text == "WWW.Oslo.no"
