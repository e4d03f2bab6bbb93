"""Feature templates, in CRF++'s syntax or Wapiti's. See docs/reference/templates.md."""

import codecs
import os
import re
import string
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fastcrf._native.encoding.regex import Regex
from fastcrf._native.encoding.templates import FUNCTIONS, Expander
from fastcrf.encoding.edges import EdgePrefixes
from fastcrf.encoding.macros import MAX_COLUMNS, MAX_ROW, USE_WAPITI, Line, macros_of, parse_line
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.regex import compile_regex

MAX_CHARACTERS = 100_000
MAX_TEMPLATES = 1000
MAX_VECTOR_LINES = 10

TemplateSource = str | os.PathLike[str]

# What each syntax reads at the places before a sequence, and then at those after it.
_MARKERS = {
    "crfpp": [f"_B{row:+}" for row in range(-MAX_ROW, MAX_ROW + 1) if row],
    "wapiti": [f"_x-{row}" for row in "#4321"] + [f"_x+{row}" for row in "1234#"],
}
SYNTAXES = tuple(_MARKERS)


class Syntax(NamedTuple):
    """How templates are read and applied."""

    name: str = "crfpp"
    is_foreign: bool = False  # they came in that program's model, and act just as they did there
    encoding: str = "utf-8"  # of the attributes that they make

    @property
    def is_wapiti(self) -> bool:
        return self.name == "wapiti"

    @property
    def program(self) -> str:
        return "Wapiti" if self.is_wapiti else "CRF++"

    def encoded(self, text: str) -> bytes:
        """A foreign model's text may hold stray bytes, as surrogates."""
        return text.encode(self.encoding, "surrogateescape" if self.is_foreign else "surrogatepass")


class VectorLine(NamedTuple):
    """It gives the attributes `name` + 0, 1, ...: the mean of the vectors at some places."""

    name: str
    places: tuple[tuple[int, int], ...]  # rows and columns


@dataclass(frozen=True, eq=False)
class Templates:
    syntax: Syntax
    lines: list[Line]  # that make attributes
    transition_lines: list[str]  # that pair labels whatever the tokens, such as a bare B
    edge_prefixes: EdgePrefixes
    lookups: list[tuple[int, str]]  # each column and lexicon that some macro pairs
    vector_lines: list[VectorLine]
    regexes: dict[str, Regex]


def check_syntax(name: object) -> str:
    if name not in SYNTAXES:
        raise ValueError(
            f"template_syntax must be {' or '.join(map(repr, SYNTAXES))}, got {name!r}"
        )
    return str(name)


def check_encoding(name: str) -> str:
    """Its usual name. Both programs look for the bytes of ASCII, so those must mean the same."""
    try:
        is_usable = string.printable.encode().decode(name, "replace") == string.printable
    except LookupError:
        raise ValueError(f"there is no text encoding called {name!r}") from None
    if not is_usable:
        raise ValueError(f"neither Wapiti nor CRF++ can train on text in {name}")
    return codecs.lookup(name).name.removesuffix("-sig")


def template_text(source: TemplateSource, syntax: Syntax) -> str:
    """The checked text of a preset, of a file or of templates written out."""
    if isinstance(source, os.PathLike):
        try:
            with open(source, encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
            parse(text, syntax)
        except UnicodeDecodeError:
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
    parse(text := PRESETS.get(source, source), syntax)
    return text


@lru_cache(16)
def parse(text: str, syntax: Syntax) -> Templates:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"templates must be at most {MAX_CHARACTERS:,} characters in all")
    lines, vector_lines, regexes = list[Line](), list[VectorLine](), dict[str, Regex]()
    for number, written in enumerate(_statements(text, syntax), 1):
        if not written:
            continue
        try:
            _check_kind(written, syntax)
            macros = macros_of([line := parse_line(written, syntax.is_wapiti)])
            for regex in [each for m in macros for _, each in m.functions if isinstance(each, str)]:
                regexes[regex] = compile_regex(syntax.encoded(regex), overcounts=syntax.is_foreign)
            if any(macro.is_vector for macro in macros):
                vector_lines.append(_vector_line(line, vector_lines))
            else:
                lines.append(line)
        except ValueError as error:
            raise ValueError(f"line {number} of the templates: {error}") from None

    starts = [str(line[0]) for line in lines if len(line) > 1] + [v.name for v in vector_lines]
    prefixes = EdgePrefixes.of_templates(starts)
    # If a line with macros could make the same text, the two must share their weights.
    bare = [str(line[0]) for line in lines if len(line) == 1]
    transition_lines = [each for each in bare if each[0] in "Bb*" and not prefixes.match(each)]
    no_attributes = {each for each in transition_lines if each[0] != "*"}
    lines = [line for line in lines if len(line) > 1 or line[0] not in no_attributes]

    count, least = len(lines) + len(vector_lines), int(not syntax.is_foreign)
    if not least <= count <= MAX_TEMPLATES:
        raise ValueError(
            f"expected from 1 to {MAX_TEMPLATES:,} U lines, such as U00:%x[0,0], got {count:,}"
        )
    lookups = {(m.column or 0, m.lexicon): None for m in macros_of(lines) if m.lexicon}
    return Templates(
        syntax, lines, transition_lines, prefixes, list(lookups), vector_lines, regexes
    )


