"""Plain text: a sequence a line, with spaces between its words."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from fastcrf._native.encoding.tokenizer import Tokenizer
from fastcrf.corpus.lines import Source, display_name
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.layout import FileLayout
from fastcrf.encoding.tokenizer import check_one_column


def read(source: Source, request: Request) -> Iterator[Sentence]:
    path, comment = source.path, request.comment
    if request.labelled:
        raise ValueError(
            f"{display_name(path)}: plain text has no labels; name their file with --labels-from"
            + ", or learn the text's spaces with --segment" * (request.token_columns is None)
        )
    if not request.segment:
        check_one_column(request.token_columns or 1)
    layout = FileLayout("text")
    characters = request.trained_on and request.trained_on.characters and not request.segment
    cut: Callable[[str], list[str]]
    cut = re.compile(r"[^ \t]" if characters else r"[^ \t]+").findall
    if request.tokenizer and not request.segment:
        cut = partial(_cut, request.tokenizer)
    for number, line in enumerate(source.lines(), source.first_line):
        if comment and line.startswith(comment):
            yield Sentence([], [], [], path, number, [line], layout)
        elif tokens := cut(line):
            yield Sentence(tokens, [], [number] * len(tokens), path, number, [line], layout)


def _cut(tokenizer: str, line: str) -> list[str]:
    """With a new tokenizer for each line, as one keeps the offsets of all that it cuts."""
    return Tokenizer(tokenizer).cut(line)


def characters_of(words: Iterable[str]) -> tuple[list[str], list[str]]:
    """The characters, each labelled as a word's Beginning, Middle or End, or as a Single one."""
    words = list(words)
    return list("".join(words)), list("".join(map(_labels_of_length, map(len, words))))


@lru_cache(64)
def _labels_of_length(length: int) -> str:
    return "B" + "M" * (length - 2) + "E" if length > 1 else "S" * length


def words_of(characters: Iterable[str], labels: Iterable[object]) -> str:
    """The text, with a space after each word but the last."""
    pairs = zip(characters, labels, strict=True)
    return "".join(each + " " * (label in ("E", "S")) for each, label in pairs).removesuffix(" ")
