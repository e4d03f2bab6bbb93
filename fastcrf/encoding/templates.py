"""Feature templates: CRF++'s syntax, with functions. See docs/command-line.md."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from fastcrf._native.encoding.templates import CONDITIONS, FUNCTIONS, Expander
from fastcrf.encoding import lexicon
from fastcrf.encoding.presets import PRESETS

MAX_CHARACTERS = 100_000
MAX_TEMPLATES = 1000
MAX_ROW = 99
MAX_COLUMNS = 1000
MAX_VECTOR_LINES = 10

TemplateSource = str | os.PathLike[str]
_Functions = tuple[tuple[int, int], ...]


class _Macro(NamedTuple):
    row: int
    column: int | None  # None is each column after the first
    functions: _Functions
    condition: int
    lexicon: str | None = None  # whose value for the column's text takes the place of that text
    is_vector: bool = False


class VectorLine(NamedTuple):
    """It gives the attributes `name` + 0, 1, ...: the mean of the vectors at some places."""

    name: str
    places: tuple[tuple[int, int], ...]  # rows and columns


class Templates(NamedTuple):
    """Each of `lines` alternates literal text with macros, and starts and ends with text."""

    lines: list[list[str | _Macro]]
    transitions: bool
    lookups: list[tuple[int, str]]  # each column and lexicon that some macro pairs
    vector_lines: list[VectorLine]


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
    lines, transitions, vector_lines = [], False, list[VectorLine]()
    for number, written in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = written.strip()
        try:
            if line.startswith("U"):
                parts = _parse_line(line)
                if any(macro.is_vector for macro in _macros([parts])):
                    vector_lines.append(_vector_line(parts, vector_lines))
                else:
                    lines.append(parts)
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
    if not 1 <= (count := len(lines) + len(vector_lines)) <= MAX_TEMPLATES:
        raise ValueError(
            f"expected from 1 to {MAX_TEMPLATES:,} U lines, such as U00:%x[0,0], got {count:,}"
        )
    lookups = {(m.column or 0, m.lexicon): None for m in _macros(lines) if m.lexicon}
    return Templates(lines, transitions, list(lookups), vector_lines)


def _macros(lines: list[list[str | _Macro]]) -> list[_Macro]:
    return [part for line in lines for part in line if isinstance(part, _Macro)]


def _vector_line(parts: list[str | _Macro], earlier: list[VectorLine]) -> VectorLine:
    name, macros = str(parts[0]), _macros([parts])
    if not all(macro.is_vector for macro in macros):
        raise ValueError("a vector cannot be joined with text; give it a line of its own")
    for line in earlier:  # numbers are put after the names, so Uv and Uv1 would both make Uv10
        shorter, longer = sorted([line.name, name], key=len)
        if re.fullmatch(re.escape(shorter) + "[0-9]*", longer):
            raise ValueError(
                f"each line with vectors needs a name of its own, that is not another with digits "
                f"after it; got {line.name!r} and {name!r}"
            )
    if len(earlier) == MAX_VECTOR_LINES:
        raise ValueError(f"at most {MAX_VECTOR_LINES} lines may have vectors")
    return VectorLine(name, tuple((macro.row, macro.column or 0) for macro in macros))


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
    is_vector, looked_up = names == ["vector"], None
    if names and (found := re.fullmatch(f"lexicon:({lexicon.NAME.pattern})", names[0])):
        looked_up = found[1]
    if is_vector or looked_up:
        if column is None:
            raise ValueError(f"a lexicon or a vector takes one column, got {macro[:60]!r}")
        del names[0]
    condition = names.pop() if names and names[-1] and names[-1] in CONDITIONS else ""
    functions = tuple(map(_parse_function, names))
    return _Macro(row, column, functions, CONDITIONS[condition], looked_up, is_vector)


def _parse_function(name: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(lower|shape)|(prefix|suffix)([1-9][0-9]?)", name)):
        raise ValueError(
            "expected lower, shape, prefix1 to prefix99 or suffix1 to suffix99, and last of all "
            f"inside or outside, got {name[:60]!r}; lexicon:NAME comes first, and vector alone"
        )
    return FUNCTIONS[found[1] or found[2]], int(found[3] or 0)


@lru_cache(16)
def columns_used(text: str, width: int) -> int:
    """How many of the `width` columns of a token the templates need."""
    templates = parse(text)
    columns = [macro.column for macro in _macros(templates.lines)]
    columns += [column for line in templates.vector_lines for _, column in line.places]
    return max((width if column is None else column + 1 for column in columns), default=1)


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
    views: dict[tuple[int, int, int], int] = {}  # their numbers, by function, source and size
    pieces, templates = [], parse(text)
    made_columns = {lookup: used + index for index, lookup in enumerate(templates.lookups)}
    for line in templates.lines:
        macros = _macros([line])
        repeats = any(macro.column is None for macro in macros)
        for extra in range(1, width) if repeats else [0]:
            for literal, macro in zip(line[::2], macros):  # noqa: B905
                column = extra if macro.column is None else macro.column
                if macro.lexicon:
                    column = made_columns[column, macro.lexicon]
                view = column
                for function, size in [(FUNCTIONS["column"], 0), *macro.functions]:
                    view = views.setdefault((function, view, size), len(views))
                pieces.append([literal, view, macro.row, macro.condition, False])
            if ending := f"{line[-1]}@{extra}" if repeats else line[-1]:
                pieces.append([ending, -1, 0, 0, False])
            pieces[-1][-1] = True  # which ends the name
    return Expander(list(views), pieces, used, width if exact else used, width)
