"""Column files as CRF++ and Wapiti read them.

Any run of spaces and tabs parts the cells, and the label is the last. Every line is a token: there
are no comments, headers or document marks. As in Wapiti, rows may differ in width.
"""

from collections.abc import Iterator
from typing import Any

from fastcrf._native.corpus.cells import columns_of
from fastcrf._warnings import warn
from fastcrf.corpus.columns import at_spaces
from fastcrf.corpus.lines import Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence, joined_tokens
from fastcrf.encoding.layout import FileLayout


def read(source: Source, request: Request) -> Iterator[Sentence]:
    path, labelled = source.path, request.labelled
    width = len(at_spaces(next(filter(None, source.head), "")))
    # A model without templates takes every cell for an attribute.
    takes_all, needed = (
        request.token_columns == 0,
        request.token_columns or max(width - labelled, 1),
    )
    chosen = [*range(needed), *[width - 1] * labelled]
    numbers = tuple(str(index + 1) for index in chosen)
    layout = FileLayout("whitespace", numbers[:needed], numbers[needed:], width)
    is_regular, as_rows = not takes_all and len(chosen) <= width, request.is_for_tagging

    def rows_of(first: int, block: list[str]) -> Iterator[list[str]]:
        nonlocal is_regular
        for number, row in enumerate(map(at_spaces, block), first):
            if len(row) < (1 if takes_all else needed) + labelled:
                wanted = "an attribute" if takes_all else f"{needed} column{'s' * (needed > 1)}"
                problem = f"expected {wanted}{' and a label' * labelled}, got {len(row)}"
                raise error_in(path, number, f"{problem} in {block[number - first][:60]!r}")
            if len(row) != width and is_regular and not source.is_head:
                problem = f"this row has {len(row)} columns, and the first has {width}"
                warn(str(error_in(path, number, problem, "is there a space in a token?")))
                is_regular = False
            yield row

    for first, block in blocks(source):
        tokens: list[Any]
        if is_regular and (columns := columns_of(block, " ", width, chosen, (), as_rows)):
            tokens, labels = joined_tokens(columns[:needed]), columns[-1] if labelled else []
        else:
            rows = list(rows_of(first, block))
            labels = [row.pop() for row in rows] if labelled else []
            tokens = [tuple(row) for row in rows]
            if not takes_all:
                tokens = joined_tokens([[row[at] for row in rows] for at in range(needed)])
        yield Sentence(tokens, labels, range(first, first + len(block)), path, first, block, layout)
