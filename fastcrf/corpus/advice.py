"""Finds options under which a file reads well, by trying them on its head."""

from collections.abc import Iterator
from typing import Any

from fastcrf.corpus import check, conllu, formats
from fastcrf.corpus.columns import at_spaces
from fastcrf.corpus.lines import Source
from fastcrf.corpus.parallel import items_of
from fastcrf.corpus.request import Request, as_flags, as_keywords
from fastcrf.corpus.sample import Sample

Options = dict[str, Any]


def advice(source: Source, request: Request) -> str | None:
    """A remedy that names options to add, if some leave no error and no doubt in the head."""
    for reading in _readings(source, request):
        if (sample := _sample(source, request, reading)) is None:
            continue
        for columns in [{}, *_column_choices(sample, request)]:
            options = reading | columns
            doubt = _first_doubt(source, request, options)
            if isinstance(doubt, check.HeaderDoubt):
                options = {"header": True} | options
                doubt = _first_doubt(source, request, options)
            if doubt is None:
                keywords = f" (in Python, {as_keywords(options)})" * request.in_python
                return f"pass {as_flags(options)}{keywords}" if options else None
    return None


def _readings(source: Source, request: Request) -> Iterator[Options]:
    """Ways to part the file into rows and cells. Each needs some sign of it in the head."""
    try:
        format = formats.settled(source, request).format
    except ValueError:
        return
    if format in ("json", "jsonl"):  # whose errors name the keys that would do
        return
    starts = [] if request.comment else ["# ", "#", "%%", "//"]
    comments = [{"comment": s} for s in starts if any(r.startswith(s) for r in source.head)]
    row = source.first_row
    signs: list[tuple[Options, Any]] = [
        ({"format": "conllu"}, conllu.FIRST_ID.match(row) and row.count("\t") > 9),
        ({}, True),
        ({"format": "csv"}, '"' in source.head_text if "\t" in row else "," in row or ";" in row),
        ({"format": "csv", "separator": "|"}, "|" in row and "\t" not in row and " " not in row),
        *(
            (
                {"format": "tagged"} | ({} if mark == "/" else {"separator": mark}),
                all(mark in word for word in at_spaces(row)),
            )
            for mark in "/_|"
        ),
        ({"format": "crfsuite"}, "\t" in row and ("=" in row or ":" in row)),
        ({"format": "columns"}, format != "conllu" and not request.format),
    ]
    likely = [options for options, sign in signs if sign and options != {"format": format}]
    for comment in [{}, *comments]:
        yield from (options | comment for options in ([{}] if request.labels_from else likely))


def _column_choices(sample: Sample, request: Request) -> Iterator[Options]:
    """What the cells suggest, for the columns that the user has not chosen. Short ones first."""
    if sample.layout.format == "conllu" and not request.label:
        yield from ({"label": (name,)} for name, c in sample.unread.items() if check.holds_tags(c))
    if not (sample.cells and sample.table):
        return
    fixed: Options = {}
    columns = dict(enumerate(sample.cells, 1))
    if (index := check.sequence_column(sample)) is not None:
        fixed["sequence"] = str(index + 1)
    columns.pop(int(fixed.get("sequence") or sample.layout.sequence or 0), None)
    if any(2 * sum(" " in cell for cell in cells) > len(cells) for cells in columns.values()):
        if sample.layout.format != "parallel":
            fixed = {"format": "parallel"}
            if sample.table.dialect.has_quotes:
                fixed["separator"] = sample.table.dialect.separator
        columns = {
            at: [w for c in cells for w in items_of(c)] or [""] for at, cells in columns.items()
        }
    yield fixed

    tags = [at for at, cells in columns.items() if check.holds_tags(cells[1:] * 2)]
    text = [
        at for at, cells in columns.items() if at not in tags and not _are_ids(cells[1:] or cells)
    ]
    if not text:
        return
    # Of the other columns, the words are the most varied, but lemmas come close.
    kinds = {at: len(set(columns[at])) for at in text}
    token = next(at for at in text if kinds[at] >= 0.8 * max(kinds.values()))
    others = [at for at in reversed(columns) if at != token and len(set(columns[at])) > 1]
    tokens = [] if request.columns else [{"columns": (str(token),)}]
    for at in [] if request.label or not sample.labels else [*tags[:1], *others[:3]]:
        label = {} if (str(at),) == sample.layout.label else {"label": (str(at),)}
        yield from (fixed | choice | label for choice in [{}, *tokens])
    yield from (fixed | choice for choice in tokens)


def _are_ids(cells: list[str]) -> bool:
    return check.are_numbers(cells) or check.names_sequences(cells)


def _sample(source: Source, request: Request, options: Options) -> Sample | None:
    try:
        tried = formats.settled(source, request._replace(**options))
        sentences = list(formats.read(source.only_head(), tried))
    except ValueError:
        return None
    return Sample(sentences, tried) if any(each.tokens for each in sentences) else None


def _first_doubt(source: Source, request: Request, options: Options) -> check.Doubt | None:
    """The user's own options vouch for a reading, and those that are tried do not."""
    if (sample := _sample(source, request, options)) is None:
        return check.Doubt("it cannot be read", "")
    vouched = request._replace(format=None) if "format" in options else request
    return next((each for each in check.doubts(sample) if each.stands(vouched)), None)