def _statements(text: str, syntax: Syntax) -> list[str]:
    """Each line, without what its syntax ignores."""
    if syntax.is_foreign:  # its attributes have any stray spaces that its templates had
        lines = text.split("\n")
    else:
        lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if syntax.is_wapiti:
        lines = [line.partition("#")[0].strip(string.whitespace) for line in lines]
        return [line[:1].lower() + line[1:] for line in lines]
    lines = lines if syntax.is_foreign else [line.strip() for line in lines]
    return ["" if line.startswith("#") else line for line in lines]


def _check_kind(line: str, syntax: Syntax) -> None:
    if syntax.is_wapiti:
        if line[0] not in "ub*":
            raise ValueError(f"expected a line that starts with u, b, * or #, got {line[:60]!r}")
        return
    # A line such as Bias is more likely a slip than a name for the transitions.
    is_b_line = "%" in line or syntax.is_foreign or not line[1:2].isalpha()
    if not (line[0] == "U" or (line[0] == "B" and is_b_line)):
        raise ValueError(
            f"expected a U line, a B line with macros, a bare B or a # comment, got {line[:60]!r}"
            + f"; {USE_WAPITI}" * (line[0] in "ub*")
        )


def _vector_line(parts: Line, earlier: list[VectorLine]) -> VectorLine:
    name, macros = str(parts[0]), macros_of([parts])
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


@lru_cache(16)
def columns_used(templates: Templates, width: int) -> int:
    """How many of the `width` columns of a token the templates need."""
    columns = [macro.column for macro in macros_of(templates.lines)]
    columns += [column for line in templates.vector_lines for _, column in line.places]
    return max((width if column is None else column + 1 for column in columns), default=1)


@lru_cache(16)
def expander_for(templates: Templates, width: int, exact: bool) -> Expander:
    """For tokens of `width` columns. Unless `exact`, they may lack the last, if unused."""
    if not 1 <= width <= MAX_COLUMNS:
        raise ValueError(f"a token must have from 1 to {MAX_COLUMNS:,} columns, got {width:,}")
    if (used := columns_used(templates, width)) > width:
        raise ValueError(
            f"the templates read column {used - 1}, but a token's last column is {width - 1}; "
            "they count from 0, and the label is not among them"
        )
    views: dict[tuple[int, int, int], int] = {}  # their numbers, by function, source and argument
    pieces, syntax = [], templates.syntax
    regex_numbers = {regex: number for number, regex in enumerate(templates.regexes)}
    made_columns = {lookup: used + index for index, lookup in enumerate(templates.lookups)}
    for line in templates.lines:
        macros, literals = macros_of([line]), [syntax.encoded(str(each)) for each in line[::2]]
        repeats = any(macro.column is None for macro in macros)
        for extra in range(1, width) if repeats else [0]:
            for literal, macro in zip(literals, macros):  # noqa: B905
                column = extra if macro.column is None else macro.column
                if macro.lexicon:
                    column = made_columns[column, macro.lexicon]
                view = column
                for function, given in [(FUNCTIONS["column"], 0), *macro.functions]:
                    argument = regex_numbers[given] if isinstance(given, str) else given
                    view = views.setdefault((function, view, argument), len(views))
                pieces.append([literal, view, macro.row, macro.is_absolute, macro.condition, False])
            if ending := literals[-1] + b"@%d" % extra * repeats:
                pieces.append([ending, -1, 0, False, 0, False])
            pieces[-1][-1] = True  # which ends the name
    # Another program's model does not say how many columns its tokens had.
    fewest, most = (used, MAX_COLUMNS) if syntax.is_foreign else (width if exact else used, width)
    markers, regexes = _MARKERS[syntax.name], list(templates.regexes.values())
    return Expander(list(views), pieces, markers, regexes, used, fewest, most)
