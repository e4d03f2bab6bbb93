"""--plot FILE"""

import argparse
import io
import os
import warnings
from collections.abc import Iterable
from typing import Any

from fastcrf.cli.arguments import check_output
from fastcrf.cli.interrupts import ctrl_c_put_off
from fastcrf.cli.output import note
from fastcrf.model.saving import write_atomically

_FORMATS = ("png", "svg", "pdf")


def add_plot_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"draw {what}, as .png, .svg or .pdf")


def check_plot(path: str | None, others: Iterable[str | None]) -> None:
    """Fail before any work is done."""
    if path is not None:
        if _format_of(path) not in _FORMATS:
            raise ValueError(f"a plot's name must end in .png, .svg or .pdf, got {path}")
        check_output(path, others)
        with ctrl_c_put_off():
            import fastcrf.plot  # noqa: F401


def save_plot(path: str, name: str, *arguments: Any, **keywords: Any) -> None:
    """Save what the function of fastcrf.plot with this `name` draws."""
    from matplotlib import pyplot, rc_context

    from fastcrf import plot

    pyplot.switch_backend("agg")  # which needs no display
    figure = getattr(plot, name)(*arguments, **keywords).figure
    pyplot.close(figure)
    with warnings.catch_warnings(record=True) as caught, rc_context({"svg.fonttype": "none"}):
        warnings.simplefilter("always")
        figure.savefig(picture := io.BytesIO(), format=_format_of(path), dpi=120)
    if _format_of(path) != "svg" and any("missing from" in str(each.message) for each in caught):
        note("warning: matplotlib's font lacks some characters; use .svg, or set its font.family")
    write_atomically(path, picture.getvalue())


def _format_of(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
