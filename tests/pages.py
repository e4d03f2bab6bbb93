"""The code in the manual's pages."""

import doctest
import re

from tests.processes import ROOT

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FRACTION = re.compile(r"\d+\.\d+")


def blocks(page, language):
    return [code for kind, code in _BLOCK.findall(page.read_text()) if kind == language]


class _Checker(doctest.OutputChecker):
    """Lets a fraction's last digit be one off, as it may be on another processor."""

    def check_output(self, want, got, _):
        pairs = zip(_FRACTION.findall(want), _FRACTION.findall(got), strict=False)
        return _FRACTION.split(want) == _FRACTION.split(got) and all(
            abs(float(shown) - float(found)) < 1.5 * 0.1 ** len(shown.partition(".")[2])
            for shown, found in pairs
        )


def run_page(page):
    """Its Python, in this process and folder. A session must print what the page shows.

    Returns the names that it leaves.
    """
    names = {"__name__": __name__}
    for language, code in _BLOCK.findall((ROOT / "docs" / page).read_text()):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, {}, str(page), None, 0)
            session.globs, report = names, []
            runner = doctest.DocTestRunner(_Checker(), verbose=False)
            runner.run(session, out=report.append, clear_globs=False)
            assert not report, "".join(report)
    return names
