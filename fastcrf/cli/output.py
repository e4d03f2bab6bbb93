"""What the command writes: notes for people, and JSON and cells for programs."""

import json
import sys
from typing import Any

from fastcrf._escaping import as_cell, json_on_one_line
from fastcrf._warnings import warn


def note(message: str) -> None:
    """Progress and remarks go to stderr, and results to stdout."""
    print(message, file=sys.stderr, flush=True)


def as_json(value: object) -> str:
    return json_on_one_line(json.dumps(value, ensure_ascii=False))


class LabelCells(dict[Any, str]):
    """Each label as a cell between these separators."""

    def __init__(self, separator: str) -> None:
        self.separator = separator

    def __missing__(self, label: Any) -> str:
        self[label] = cell = as_cell(label, self.separator)
        if cell != str(label):
            warn(
                f"the label {label!r} would break its row, so it is written as {cell}; "
                "--json gives labels as they are"
            )
        return cell
