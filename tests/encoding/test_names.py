"""A name is its UTF-8, however Python holds it. Python's own codec and dict give the answers."""

import pickle
import random
import sys

import numpy as np
import pytest

from fastcrf._native.encoding.encoder import Encoder
from fastcrf._native.encoding.vocabulary import Vocabulary, adopt_vocabulary
from fastcrf.encoding.values import interpret

# A str takes 1, 2 or 4 bytes for each character. These have the ends of every range of UTF-8.
ALPHABETS = {
    "ascii": "\0az\x7f",
    "latin": "a\x80é\xff",
    "cyrillic": "aéж\u0100\u07ff",
    "chinese": "aéж\u0800中\uffff",
    "surrogates": "a\ud83d\ude00",
    "emoji": "aéж中\U00010000😀\U0010ffff",
}


class Subclass(str):
    __slots__ = ()


def utf8(text):
    return text.encode("utf-8", "surrogatepass")


def texts_of(alphabet):
    """Of every length that is copied or compared in a way of its own."""
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=size)) for size in [*range(70), 5000] * 3]


def numbers_of(tokens, vocabulary, grow):
    encoder = Encoder(vocabulary, grow, interpret)
    encoder.add_tokens(tokens, None)
    return np.frombuffer(encoder.take()[1], np.int32).tolist()


@pytest.mark.parametrize("form", [str, sys.intern, Subclass, utf8])
@pytest.mark.parametrize("script", ALPHABETS)
def test_every_kind_of_string_gives_its_utf8(script, form):
    texts = texts_of(ALPHABETS[script])
    tokens, names = [], []
    for key, value in zip(texts, reversed(texts), strict=True):
        tokens += [[form(f"{key}:{value}")], {form(key): form(value)}, {form(key): [form(value)]}]
        names += [utf8(f"{key}:{value}")] * 3
    expected = {name: number for number, name in enumerate(dict.fromkeys(names))}
    vocabulary = Vocabulary()
    assert numbers_of(tokens, vocabulary, True) == [expected[name] for name in names]
    assert vocabulary.buffers()[0] == b"".join(expected)


@pytest.mark.parametrize("form", [str, Subclass])
@pytest.mark.parametrize("script", ALPHABETS)
def test_strings_are_no_larger_for_being_read(script, form):
    texts = list(map(form, texts_of(ALPHABETS[script])))
    sizes = list(map(sys.getsizeof, texts))
    numbers_of([texts, dict(zip(texts, texts, strict=True))], Vocabulary(), True)
    assert list(map(sys.getsizeof, texts)) == sizes


@pytest.mark.parametrize("script", ALPHABETS)
def test_a_copy_of_the_characters_gives_the_same_utf8(script):
    """A new buffer has no room, so it takes the way that an unknown version of Python does."""
    for text in texts_of(ALPHABETS[script]):
        (vocabulary := Vocabulary()).numbers([text], True)
        assert vocabulary.buffers()[0] == utf8(text)


def test_names_that_differ_in_one_byte_or_only_in_length_are_distinct():
    zeros = ["\0" * size for size in range(50)]
    names = zeros + [f"{name[:i]}a{name[i + 1 :]}" for name in zeros for i in range(len(name))]
    assert numbers_of([names], Vocabulary(), True) == list(range(len(names)))


@pytest.mark.parametrize("count", [0, 1, 11, 12, 3071, 49_151])
def test_a_crowded_table_finds_what_a_dict_finds(count):
    """Just before it grows, many buckets overflow, and many names share their byte of hash."""
    names = [f"{n:x}" * (n % 7) + f"中{n}" for n in range(2 * count + 10)]
    vocabulary = Vocabulary()
    assert numbers_of([names[:count] * 2], vocabulary, True) == [*range(count)] * 2
    expected = [*range(count), *[-1] * (count + 10)]
    adopted = adopt_vocabulary(*map(bytearray, vocabulary.buffers()))
    for each in (vocabulary, vocabulary.copy(), adopted, pickle.loads(pickle.dumps(vocabulary))):
        assert numbers_of([names], each, False) == expected
        assert np.frombuffer(each.numbers(names, False), np.int32).tolist() == expected


def test_a_dict_is_read_however_python_holds_it():
    class Holder:
        def __init__(self):
            self.a, self.b = "x", "y"

    shrunk = dict.fromkeys("cab", "x") | {"b": "y"}
    del shrunk["c"]
    large = dict.fromkeys(map(str, range(70_000)), "x")
    tokens = [{}, shrunk, vars(Holder()), {b"a": "x", "b": "y"}, large] * 2
    assert numbers_of(tokens, Vocabulary(), True) == ([0, 1] * 3 + [*range(2, 70_002)]) * 2
