"""Finds options under which a file reads well, by trying them on its head."""

import re
from collections.abc import Iterator
from typing import Any

from fastcrf.corpus import check, conllu, formats
from fastcrf.corpus.columns import at_spaces
from fastcrf.corpus.delimited import has_quoted_cell
from fastcrf.corpus.header import TOKEN_NAMES
from fastcrf.corpus.lines import Source
from fastcrf.corpus.parallel import items_of
from fastcrf.corpus.request import Request, as_flags, as_keywords
from fastcrf.corpus.sample import Sample

Options = dict[str, Any]

_COMMENT_STARTS = ["# ", "##", "#", "%%", "//"]


def advice(source: Source, request: Request) -> str | None:
    """A remedy that names options to add, if some leave no error and no doubt in the head."""
    for options in _candidates(source, request):
        sample = _sample(source, request, options)
        if sample and isinstance(_first_doubt(sample, request), check.HeaderDoubt):
            options = {"header": True} | options
            sample = _sample(source, request, options)
        if sample and not _first_doubt(sample, request):
            if not (options := _fewest(source, request, options, sample)):
                return None  # the fault lies past the head
            return f"pass {as_flags(options)}" + (
                f" (in Python, {as_keywords(options)})" if request.in_python else ""
            )
    return None


def _candidates(source: Source, request: Request) -> Iterator[Options]:
    comments = [
        {"comment": start}
        for start in _COMMENT_STARTS
        if not request.comment and any(line.startswith(start) for line in source.head)
    ]
    # A model may refuse a table until its columns are chosen. Spaces may be those of plain text.
    alone = request
    if re.search("\t|[,;][^ ]", source.first_row):
        alone = request._replace(trained_on=None, token_columns=None)
    for comment in [{}, *comments]:
        for format in _likely_formats(source, request):
            options = format | comment
            yield options
            if sample := _sample(source, request, options) or _sample(source, alone, options):
                yield from (options | columns for columns in _likely_columns(sample, request))


def _likely_formats(source: Source, request: Request) -> list[Options]:
    """Each needs some sign in the head, as a lenient reader finds no fault in a small file."""
    format, row = formats.format_of(source, request), source.first_row
    if format in ("json", "jsonl", "spans"):  # whose errors name the keys that would do
        return []
    if request.labels_from:
        return [{}]
    has_tabs, is_conllu = "\t" in row.strip(), conllu.FIRST_ID.match(row) and row.count("\t") >= 9
    words = at_spaces(" ".join([line for line in source.head if line][:3]))
    signs: list[tuple[Options, Any]] = [
        ({"format": "conllu"}, is_conllu),
        ({"format": "csv"}, has_tabs and has_quoted_cell(source.head_text)),
        ({}, True),
        ({"format": "csv"}, '"' in source.head_text if has_tabs else "," in row or ";" in row),
        ({"format": "csv", "separator": "|"}, "|" in row and len(at_spaces(row)) == 1),
        ({"format": "parallel"}, format == "csv"),
        *(
            ({"format": "tagged", "separator": mark}, all(mark in word for word in words))
            for mark in "/_|:\\"
        ),
        ({"format": "crfsuite"}, has_tabs and ("=" in row or ":" in row)),
        (
            {"format": "columns"},
            format == "parallel" or (not is_conllu and not request.format),
        ),
    ]
    return [options for options, sign in signs if sign]


def _likely_columns(sample: Sample, request: Request) -> Iterator[Options]:
    """What the cells suggest, for the columns that the user has not chosen."""
    if sample.layout.format == "conllu" and not request.label:
        yield from ({"label": (name,)} for name in [*check.unread_tags(sample), "XPOS"])
    if not (sample.cells and sample.table):
        return
    rows: Options = {}
    columns = {str(number): cells for number, cells in enumerate(sample.cells, 1)}
    if any(map(check.are_sentences, sample.cells)):
        rows = {"format": "parallel"}
        if sample.layout.separator:
            rows["separator"] = sample.layout.separator
        for number, cells in columns.items():
            columns[number] = [item for cell in cells for item in items_of(cell) or [""]]
    elif sequence := sample.layout.sequence or check.sequence_column(sample):
        rows = {"sequence": sequence}
        del columns[sequence]
    yield rows

    columns = {number: cells[1:] or cells for number, cells in columns.items()}  # past any header
    kinds = {number: len(set(cells)) for number, cells in columns.items()}
    tags = [number for number, cells in columns.items() if check.holds_tags(cells)]
    text = [n for n, cells in columns.items() if n not in tags and not check.are_ids(cells)]
    if not text:
        return
    # Unless a header names them, the words are the most varied column, but lemmas come close.
    names = sample.table.names or [cells[0] for cells in sample.cells]
    named = [n for n in text if names[int(n) - 1].casefold() in TOKEN_NAMES]
    varied = [n for n in text if kinds[n] >= 0.8 * max(map(kinds.__getitem__, text))]
    token = [*named, *varied][0]
    rows |= {} if request.columns else {"columns": (token,)}
    if sample.labels and not request.label:
        ranked = [*tags, check.named_label_column(sample), *reversed(columns)]
        labels = [n for n in ranked if n and n in kinds and n != token and kinds[n] > 1]
        yield from (rows | {"label": (number,)} for number in labels[:4])
    yield rows


def _fewest(source: Source, request: Request, options: Options, sample: Sample) -> Options:
    """Without those that make no difference."""
    for name in reversed(list(options)):
        fewer = {other: value for other, value in options.items() if other != name}
        if (same := _sample(source, request, fewer)) and same.is_like(sample):
            options = fewer
    return options


def _sample(source: Source, request: Request, options: Options) -> Sample | None:
    try:
        tried = formats.settled(source, request._replace(**options))
        sentences = list(formats.read(source.only_head(), tried))
    except ValueError:
        return None
    return Sample(sentences, tried) if any(each.tokens for each in sentences) else None


def _first_doubt(sample: Sample, request: Request) -> check.Doubt | None:
    """The user's own options vouch for a reading, and those that are tried do not."""
    if request.format != sample.layout.format:
        request = request._replace(format=None)
    return next((each for each in check.doubts(sample) if each.stands(request)), None)
