"""Lines and blocks do not depend on where a file's chunks happen to end."""

from itertools import groupby, pairwise

from hypothesis import given
from hypothesis import strategies as st

from fastcrf.corpus.lines import Source, blocks


@given(st.text("aé日 \t\n\n", max_size=40), st.lists(st.integers(0, 41), max_size=6))
def test_blocks_are_the_runs_of_trimmed_lines_that_are_not_blank(text, cuts):
    numbered = [(number, line.rstrip(" \t")) for number, line in enumerate(text.split("\n"), 1)]
    runs = [list(run) for is_row, run in groupby(numbered, lambda each: bool(each[1])) if is_row]
    chunks = [(text + "\n")[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    found = blocks(Source("file", iter([])).with_text(chunks))
    assert list(found) == [(run[0][0], [line for _, line in run]) for run in runs]
