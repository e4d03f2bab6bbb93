"""Rows of cells, set out for people to read."""

import unicodedata
from collections.abc import Sequence

from fastcrf._escaping import visible

Rows = Sequence[Sequence[object]]


def table(rows: Rows, align: str) -> str:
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


def html_table(rows: Rows, *, has_header: bool = False) -> str:
    """For a notebook. The first cell of each row is its name."""
    from html import escape

    def cell(value: object, is_name: bool) -> str:
        tag = "th" if is_name else "td"
        text = escape(visible(value)).replace("$", "<span>$</span>")  # or two would make a formula
        return f"<{tag}>{text}</{tag}>"

    lines = [
        "".join(cell(value, j == 0 or (has_header and i == 0)) for j, value in enumerate(row))
        for i, row in enumerate(rows)
    ]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _width(text: str) -> int:
    spacing = (each for each in text if unicodedata.category(each) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)
