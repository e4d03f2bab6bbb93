"""Feature templates: CRF++'s syntax, with functions. See docs/command-line.md."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from fastcrf._native.encoding.templates import CONDITIONS, FUNCTIONS, Expander
from fastcrf.encoding.presets import PRESETS

MAX_CHARACTERS = 100_000
MAX_TEMPLATES = 1000
MAX_ROW = 99
MAX_COLUMNS = 1000

TemplateSource = str | os.PathLike[str]
_Functions = tuple[tuple[int, int], ...]


class _Macro(NamedTuple):
    row: int
    column: int | None  # None is each column after the first
    functions: _Functions
    condition: int


class Templates(NamedTuple):
    """Each of `lines` alternates literal text with macros, and starts and ends with text."""

    lines: list[list[str | _Macro]]
    transitions: bool


def template_text(source: TemplateSource) -> str:
    """The checked text of a preset, of a file or of templates written out."""
    if isinstance(source, os.PathLike):
        try:
            with open(source, encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
            parse(text)
        except UnicodeError:
            raise ValueError(f"{os.fspath(source)}: templates must be saved as UTF-8") from None
        except ValueError as error:
            raise ValueError(f"{os.fspath(source)}: {error}") from None
        return text
    if not isinstance(source, str):
        raise TypeError(f"templates must be a string or a Path, got {type(source).__name__}")
    if source not in PRESETS and "%" not in source and "\n" not in source:
        raise ValueError(
            f"templates must be a preset ({', '.join(PRESETS)}), the text of templates or a "
            f"pathlib.Path, got {source[:60]!r}"
        )
    parse(text := PRESETS.get(source, source))
    return text


@lru_cache(16)
def parse(text: str) -> Templates:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"templates must be at most {MAX_CHARACTERS:,} characters in all")
    lines, transitions = [], False
    for number, written in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = written.strip()
        try:
            if line.startswith("U"):
                lines.append(_parse_line(line))
            elif line.startswith("B") and "%" in line:
                raise ValueError(
                    "B with macros is not supported, as transitions cannot depend on the tokens; "
                    "make it a U line, and keep a bare B"
                )
            elif re.fullmatch(r"B\d*:?", line):
                transitions = True
            elif line and not line.startswith("#"):
                raise ValueError(f"expected a U line, a bare B or a # comment, got {line[:60]!r}")
        except ValueError as error:
            raise ValueError(f"line {number} of the templates: {error}") from None
    if not 1 <= len(lines) <= MAX_TEMPLATES:
        raise ValueError(
            f"expected from 1 to {MAX_TEMPLATES:,} U lines, such as U00:%x[0,0], got {len(lines):,}"
        )
    return Templates(lines, transitions)


def _parse_line(line: str) -> list[str | _Macro]:
    parts = re.split(r"(%x\[[^\]%]*\])", line)
    for text in parts[::2]:
        if "%" in text:
            raise ValueError(f"expected %x[row,column], got {text[text.index('%') :][:60]!r}")
    return [_parse_macro(part) if index % 2 else part for index, part in enumerate(parts)]


def _parse_macro(macro: str) -> _Macro:
    place, *names = macro[3:-1].replace(" ", "").split("|")
    if not (found := re.fullmatch(r"([-+]?[0-9]{1,9}),([0-9]{1,9}|\*)", place)):
        raise ValueError(f"expected %x[row,column], got {macro[:60]!r}")
    row, column = int(found[1]), None if found[2] == "*" else int(found[2])
    if abs(row) > MAX_ROW or (column or 0) >= MAX_COLUMNS:
        raise ValueError(
            f"a row must be from -{MAX_ROW} to {MAX_ROW} and a column below {MAX_COLUMNS:,}, "
            f"got {macro[:60]}"
        )
    condition = names.pop() if names and names[-1] and names[-1] in CONDITIONS else ""
    return _Macro(row, column, tuple(map(_parse_function, names)), CONDITIONS[condition])


def _parse_function(name: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(lower|shape)|(prefix|suffix)([1-9][0-9]?)", name)):
        raise ValueError(
            "expected lower, shape, prefix1 to prefix99 or suffix1 to suffix99, and last of all "
            f"inside or outside, got {name[:60]!r}"
        )
    return FUNCTIONS[found[1] or found[2]], int(found[3] or 0)


@lru_cache(16)
def columns_used(text: str, width: int) -> int:
    """How many of the `width` columns of a token the templates need."""
    macros = [part for line in parse(text).lines for part in line if isinstance(part, _Macro)]
    return max((width if m.column is None else m.column + 1 for m in macros), default=1)


@lru_cache(16)
def expander_for(text: str, width: int, exact: bool) -> Expander:
    """For tokens of `width` columns. Unless `exact`, they may lack the last, if unused."""
    if not 1 <= width <= MAX_COLUMNS:
        raise ValueError(f"a token must have from 1 to {MAX_COLUMNS:,} columns, got {width:,}")
    if (used := columns_used(text, width)) > width:
        raise ValueError(
            f"the templates read column {used - 1}, but a token's last column is {width - 1}; "
            "they count from 0, and the label is not among them"
        )
    views: dict[tuple[int, _Functions], int] = {}
    pieces = []
    for line in parse(text).lines:
        macros = [part for part in line if isinstance(part, _Macro)]
        repeats = any(macro.column is None for macro in macros)
        for extra in range(1, width) if repeats else [0]:
            for literal, (row, column, functions, condition) in zip(line[::2], macros):  # noqa: B905
                view = extra if column is None else column, functions
                pieces.append((literal, views.setdefault(view, len(views)), row, condition))
            pieces.append((f"{line[-1]}@{extra}" if repeats else line[-1], -1, 0, 0))
    return Expander(list(views), pieces, width if exact else used, width)
