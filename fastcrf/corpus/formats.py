"""The formats, and which of them a file is in."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from fastcrf.corpus import (
    columns,
    conllu,
    crfsuite_text,
    delimited,
    json_records,
    parallel,
    plain_text,
    spans,
    tagged,
    whitespace,
)
from fastcrf.corpus.header import has_header_of
from fastcrf.corpus.lines import DOCUMENT_START, Source, error_in
from fastcrf.corpus.request import Request, is_number
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.layout import FileLayout


class Format(NamedTuple):
    read: Callable[[Source, Request], Iterator[Sentence]]
    options: str  # those of `_PARTICULAR` that it takes
    has_blocks: bool = False  # whether a sequence takes several lines, up to a blank one


FORMATS = {
    "columns": Format(columns.read, "columns label segment header sequence comment", True),
    "whitespace": Format(whitespace.read, "columns label comment", True),
    "csv": Format(delimited.read, "columns label segment header sequence comment separator"),
    "conllu": Format(conllu.read, "columns label segment comment", True),
    "jsonl": Format(json_records.read_lines, "columns label segment comment"),
    "json": Format(json_records.read_array, "columns label segment"),
    "spans": Format(spans.read, "columns label comment"),
    "tagged": Format(tagged.read, "columns label segment comment separator"),
    "parallel": Format(parallel.read, "columns label segment header comment separator"),
    "crfsuite": Format(crfsuite_text.read, "comment", True),
    "text": Format(plain_text.read, "segment comment"),
}
SEQUENCE_A_LINE = ("text", "tagged", "parallel")
_PARTICULAR = ["columns", "label", "segment", "header", "sequence", "comment", "separator"]
_EXTENSIONS = {
    **dict.fromkeys(["conllu", "conllup", "cupt"], "conllu"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    "crfsuite": "crfsuite",
}


def read(source: Source, request: Request) -> Iterator[Sentence]:
    """For a `settled` request. The labels of a segmentation come later, from the words."""
    asked = request._replace(labelled=False) if request.segment else request
    return FORMATS[str(request.format)].read(source, asked)


def settled(source: Source, request: Request) -> Request:
    """With the file's format, and what a model remembers of files like it."""
    format = format_of(source, request)
    for name in _PARTICULAR:
        if getattr(request, name) and name not in FORMATS[format].options.split():
            takers = [each for each in FORMATS if name in FORMATS[each].options.split()]
            problem = f"this file is read as {format}, where --{name} has no meaning"
            raise error_in(source.path, 1, problem, f"it is for {', '.join(takers)}")
    if format == "crfsuite" and request.token_columns:
        raise ValueError("the model has templates, so it needs tokens and not CRFsuite's format")

    request = request._replace(format=format)
    if trained := request.trained_on:
        request = request._replace(label_names=request.label_names or trained.label_names)
        if are_alike(trained.format, format):
            request = _as_remembered(source, request, trained)
    if format == "parallel" and not request.separator and _is_named_csv(source):
        request = request._replace(separator=delimited.comma_or_semicolon(source.first_row))
    return request


def are_alike(format: str, other: str) -> bool:
    """JSON has the same records on lines and in an array."""
    return format == other or {format, other} == {"json", "jsonl"}


def _as_remembered(source: Source, request: Request, trained: FileLayout) -> Request:
    """A table's columns are left to `choice`, as they move if a file lacks the labels."""
    if trained.width is None:
        request = request._replace(
            columns=request.columns or trained.columns[: request.token_columns],
            label=request.label or trained.label,
        )
    if not request.separator and (trained.format == "tagged" or _is_parted_as(trained, source)):
        request = request._replace(separator=trained.separator)
    return request._replace(comment=request.comment or trained.comment)


def format_of(source: Source, request: Request) -> str:
    if _is_for_another_program(source, request):
        return "whitespace"
    format = request.format or _shown_format(source, request) or _likeliest_format(source, request)
    if format in ("json", "jsonl"):  # the two go by each other's names
        if not (request.format or request.segment) and spans.is_in(source, request):
            return "spans"
        return "json" if json_records.is_array(source) else "jsonl"
    return "parallel" if format == "text" and request.labels_from and request.labelled else format


