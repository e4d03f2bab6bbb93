"""Judges what was read, whatever the format: does it look like tokens and their labels?"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from fastcrf.chain.schemes import is_entity_tag, strays
from fastcrf.corpus.header import TOKEN_NAMES
from fastcrf.corpus.request import Request
from fastcrf.corpus.sample import Sample
from fastcrf.encoding.errors import brief

_LABEL_NAME = re.compile(r"(?i)(\w*_)?(labels?|tags?|ner|u?pos)")
_NUMBER = re.compile(r"\d+([-.]\d+)*")
_COLUMNS = "choose the columns with --columns and --label"

# What is left in every token, and in every label too if a mark alone might be the token's own.
_LEFTOVERS = [
    (re.compile(r'".*"'), False, "are in quotes"),
    (re.compile(r".+[,;]|.*[,;].*[,;].*|.+[,;]\D+"), False, "have commas or semicolons in them"),
    (re.compile(r".+/.+"), True, "have a / in them"),
    (re.compile(r".+_[^a-z\d]+"), True, "have a _ in them"),
    (re.compile(r".+\|.+"), True, "have a | in them"),
]


class Doubt(NamedTuple):
    problem: str
    remedy: str  # in general terms, for when no options are found that settle it
    settled_by: tuple[str, ...] = ()  # options by which the user vouches for what was read
    line: int | None = None  # by default the first token's

    def stands(self, request: Request) -> bool:
        if self.settled_by and request.trained_on and request.trained_on.unusual:
            return False
        return all(getattr(request, name) in (None, ()) for name in self.settled_by)


class HeaderDoubt(Doubt):
    pass


def doubts(sample: Sample) -> Iterator[Doubt]:
    """The one that explains the most comes first."""
    if sample.words:
        for judge in (_about_rows, _about_tokens, _about_labels, _about_sequences):
            yield from judge(sample)


def _about_rows(sample: Sample) -> Iterator[Doubt]:
    request, table, labels = sample.request, sample.table, sample.labels
    if request.encoding and request.encoding != "utf-8" and (garbled := _garbled(sample)):
        problem = f"{brief(garbled)} looks like UTF-8, read as {request.encoding}"
        yield Doubt(problem, "pass --encoding utf-8", ("encoding",))
    if not sample.cells or table is None:
        return
    first = [column[0] for column in sample.cells]
    problem = f"the first row, {brief(first)}, looks like a header"
    remedy = "pass --header" if table.heading is None else "keep one line of names, at the top"
    has_names = any(map(_LABEL_NAME.fullmatch, first)) and TOKEN_NAMES & set(map(str.lower, first))
    if labels and strays(set(labels)) == labels[:1] and labels[0] not in labels[1:]:
        yield HeaderDoubt(problem, remedy, ("header",) * (table.heading is None))
    elif has_names:
        yield HeaderDoubt(problem, remedy, ("header", "format") * (table.heading is None))
    if table.heading and any(is_entity_tag(name) and name != "O" for name in table.names):
        problem = f"the header, {brief(list(table.names))}, looks like a row"
        yield Doubt(problem, "pass --no-header", line=table.line)
    for number, row in sample.comments:
        if len(row) == table.width and (not labels or row[table.choice.label[0]] in labels):
            problem = f"{brief(row)} is left out as a comment, but looks like a row"
            yield Doubt(problem, "give --comment a longer start, which no token has", line=number)
            break
    if 2 * sample.blank_tokens >= len(sample.words):
        yield Doubt("many rows have no token", _COLUMNS, ("columns",))


def _garbled(sample: Sample) -> str | None:
    """A word, if the text is also valid UTF-8, which that of another encoding hardly ever is."""
    words = [word for word in sample.words if not word.isascii()]
    with suppress(UnicodeError):
        text = " ".join(words)
        if text.encode(str(sample.request.encoding)).decode() not in (text, "\ufeff" + text):
            return words[0]
    return None


def _about_tokens(sample: Sample) -> Iterator[Doubt]:
    words, labels, format = sample.words, sample.labels, sample.layout.format
    shown = f"such as {brief(words[0])}"
    if format == "crfsuite":
        if holds_tags(words):
            problem = f"the first attribute of each token looks like a tag, {shown}"
            yield Doubt(problem, "in CRFsuite's format the label comes first on each line")
        return
    if len(words) > 1 or labels:
        for pattern, in_labels_too, what in _LEFTOVERS:
            cells = [*words, *map(str, labels)] if in_labels_too else words
            if _nearly_all(pattern.fullmatch, cells):
                remedy = "name the file's layout with --format"
                yield Doubt(f"the tokens {what}, {shown}", remedy, ("format", "columns"))
    if format == "columns":
        if '""""' in words:
            problem = 'the token \'""""\' looks like a quote as CSV writes it'
            yield Doubt(problem, "pass --format csv", ("format",))
        if labels and all(
            _nearly_all(re.compile(r".+[=:].+").fullmatch, c) for c in sample.cells[1:]
        ):
            problem = (
                f"every column but the first looks like attributes, such as {brief(labels[0])}"
            )
            yield Doubt(problem, "pass --format crfsuite", ("format", "columns", "label"))
    for column in sample.inputs:
        if _nearly_all(re.compile(r"\S+ \d+ [\d; ]+").fullmatch, column):
            problem = f"an input column holds offsets, such as {brief(column[0])}, and not tokens"
            yield Doubt(problem, "give each token of the text a row", ("columns",))
    if _nearly_all(lambda word: word.count(" ") > 1, words, 1 / 2) or (
        labels and _nearly_all(lambda label: " " in str(label), labels, 1 / 2) and " " in words[0]
    ):
        remedy = "if a row has a sentence and a label for each word, pass --format parallel"
        yield Doubt(f"the tokens look like whole sentences, {shown}", remedy, ("columns",))
    if len(sample.cells) > 1 + bool(labels) and (are_numbers(words) or names_sequences(words)):
        yield Doubt(f"the tokens are numbers, {shown}", _COLUMNS, ("columns",))
    for name, column in zip(sample.layout.columns, sample.inputs, strict=False):
        if holds_tags(column):
            example = brief(max(column, key=lambda cell: (is_entity_tag(cell), cell != "O")))
            problem = f"the input column {name} holds tags, such as {example}"
            yield Doubt(problem, _COLUMNS, ("columns", "label"))


