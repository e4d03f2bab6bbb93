"""Cuts a file at the ends of sequences, into parts that can be read apart."""

import io
from contextlib import suppress
from itertools import pairwise

from fastcrf.corpus import formats, json_records
from fastcrf.corpus.files import CorpusFile, opened
from fastcrf.corpus.lines import Part, Source, is_zipped
from fastcrf.corpus.request import Request

_WINDOW = 1 << 17  # bytes that are searched at a time for the end of a sequence


def parts_of(path: str, request: Request, size: int) -> list[Part | None]:
    """Each has `size` bytes or a little more, but for the last. None stands for the whole file."""
    first = next(each for each in CorpusFile(path, request, warns=False) if each.tokens)
    with opened(path, request.checked()) as (source, request):
        encoding = str(request.encoding)
        has_plain_lines = b"\n".decode(encoding, "ignore") == "\n"  # which UTF-16 has not
        if (
            is_zipped(path)
            or request.labels_from
            or json_records.is_array(source)
            or not has_plain_lines
        ):
            return [None]
    has_quotes = bool(first.table and first.table.dialect.has_quotes)
    cuts, offset, line, quotes = [(0, 1)], 0, 1, 0
    # Latin-1 gives a character for each byte, whatever the encoding.
    with open(path, encoding="latin-1", newline="") as file:
        while lines := file.readlines(min(_WINDOW, size)):
            if offset - cuts[-1][0] >= size and line > first.lines[0]:
                cut = _first_outside_quotes(lines, quotes) if has_quotes else 0
                if has_quotes or first.layout.sequence:
                    cut += _first_new_sequence(source, request, lines[cut:])
                elif formats.FORMATS[str(request.format)].has_blocks:
                    cut = _first_blank(lines)
                if cut < len(lines):
                    cuts.append((offset + sum(map(len, lines[:cut])), line + cut))
            text = "".join(lines)
            offset, line, quotes = offset + len(text), line + len(lines), quotes + text.count('"')
    bounds = pairwise([*cuts, (offset, line)])
    return [Part(start, end - start, first_line) for (start, first_line), (end, _) in bounds]


def _first_outside_quotes(lines: list[str], quotes: int) -> int:
    """Like the two below, it gives an index, which is past the end if there is no such line."""
    for index, line in enumerate(lines):
        if quotes % 2 == 0:
            return index
        quotes += line.count('"')
    return len(lines)


def _first_blank(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if not line.strip(" \t\r\n")), len(lines))


def _first_new_sequence(source: Source, request: Request, lines: list[str]) -> int:
    """Where the reader starts its third: the first two may be the blank and named rows of one."""
    with suppress(ValueError):  # which is reported, with its line, when the part is read
        data = io.BytesIO("".join(lines).encode("latin-1"))
        text = io.TextIOWrapper(data, request.encoding).read()
        first_line = 1 << 62  # so that no line is taken for the header's
        sentences = formats.read(source.with_text([text], first_line), request)
        for count, sentence in enumerate(each for each in sentences if each.tokens):
            if count == 2:
                return sentence.first_line - first_line
    return len(lines)
