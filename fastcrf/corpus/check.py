"""Judges what was read, whatever the format: does it look like tokens and their labels?"""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from fastcrf.chain.schemes import is_entity_tag, strays
from fastcrf.corpus.header import TOKEN_NAMES
from fastcrf.corpus.json_records import LABEL_KEYS
from fastcrf.corpus.parallel import items_of
from fastcrf.corpus.request import Request
from fastcrf.corpus.sample import Sample
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.errors import brief

COMMENT_LIKE_A_ROW = (
    "this line is left out as a comment, but looks like a row",
    "give --comment a longer start, which no token has",
)
_CHOOSE = "choose the columns with --columns and --label"
_LABEL_FIRST = "in CRFsuite's format the label comes first on each line"
_LABEL_NAME = r"(?i)(\w*_)?(labels?|tags?|ner|u?pos)"

# What another layout leaves in every token, and whether the labels must have it too.
_LEFTOVERS = [
    (r'".*"', False, "are in quotes"),
    (r".+[,;]\D*|.*[,;].*[,;].*", False, "have commas or semicolons in them"),
    (r".+/.+", True, "have a / in them"),
    (r".+_[^a-z\d]+", True, "have a _ in them"),
    (r".+\|.+", True, "have a | in them"),
]


class Doubt(NamedTuple):
    problem: str
    remedy: str  # in general terms, for when no options are found that settle it
    settled_by: tuple[str, ...] = ()  # options, any of which vouches for what was read
    line: int | None = None  # by default the first token's

    @property
    def is_about_columns(self) -> bool:
        return "columns" in self.settled_by or "label" in self.settled_by

    def stands(self, request: Request) -> bool:
        if self.is_about_columns and request.trained_on and request.trained_on.unusual:
            return False
        return all(getattr(request, name) in (None, ()) for name in self.settled_by)


class HeaderDoubt(Doubt):
    """The first row looks like a header."""


def doubts(sample: Sample) -> Iterator[Doubt]:
    """The one that explains the most comes first."""
    yield from _about_text(sample)
    if sample.layout.format != "spans":  # which has no columns to mistake
        for judge in (_about_rows, _about_tokens, _about_labels, _about_sequences):
            yield from judge(sample)


def _about_text(sample: Sample) -> Iterator[Doubt]:
    """A model's encoding may not be this file's. Other text is hardly ever valid UTF-8."""
    encoding = sample.request.encoding or "utf-8"
    if encoding != "utf-8" and (words := [word for word in sample.words if not word.isascii()]):
        with suppress(UnicodeError):
            if not " ".join(words).encode(encoding).decode().endswith(words[-1]):
                problem = f"{brief(words[0])} looks like UTF-8, read as {encoding}"
                yield Doubt(problem, "pass --encoding utf-8", ("encoding",))


def _about_rows(sample: Sample) -> Iterator[Doubt]:
    table, labels = sample.table, sample.labels
    if not (table and sample.cells):
        return
    first = [column[0] for column in sample.cells]
    names_columns = TOKEN_NAMES & set(map(str.lower, first)) and _any_match(_LABEL_NAME, first)
    is_odd = any(map(_starts_with_a_stray, [labels] if labels else sample.cells))
    problem = f"the first row, {brief(first)}, looks like a header"
    if table.has_header and (is_odd or names_columns):
        yield Doubt(problem, "keep one line of names, at the top of the file")
    elif is_odd or names_columns:
        yield HeaderDoubt(problem, "pass --header", ("header",) if is_odd else ("header", "format"))
    if table.has_header and any(is_entity_tag(name) and name != "O" for name in table.names):
        problem = f"the header, {brief(list(table.names))}, looks like a row"
        yield Doubt(problem, "pass --no-header", line=table.line)
    for sentence in sample.sentences:
        for number in row_like_comments(sentence, labels):
            yield Doubt(*COMMENT_LIKE_A_ROW, line=number)
    if len(sample.starts) > 2 and _all_match("#+", sample.starts):
        yield Doubt("every sequence starts with the token #", "pass --comment '# '", ("format",))
    if (at := table.choice.sequence) is not None and holds_tags(sample.cells[at]):
        yield Doubt(
            f"column {at + 1} holds tags, and not the names of sequences", "check --sequence"
        )
    read = [sample.cells[at] for at in table.chosen]
    if sample.layout.format == "parallel" and all(_all_match('".*"', each) for each in read):
        yield Doubt(
            "the cells are in quotes, which are read as text",
            "pass --separator tab",
            ("separator",),
        )
    if 3 * sample.blank_tokens >= len(sample.cells[0]):
        yield Doubt("many rows have no token", _CHOOSE, ("columns",))