def _about_labels(sample: Sample) -> Iterator[Doubt]:
    labels = [str(label) for label in sample.labels]
    if labels and look_like_words(labels, sample.words):
        problem = f"the labels look like words, such as {brief(labels[:3])}"
        remedy = _COLUMNS
        if sample.layout.format == "crfsuite":
            remedy = "in CRFsuite's format the label comes first on each line"
        yield Doubt(problem, remedy, ("columns", "label"))
    if labels and not holds_tags(labels):
        for name, column in sample.unread.items():
            if holds_tags(column) and set(column) != {"O"}:
                problem = f"column {name} holds tags and is not read, while the labels are not tags"
                yield Doubt(problem, f"pass --label {name}", ("label",))


def _about_sequences(sample: Sample) -> Iterator[Doubt]:
    is_plain = sample.layout.format == "columns" and sample.layout.sequence is None
    if (index := sequence_column(sample)) is not None:
        problem = f"the rows make one sequence, but column {index + 1} seems to name several"
        yield Doubt(problem, f"pass --sequence {index + 1}", ("columns", "label"))
    least = 50 if is_plain or sample.layout.format in ("conllu", "json", "jsonl", "crfsuite") else 3
    if len(sample.words) >= least and max(sample.lengths) == 1:
        remedy = "look for blank lines between the rows, or name the file's layout with --format"
        settled_by = ("format",) * (sample.layout.sequence is None)
        yield Doubt("every sequence has just one token", remedy, settled_by)


def _nearly_all(test: Callable[[Any], Any], cells: Sequence[Any], share: float = 0.9) -> bool:
    """Whether more than that share pass. Most columns are far from it, and soon show it."""
    if not any(map(test, cells[:: len(cells) // 20 + 1])):
        return False
    return sum(count for cell, count in Counter(cells).items() if test(cell)) > share * len(cells)


def holds_tags(cells: Sequence[str]) -> bool:
    """Those of entities. Syntactic chunks, as in CoNLL-2003, are a usual input."""
    is_chunks = not {"B-NP", "I-NP", "B-NC", "I-NC"}.isdisjoint(cells)
    return not is_chunks and len(cells) > 1 and _nearly_all(is_entity_tag, cells, 2 / 3)


def are_numbers(cells: Sequence[str]) -> bool:
    return _nearly_all(_NUMBER.fullmatch, cells)


def look_like_words(labels: Sequence[str], words: Sequence[str]) -> bool:
    """Words keep coming new, and tags soon repeat. Letters may have more labels than kinds."""
    if len(labels) < 25 or holds_tags(labels):
        return False
    kinds, word_kinds = len(set(labels)), len(set(words))
    if kinds >= max(25, 0.15 * len(labels), 0.75 * word_kinds):
        return True
    is_text = _nearly_all(lambda label: label != label.upper(), labels, 1 / 2)
    return is_text and kinds >= max(12, 1.5 * word_kinds) and max(map(len, words)) > 1


def names_sequences(cells: Sequence[str]) -> bool:
    """Whether they are numbered names that each last for some rows, written out or left blank."""
    names = [name for name, _ in groupby(filter(None, cells))]
    return (
        bool(cells[0])
        and 2 <= len(names) <= len(cells) / 2
        and 2 * len(set(names)) > len(names)
        and all(re.search(r"\d", name) and not is_entity_tag(name) for name in names)
    )


def sequence_column(sample: Sample) -> int | None:
    """If the rows make one sequence, the column that would make the most."""
    if (
        len(sample.lengths) > 1
        or sample.layout.sequence
        or len(sample.cells) < 2 + bool(sample.labels)
    ):
        return None
    found = [index for index, column in enumerate(sample.cells) if names_sequences(column)]
    return max(found, key=lambda index: len(set(sample.cells[index])), default=None)