def _is_for_another_program(source: Source, request: Request) -> bool:
    """Its rows may look like anything, as ``[ [ [`` does, so only names and options count."""
    if not request.trained_on or request.trained_on.format != "whitespace":
        return False
    others = set(_PARTICULAR) - set(FORMATS["whitespace"].options.split())
    is_told = any(getattr(request, name) for name in ("format", "labels_from", *others))
    is_told |= not all(map(is_number, request.columns + request.label))  # names are in a header
    is_named = _extension(source.path) in _EXTENSIONS or _is_named_csv(source)
    return not (is_told or is_named)


def _shown_format(source: Source, request: Request) -> str | None:
    """One that the name or the first row shows plainly."""
    row, trained = source.first_row, request.trained_on
    format = _EXTENSIONS.get(_extension(source.path))
    if format in ("jsonl", "crfsuite"):
        return format
    if json_records.is_array(source) or json_records.LINE_START.match(row[:200]):
        return "jsonl"
    if format == "conllu" or _is_conllu(source, request):
        as_trained = trained and (trained.format, trained.width) == ("columns", row.count("\t") + 1)
        return "columns" if as_trained else "conllu"
    return None


def _likeliest_format(source: Source, request: Request) -> str:
    """That of a model's training files, if this one could be in it; or what the options imply."""
    trained = request.trained_on or FileLayout("columns")
    if request.labels_from:
        return "columns" if _has_a_token_a_line(source) else "parallel"
    if trained.format == "parallel" and not _has_a_token_a_line(source):
        return "parallel"
    if _is_named_csv(source) or (trained.format == "csv" and _is_parted_as(trained, source)):
        return "csv"
    if trained.format in ("tagged", "text") and not _has_a_token_a_line(source):
        return trained.format
    if request.separator:
        return "csv"
    is_text = request.segment and not request.columns and "\t" not in source.first_row
    return "text" if is_text and len(_widths(source)) > 1 else "columns"


def _extension(path: str) -> str:
    name = path.lower().removesuffix(".gz").removesuffix(".txt")
    return name.rpartition(".")[2] if "." in name else ""


def _is_conllu(source: Source, request: Request) -> bool:
    row, trained = source.first_row, request.trained_on
    if not conllu.FIRST_ID.match(row) or request.header or request.sequence:
        return False
    if conllu.declared_names(source)[:2] == ["ID", "FORM"]:
        return True
    if trained and trained.format == "conllu":  # with more columns, as tag writes it
        return row.count("\t") >= 9
    return re.fullmatch(r"[^\t]+(\t[^\t]+){9}", row) is not None


def _is_named_csv(source: Source) -> bool:
    """Column files are given that name too."""
    row = source.first_row or source.head_text.partition("\n")[0]
    has_commas = re.search(r"[^ ][,;]|[,;][^ ]", row) is not None
    return _extension(source.path) == "csv" and "\t" not in row and has_commas


def _is_parted_as(trained: FileLayout, source: Source) -> bool:
    """Whether the first row has the header of a model's CSV files, or else their separator."""
    if not trained.separator:
        return False
    cells = [cell.strip('" ') for cell in source.first_row.split(trained.separator)]
    return has_header_of(trained, cells) if trained.header else len(cells) > 1


def _has_a_token_a_line(source: Source) -> bool:
    """Whether the head has rows of one width, with tabs or in blocks that blank lines part."""
    has_blocks = "" in source.head[1:] and any(map(all, pairwise(source.head)))
    has_tabs = "\t" in source.first_row.strip() and " " not in source.first_row
    return (has_blocks or has_tabs) and len(_widths(source)) == 1


def _widths(source: Source) -> set[int]:
    """Of the head's rows. Tabs alone part the cells if few have spaces, as sentences would."""
    rows = [line for line in source.head if line and not line.startswith(("#", DOCUMENT_START))]
    has_tabs = "\t" in source.first_row and 2 * sum(" " in row for row in rows) < len(rows)
    return set(map(len, map(columns.at_tabs if has_tabs else columns.at_spaces, rows)))
