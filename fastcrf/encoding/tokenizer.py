"""Raw text as tokens that know their place in it."""

from typing import NamedTuple

from fastcrf._native.encoding.tokenizer import TOKENIZERS, Tokenizer
from fastcrf.encoding.errors import brief


class Token(NamedTuple):
    """A piece of a raw text, as a named tuple.

    Attributes
    ----------
    text : str
    start, end : int
        Offsets that slice it from the whole text.
    """

    text: str
    start: int
    end: int


def tokenize(text: str, *, tokenizer: str = "words") -> list[Token]:
    """Cut a text into tokens, each with its `text`, `start` and `end`.

    Every character but white space is in exactly one token.

    Parameters
    ----------
    text : str
    tokenizer : {"words", "characters", "spaces"}
        ``"words"`` parts words from punctuation, and keeps numbers, web and email addresses and
        emoji whole. Each Chinese or Japanese character is a token. ``"characters"`` makes a token
        of each character, and ``"spaces"`` cuts only at white space.

    Examples
    --------
    >>> [token.text for token in tokenize("Ada's fee: $1,024.50...")]
    ['Ada', "'", 's', 'fee', ':', '$', '1,024.50', '...']
    >>> tokenize("in Oslo.")[1]
    Token(text='Oslo', start=3, end=7)
    """
    check_text(text)
    return list(map(Token, *cut_with_offsets(Tokenizer(check_tokenizer(tokenizer)), text)))


def cut_with_offsets(cutter: Tokenizer, text: str) -> tuple[list[str], list[int], list[int]]:
    """The tokens, their starts and their ends."""
    words = cutter.cut(text)
    offsets = memoryview(cutter.take_offsets()).cast("q").tolist()
    return words, offsets[::2], offsets[1::2]


def check_one_column(needed: int) -> None:
    """Raw text gives a model only each token's own text."""
    if needed > 1:
        raise ValueError(
            f"the model needs {needed} columns for each token, so it cannot read raw text; for "
            "that, train one on the words alone, by naming their column with --columns"
        )


def check_text(text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"a text must be a string, got {brief(text)}")


def check_tokenizer(name: object) -> str:
    if not (isinstance(name, str) and name in TOKENIZERS):
        error = ValueError if isinstance(name, str) else TypeError
        raise error(f"tokenizer must be one of {', '.join(TOKENIZERS)}, got {brief(name)}")
    return str(name)
