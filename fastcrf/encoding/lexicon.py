"""Lexicons: lists of phrases, and tables with a value for each word."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from fastcrf._native.encoding.tokenizer import Tokenizer
from fastcrf.encoding.errors import brief

MAX_ENTRY = 1000  # characters. It bounds the work of matching at each token.
NAME = re.compile(r"[\w.-]{1,60}")

LISTED, UNLISTED = "B", "O"  # what a phrase of a list gives its first token, and what no match does
_STARTS_LONGER = ""  # in place of a value, for the first words of a phrase


@dataclass(frozen=True)
class Lexicon:
    """Entries and tokens are both cut by `tokenizer`, and compared with a space at each cut.

    So "St. Louis" matches whether or not a corpus has made a token of the full stop.
    """

    entries: dict[str, str]
    tokenizer: str

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str | None]], *, by_characters: bool) -> Self:
        """From (entry, value), with None in a list. An entry's different values are joined."""
        pairs = list(pairs)
        tokenizer = "characters" if by_characters else "words" if _are_phrases(pairs) else "spaces"
        cutter, entries = Tokenizer(tokenizer), dict[str, str]()
        for entry, given in pairs:
            if len(entry) > MAX_ENTRY:
                raise ValueError(f"an entry may have {MAX_ENTRY:,} characters, got {brief(entry)}")
            key, value = " ".join(cutter.cut(entry)), LISTED if given is None else given
            cutter.take_offsets()
            if key and (old := entries.setdefault(key, value)) != value:
                entries[key] = "|".join(sorted({*old.split("|"), value}))
        if not entries:
            raise ValueError("there are no entries")
        return cls(entries, tokenizer)

    def check(self) -> Self:
        """For one from a file. Spaces at the cuts may have doubled an entry's length."""
        pairs = self.entries.items()
        if not all(0 < len(key) <= 2 * MAX_ENTRY and type(value) is str for key, value in pairs):
            raise ValueError("a lexicon has an entry that is too long, or a value that is no text")
        return self

    @property
    def is_list(self) -> bool:
        return all(value == LISTED for value in self.entries.values())

    @property
    def has_paths(self) -> bool:
        """Whether the values are paths in a tree of clusters, so that their prefixes mean much."""
        values = set(self.entries.values())
        return len(values) > 2 and not any(value.strip("01|") for value in values)

    def match(self, words: list[str]) -> list[str]:
        """For each token: its entry's value, that after I- if the entry began earlier, or O."""
        cut = Tokenizer(self.tokenizer).cut
        is_by_words = self.tokenizer != "characters"
        written = [
            word if is_by_words and word.isascii() and word.isalnum() else " ".join(cut(word))
            for word in words
        ]
        found = [*self._matches(written), *self._matches(list(map(str.lower, written)))]
        values, is_taken = [UNLISTED] * len(words), bytearray(len(words))
        for start, size, value in sorted(found, key=lambda each: (-each[1], each[0])):
            if not any(is_taken[start : start + size]):
                is_taken[start : start + size] = b"\1" * size
                values[start : start + size] = [value, *[_continued(value)] * (size - 1)]
        return values

    def _matches(self, words: list[str]) -> Iterator[tuple[int, int, str]]:
        """The first token, the number of tokens and the value of every entry that is there."""
        look_up = self._with_beginnings.get
        for start, value in enumerate(map(look_up, words)):
            if value is None:
                continue
            phrase, end = words[start], start + 1
            while value is not None:
                if value != _STARTS_LONGER:
                    yield start, end - start, value
                if end == len(words):
                    break
                phrase, end = f"{phrase} {words[end]}", end + 1
                value = look_up(phrase)

    @cached_property
    def _with_beginnings(self) -> dict[str, str]:
        beginnings = {}
        for entry in self.entries:
            while (entry := entry.rpartition(" ")[0]) and entry not in beginnings:
                beginnings[entry] = _STARTS_LONGER
        return beginnings | self.entries if beginnings else self.entries


def _continued(value: str) -> str:
    return "I" if value == LISTED else f"I-{value}"


def _are_phrases(pairs: list[tuple[str, str | None]]) -> bool:
    """Or are they single words in numbered clusters? There "it.I" must not match "it. I"."""
    if any(not (value or "").isdecimal() or " " in entry.strip() for entry, value in pairs):
        return True
    cut = Tokenizer("words").cut  # Chinese and Japanese phrases have no spaces to show them
    sample = [entry for entry, _ in pairs[:: len(pairs) // 1000 + 1]]
    return 2 * sum(entry.isalpha() and len(cut(entry)) > 1 for entry in sample) > len(sample)
