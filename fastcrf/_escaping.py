"""Users' text, where it is written for a terminal or as a cell of a row."""

import re

# What ends a line or a field, or what a terminal acts on. Joiners and unusual spaces are text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def visible(value: object) -> str:
    """For people: with an escape for every character that they could not see."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def on_one_line(value: object) -> str:
    """For programs: as it is, but for control characters, which become escapes such as ``\\t``."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(value))


def as_cell(value: object, separator: str) -> str:
    """`on_one_line`, and exactly one cell of a row whose cells are parted by tabs or by spaces."""
    spaces = " " if separator == " " else "^ | $"  # those at a cell's edge are taken for padding
    return re.sub(spaces, r"\\x20", on_one_line(value)) or '""'


def json_on_one_line(text: str) -> str:
    """The same JSON, without the line ends and controls that JSON allows inside a string."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
