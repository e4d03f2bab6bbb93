"""A sequence a line, as word/TAG word/TAG."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from fastcrf.corpus.choice import if_sentences
from fastcrf.corpus.columns import at_spaces
from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.table import Dialect, Table
from fastcrf.encoding.layout import FileLayout


def read(source: Source, request: Request) -> Iterator[Sentence]:
    """Each word is a row of a table, and has as many tags as most of the first words have."""
    mark, comment = request.separator or "/", request.comment
    tags = max(_usual_count(source, mark, comment), 1 if request.labelled else 0)

    def split(word: str) -> list[str]:
        """At the last marks, as a word may have some of its own. So may a tag, as in ///."""
        cells = word[:-1].rsplit(mark, tags)
        cells[-1] += word[-1]
        return cells

    first_row = [(1, "", ["a"] * (tags + 1))]
    plain = request._replace(header=False)
    table = Table.of("tagged", source.path, plain, Dialect(mark, split, mark.join), first_row)
    for number, line in enumerate(source.lines(), source.first_line):
        if comment and line.startswith(comment):
            yield Sentence([], [], [], source.path, number, [line], FileLayout("tagged"))
        elif words := at_spaces(line):
            cells = [cell for word in words for cell in split(word)]
            if len(cells) != len(words) * table.width or not all(cells):
                word = next(w for w in words if len(list(filter(None, split(w)))) <= tags)
                problem = f"expected word{(mark + 'TAG') * tags}, got {word[:60]!r}"
                remedy = "give it its tag, or name another --separator" + if_sentences(request)
                raise error_in(source.path, number, problem, remedy)
            columns = [cells[index :: table.width] for index in table.chosen]
            yield table.sentence(number, [line], columns, [number] * len(words))


def _usual_count(source: Source, mark: str, comment: str | None) -> int:
    """Of marks inside a word. A tie goes to the lower."""
    head = (line for line in source.head if not (comment and line.startswith(comment)))
    words = islice((word for line in head for word in at_spaces(line)), 1000)
    counts = Counter(word[1:-1].count(mark) for word in words)
    return max(sorted(counts), key=counts.__getitem__, default=0)
