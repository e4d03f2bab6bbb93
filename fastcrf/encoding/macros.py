"""The macros of a template's line, in either syntax, brought to one form."""

import re
from typing import NamedTuple

from fastcrf._native.encoding.templates import CONDITIONS, FUNCTIONS
from fastcrf.encoding import lexicon

MAX_ROW = 99
MAX_COLUMNS = 1000

_OWN = re.compile(r"%x\[[^\]%]*\]")
_WAPITI = re.compile(
    r"""%(?P<kind>[xtm]) \[ (?P<at>@?)
    \s* (?P<row>[-+]? (?:0x[0-9a-f]{1,7} | 0[0-7]{0,9} | [1-9][0-9]{0,8})) ,
    \s* \+? (?P<column>[0-9]{1,9})
    (?: ,"(?P<regex>(?:[^"\\]|\\.)*)" )? \]""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
USE_WAPITI = "for Wapiti's patterns, pass template_syntax='wapiti' or --template-syntax wapiti"


class Macro(NamedTuple):
    row: int
    column: int | None  # None is each column after the first
    functions: tuple[tuple[int, int | str], ...]  # each with a size or a regex
    condition: int = CONDITIONS[""]
    lexicon: str | None = None  # whose value for the column's text takes the place of that text
    is_vector: bool = False
    is_absolute: bool = False  # row 1 is then the first token, and -1 the last


Line = list[str | Macro]
"""It alternates literal text with macros, and starts and ends with text."""


def parse_line(text: str, is_wapiti: bool) -> Line:
    parts, done = Line(), 0
    while (at := text.find("%", done)) >= 0:
        parts.append(text[done:at])
        wapitis = _WAPITI.match(text, at)
        if is_wapiti and wapitis:
            parts.append(_wapiti_macro(found := wapitis))
        elif (own := _OWN.match(text, at)) and (not is_wapiti or "|" in own[0] or "*" in own[0]):
            parts.append(_own_macro((found := own)[0], USE_WAPITI if wapitis else ""))
        elif is_wapiti:
            raise ValueError(
                f'expected %x[row,column], %t[row,column,"regex"] or %m[row,column,"regex"], got '
                f"{text[at:][:60]!r}" + "; a # starts a comment, even in quotes" * ('"' in text)
            )
        else:
            raise _malformed(text[at:], USE_WAPITI if wapitis else "")
        done = found.end()
    return [*parts, text[done:]]


def macros_of(lines: list[Line]) -> list[Macro]:
    return [part for line in lines for part in line if isinstance(part, Macro)]


def _malformed(macro: str, remedy: str) -> ValueError:
    return ValueError(f"expected %x[row,column], got {macro[:60]!r}{'; ' * bool(remedy)}{remedy}")


def _wapiti_macro(found: re.Match[str]) -> Macro:
    kind, row, column, regex = found["kind"], found["row"], int(found["column"]), found["regex"]
    if (regex is None) != (kind in "xX"):
        raise ValueError(
            f"%t and %m take a regex in quotes, and %x does not; got {found[0][:60]!r}"
        )
    if column >= MAX_COLUMNS:
        raise ValueError(f"a column must be below {MAX_COLUMNS:,}, got {found[0][:60]}")
    functions: list[tuple[int, int | str]] = []
    if regex is not None:
        functions.append((FUNCTIONS["test" if kind in "tT" else "match"], regex))
    if kind.isupper():
        functions.append((FUNCTIONS["ascii_lower"], 0))
    is_octal = re.match("[-+]?0[0-7]", row)  # as in C
    return Macro(
        int(row, 8 if is_octal else 0), column, tuple(functions), is_absolute=bool(found["at"])
    )


def _own_macro(macro: str, remedy: str) -> Macro:
    """CRF++'s, and any functions after bars."""
    place, *names = macro[3:-1].replace(" ", "").split("|")
    if not (found := re.fullmatch(r"([-+]?[0-9]{1,9}),([0-9]{1,9}|\*)", place)):
        raise _malformed(macro, remedy)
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
    functions = tuple(map(_function, names))
    return Macro(row, column, functions, CONDITIONS[condition], looked_up, is_vector)


def _function(name: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(lower|shape)|(prefix|suffix)([1-9][0-9]?)", name)):
        raise ValueError(
            "expected lower, shape, prefix1 to prefix99 or suffix1 to suffix99, and last of all "
            f"inside or outside, got {name[:60]!r}; lexicon:NAME comes first, and vector alone"
        )
    return FUNCTIONS[found[1] or found[2]], int(found[3] or 0)