def _about_tokens(sample: Sample) -> Iterator[Doubt]:
    words, labels = sample.words, list(map(str, sample.labels))
    example = f"such as {brief(words[0])}"
    if sample.layout.format == "crfsuite":
        if holds_tags(words):
            yield Doubt(f"each token's first attribute looks like a tag, {example}", _LABEL_FIRST)
        return
    for pattern, in_labels_too, what in _LEFTOVERS if len(words) > 1 or labels else []:
        if _all_match(pattern, words + labels if in_labels_too else words):
            remedy = "name the file's layout with --format"
            yield Doubt(f"the tokens {what}, {example}", remedy, ("format", "columns"))
    is_columns = sample.layout.format == "columns"
    if is_columns and labels and all(_all_match(".+[=:].+", each) for each in sample.cells[1:]):
        problem = f"every column but the first looks like attributes, such as {brief(labels[0])}"
        yield Doubt(problem, "pass --format crfsuite", ("format", "columns", "label"))
    if are_sentences(words, 3) or (are_sentences(words) and are_sentences(labels)):
        remedy = "if a row has a sentence and a label for each word, pass --format parallel"
        yield Doubt(f"the tokens look like whole sentences, {example}", remedy, ("columns",))
    if len(sample.cells) > 1 + bool(labels) and are_ids(words):
        yield Doubt(f"the tokens are numbers or IDs, {example}", _CHOOSE, ("columns",))
    for name, column in zip(sample.layout.columns, sample.inputs, strict=False):
        if _all_match(r"\S+ \d+ [\d; ]+", column):
            problem = f"the input column {name} holds offsets, such as {brief(column[0])}"
            yield Doubt(problem, "give each token of the text a row", ("columns",))
        # O may be a flag's value too, so it takes typed tags, unless O is most of the tokens.
        is_mostly_o = column is words and len(words) > 1 and 2 * words.count("O") > len(words)
        if holds_tags(column) or is_mostly_o:
            tag = max(column, key=lambda cell: (is_entity_tag(cell), cell != "O"))
            problem = f"the input column {name} holds tags, such as {brief(tag)}"
            yield Doubt(problem, _CHOOSE, ("columns", "label"))


def _about_labels(sample: Sample) -> Iterator[Doubt]:
    labels = list(map(str, sample.labels))
    if not labels or holds_tags(labels):
        return
    if _look_like_words(labels, sample.words):
        remedy = _LABEL_FIRST if sample.layout.format == "crfsuite" else _CHOOSE
        problem = f"the labels look like words, such as {brief(labels[:3])}"
        yield Doubt(problem, remedy, ("columns", "label"))
    if (number := named_label_column(sample)) and number not in sample.layout.label:
        name = sample.layout.header[int(number) - 1]
        yield Doubt(
            f"the labels are not from the column {name!r}", f"pass --label {number}", ("label",)
        )
    for name in unread_tags(sample):
        problem = f"column {name} holds tags and is not read, while the labels are not tags"
        yield Doubt(problem, f"pass --label {name}", ("label",))


def _about_sequences(sample: Sample) -> Iterator[Doubt]:
    if number := sequence_column(sample):
        problem = f"the rows make one sequence, but column {number} seems to name several"
        yield Doubt(problem, f"pass --sequence {number}", ("columns", "label"))
    if max(sample.lengths) == 1:
        # Some formats show plainly where a sequence ends, so that only many short ones are odd.
        layout = sample.layout
        is_plain = layout.format not in ("csv", "tagged", "parallel") and not layout.sequence
        if len(sample.lengths) >= (50 if is_plain and layout.format != "text" else 3):
            remedy = "look for blank lines between the rows, or name the layout with --format"
            yield Doubt("every sequence has just one token", remedy, ("format",) * is_plain)


def row_like_comments(sentence: Sentence, labels: Container[Any]) -> Iterator[int]:
    """The lines that --comment left out, though they have a row's cells and one of its labels."""
    table = sentence.table
    if not (table and table.request.comment and sentence.layout.format == "columns"):
        return
    for number, text in enumerate(sentence.text, sentence.first_line):
        if text.startswith(table.request.comment):
            row = table.dialect.split(text)
            if len(row) != table.width:
                continue
            if table.request.labelled:
                if (label := row[table.choice.label[0]]) in labels or is_entity_tag(label):
                    yield number
            elif sentence.lines and number > sentence.lines[0]:
                yield number


