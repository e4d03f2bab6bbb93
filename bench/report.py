"""The table of ratios."""

import json
from pathlib import Path
from typing import NamedTuple

RESULTS = Path(__file__).parent.parent / "build" / "bench.json"


class Figure(NamedTuple):
    """A cost. `target` is the least that its ratio to the row's first cost should be.

    On a row's first figure, `target` is instead the most that the cost itself should be.
    """

    name: str
    value: float
    unit: str
    target: float | None


def save(rows):
    """Keep the latest figures of every row, also from earlier runs of other rows."""
    RESULTS.parent.mkdir(exist_ok=True)
    earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(earlier | rows))


def format_cost(value, unit):
    if unit == "s":
        for scale, name in [(1e-6, "us"), (1e-3, "ms")]:
            if value < 999.5 * scale:
                return f"{value / scale:.3g} {name}"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_ratio(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def format_table(rows):
    """Markdown, with a line for each figure that a row compares its first one to."""
    lines = [["Benchmark", "fastcrf", "Against", "Its cost", "Ratio", "Target"]]
    for row, (own, *others) in rows.items():
        start = [row, format_cost(own.value, own.unit)]
        if own.target is not None:
            verdict = "" if own.value <= own.target else " (missed)"
            lines.append(
                [*start, "", "", "", f"under {format_cost(own.target, own.unit)}{verdict}"]
            )
            start = ["", ""]
        for other in others:
            ratio, target = other.value / own.value, ""
            if other.target is not None:
                target = format_ratio(other.target) + ("" if ratio >= other.target else " (missed)")
            cost = format_cost(other.value, other.unit)
            lines.append([*start, other.name, cost, format_ratio(ratio), target])
            start = ["", ""]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
