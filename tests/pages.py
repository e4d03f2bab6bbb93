"""The code in the manual's pages."""

import re

from tests.processes import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_page(name):
    """Its Python, in this process and folder. Returns the names that it leaves."""
    names = {"__name__": __name__}
    exec(compile("\n".join(blocks(ROOT / "docs" / name, "python")), name, "exec"), names)
    return names
