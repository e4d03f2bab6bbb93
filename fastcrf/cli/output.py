"""Text for people to read."""

import json
import sys
import unicodedata
from collections.abc import Sequence

from fastcrf._escaping import json_on_one_line, visible


def note(message: str) -> None:
    """Progress and remarks go to stderr, and results to stdout."""
    print(message, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def as_json(value: object) -> str:
    return json_on_one_line(json.dumps(value, ensure_ascii=False))


def table(rows: Sequence[Sequence[object]], align: str) -> str:
    """`align` has a < or a > for each column."""
    cells = [list(map(visible, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width - _width(cell) + len(cell)}}"
            for cell, side, width in zip(row, align, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
