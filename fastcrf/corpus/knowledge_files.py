"""Files of lexicons and of word vectors, in the text formats that they usually come in."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice

import numpy as np

from fastcrf._native.corpus.numbers import read_rows
from fastcrf._warnings import warn
from fastcrf.corpus.delimited import comma_or_semicolon
from fastcrf.corpus.lines import Source, error_in, open_text
from fastcrf.encoding.errors import brief, counted
from fastcrf.encoding.word_vectors import BLOCK, Block, check_size

_Line = tuple[int, str]  # its number and its text
_HEADER = re.compile(r"([0-9]{1,12})[ \t]+([0-9]{1,9})")
_GAP = re.compile(r"[ \t]+")  # a no-break space may be part of a word


@contextmanager
def _lines_of(path: str, remedy: str) -> Iterator[Iterator[_Line]]:
    """Those that are not blank. `remedy` is for a file that is not UTF-8."""
    try:
        with open_text(path, "utf-8") as chunks:
            yield ((n, line) for n, line in enumerate(Source(path, chunks).lines(), 1) if line)
    except ValueError as error:
        finding, _, advice = str(error).rpartition("; ")
        if "--encoding" in advice:
            error = ValueError(f"{finding}; {remedy}")
            vars(error)["finding"] = finding
        raise error from None


def read_lexicon(path: str) -> list[tuple[str, str | None]]:
    """Each entry and its value, which is None in a list of phrases."""
    with _lines_of(path, "save it as UTF-8") as numbered:
        lines = list(numbered)
    cells = _cells(path, [line for _, line in lines]) if lines else []
    filled = {number: row for (number, _), row in zip(lines, cells, strict=True) if row}
    if not (rows := list(filled.values())):
        return []
    first, width = next(iter(filled)), len(rows[0])
    for number, row in filled.items():
        if len(row) != width or not all(row):
            problem = f"expected {counted(width, 'cell')} as on line {first}"
            problem += f", got {brief(row)}"
            raise error_in(path, number, problem, "give every entry one value, or none of them")
    if width == 1:
        return [(entry, None) for (entry,) in rows]
    if _are_paths(row[0] for row in rows) and not _are_paths(row[1] for row in rows):
        return [(row[1], row[0]) for row in rows]  # Brown clusters: a path, a word and its count
    if width > 2:
        problem = f"expected an entry and at most one value, got {width} cells"
        raise error_in(path, first, problem, "keep just those two columns")
    return [(entry, value) for entry, value in rows]


def _cells(path: str, texts: list[str]) -> list[list[str]]:
    if any("\t" in text.strip() for text in texts):
        rows = [list(map(_unquoted, text.strip().split("\t"))) for text in texts]
    elif path.lower().removesuffix(".gz").endswith(".csv"):
        separator = comma_or_semicolon(texts[0])
        rows = [next(csv.reader([text[:10_000]], delimiter=separator)) for text in texts]
    elif _are_classes(texts):
        rows = [text.split() for text in texts]
    else:
        rows = [[_unquoted(text)] for text in texts]
    rows = [[cell.strip(" ") for cell in row] for row in rows]
    for row in rows:
        while row and not row[-1]:  # a spreadsheet writes empty cells up to its widest row
            row.pop()
    return rows


def _unquoted(cell: str) -> str:
    """Spreadsheets put some cells in quotes. Any other quote is text, as Brown clusters have it."""
    is_quoted = cell.startswith('"') and re.fullmatch('"(?:[^"]|"")+"', cell)
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _are_classes(texts: list[str]) -> bool:
    """As word2vec writes them: each word once, a space, and a number that other words have too."""
    if not all(re.fullmatch(r" *\S+ +[0-9]+", text) for text in texts):
        return False
    words, classes = map(set, zip(*map(str.split, texts), strict=True))
    return 1 < len(classes) <= len(words) / 2 and len(words) > 0.99 * len(texts)


def _are_paths(cells: Iterable[str]) -> bool:
    return not any(cell.strip("01") for cell in cells)


def read_vectors(path: str, expect: Callable[[int], None]) -> Iterator[Block]:
    """GloVe's format: a word and its numbers on each line. word2vec's has their counts first.

    `expect` hears how many words that header promises.
    """
    remedy = "vectors must be in the text format of word2vec or GloVe, and not binary"
    with _lines_of(path, remedy) as lines:
        opening, promised, count = list(islice(lines, 2)), None, 0
        if not opening:
            return
        size = _count_numbers(opening[-1][1])
        header = _HEADER.fullmatch(opening[0][1])
        if header and (size != 1 or header[2] == "1"):  # or it is a word such as 7, and one number
            promised, size = int(header[1]), int(header[2])
            expect(promised)
            del opening[0]
        elif not (size := _count_numbers(opening[0][1])):
            problem = f"expected a word and then its numbers, got {opening[0][1][:60]!r}"
            raise error_in(path, opening[0][0], problem, "part them with spaces")
        check_size(size)
        lines = chain(opening, lines)
        while block := list(islice(lines, BLOCK)):
            count += len(block)
            yield _parsed(path, block, size)
    if promised not in (None, count):
        warn(f"the first line of {path} counts {promised:,} words, but it has {count:,}")


def _parsed(path: str, lines: list[_Line], size: int) -> Block:
    """Python reads the few lines that are wrong, or unusual, as when a word has spaces in it."""
    rows, words = np.empty((len(lines), size)), []
    for index, word in enumerate(read_rows([line for _, line in lines], rows)):
        if word is None:
            word, rows[index] = _parsed_line(path, *lines[index], size)
        words.append(word)
    return words, rows


def _parsed_line(path: str, number: int, line: str, size: int) -> tuple[str, list[float]]:
    if (found := _count_numbers(line)) != size:
        problem = f"expected a word and {size:,} numbers, got {found:,} in {brief(line)}"
        raise error_in(path, number, problem)
    cells = _GAP.split(line)
    return " ".join(cells[:-size]), list(map(float, cells[-size:]))


def _count_numbers(line: str) -> int:
    """At the line's end. Its first cell is a word, even if that is a number."""
    count = 0
    with suppress(ValueError):
        for cell in reversed(_GAP.split(line)[1:]):
            float(cell)
            count += 1
    return count