def holds_tags(cells: Sequence[str]) -> bool:
    """Those of entities, and not just O. Syntactic chunks, as in CoNLL-2003, are a usual input."""
    if cells and cells[0] in ("B", "I", "O") and set(cells) == {"B", "I", "O"}:
        return True
    if not _most(is_entity_tag, cells, 2 / 3):
        return False
    kinds = set(cells) - {"O"}
    return any(map(is_entity_tag, kinds)) and kinds.isdisjoint(["B-NP", "I-NP", "B-NC", "I-NC"])


def unread_tags(sample: Sample) -> list[str]:
    """The columns that hold tags, and are neither input nor label."""
    return [name for name, column in sample.unread.items() if holds_tags(column)]


def named_label_column(sample: Sample) -> str | None:
    """The number of the one that a table's header calls as JSON's labels are called."""
    names = [name.casefold() for name in sample.table.names] if sample.table else []
    return next((str(names.index(key) + 1) for key in LABEL_KEYS if key in names), None)


def are_sentences(cells: Sequence[str], least_words: int = 2) -> bool:
    return _most(lambda cell: len(items_of(cell)) >= least_words, cells, 1 / 2)


def are_ids(cells: Sequence[str]) -> bool:
    return _all_match(r"\d+([-.]\d+)*", cells) or _name_sequences(cells)


def sequence_column(sample: Sample) -> str | None:
    """If the rows make one sequence, the number of the column that would make the most."""
    has_spare = len(sample.cells) > 1 + bool(sample.labels)
    if len(sample.lengths) > 1 or sample.layout.sequence or not has_spare:
        return None
    counts = {n: len(_runs(c)) for n, c in enumerate(sample.cells, 1) if _name_sequences(c)}
    return str(max(counts, key=counts.__getitem__)) if counts else None


def _name_sequences(cells: Sequence[str]) -> bool:
    """Whether they are names that each last for some rows, written out or left blank."""
    if len(cells) > 20 and all(a != b != "" for a, b in pairwise(cells[:20])):
        return False
    names = _runs(cells)
    if not 2 <= len(names) <= (len(cells) + 1) / 2 or any(map(is_entity_tag, names)):
        return False
    numbers = [re.findall(r"[0-9]{1,18}", name) for name in names[1:]]  # the first may be a header
    if not all(numbers):
        return len(set(names)) == len(names) >= 10
    # Each document may count its sentences afresh.
    steps = [int(after[-1]) - int(before[-1]) for before, after in pairwise(numbers)]
    return 2 * len(set(names)) > len(names) or steps.count(1) > 0.6 * len(steps)


def _runs(cells: Sequence[str]) -> list[str]:
    return [name for name, _ in groupby(filter(None, cells))]


def _starts_with_a_stray(cells: list[str]) -> bool:
    return (
        not is_entity_tag(cells[0])
        and cells.count(cells[0]) == 1
        and strays(set(cells)) == cells[:1]
    )


def _look_like_words(labels: Sequence[str], words: Sequence[str]) -> bool:
    """Words keep coming new, and tags soon repeat. Letters may have more labels than kinds."""
    kinds, word_kinds = len(set(labels)), len(set(words))
    if kinds >= max(25, 0.15 * len(labels), 0.75 * word_kinds):
        return True
    outnumber = len(labels) >= 25 and kinds >= max(12, 1.5 * word_kinds)
    return outnumber and max(map(len, words)) > 1 and _most(str.islower, labels, 1 / 2)


def _any_match(pattern: str, cells: Sequence[str]) -> bool:
    return any(re.fullmatch(pattern, cell[:200]) for cell in cells)


def _all_match(pattern: str, cells: Sequence[str]) -> bool:
    """All but a header or a few slips."""
    match = re.compile(pattern).fullmatch
    return _most(lambda cell: match(cell[:200]), cells, 0.9)


def _most(test: Callable[[str], Any], cells: Sequence[str], share: float) -> bool:
    """Whether more than that share pass. Most columns are far from it, and soon show it."""
    spread = cells[:: len(cells) // 16 + 1]
    if 4 * sum(map(bool, map(test, spread))) <= len(spread):
        return False
    return sum(count for cell, count in Counter(cells).items() if test(cell)) > share * len(cells)
