"""The lines of a text file, and errors that point at one."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

from fastcrf._native.corpus.cells import are_padded, blank_places

MAX_LINE = 1_000_000  # characters
MAX_BLOCK = 1_000_000  # lines of one sequence

_CHUNK = 1 << 16  # bytes
# Characters from which a file's layout is settled and judged. More are surer, but delay a pipe.
_HEAD = 1 << 15

STDIN = "-"
DOCUMENT_START = "-DOCSTART-"

Trim = Callable[[str], str] | None


class Part(NamedTuple):
    """Some whole sequences of an uncompressed file."""

    start: int  # in bytes
    size: int
    first_line: int


def error_in(
    path: str, line: int, problem: str, remedy: str = "", *, is_final: bool = False
) -> ValueError:
    """Unless the remedy is final, the error's `finding` is the message without it, for a caller
    that knows a better one."""
    finding = f"{display_name(path)}:{line}: {problem}"
    error = ValueError(f"{finding}; {remedy}" if remedy else finding)
    if not is_final:
        vars(error)["finding"] = finding
    return error


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


class Source:
    """A file's text, to be read once, and its head, which shows how the file is laid out.

    The head reaches past any comments to the first row. In a dialogue, more is waited for only
    after lines that start with one of `preludes`.
    """

    def __init__(
        self, path: str, chunks: Iterator[str], comment: str | None = None,
        preludes: tuple[str, ...] | None = None,
    ) -> None:  # fmt: skip
        self.path = path
        self.first_line = self.next_line = 1
        self.is_head = False  # so that it may end in the middle of a record
        find_row = _finder(("#", DOCUMENT_START, comment))
        find_end = find_row if preludes is None else _finder((*preludes, comment))
        text = ""
        for chunk in chunks:
            text += chunk
            is_enough = preludes is not None or text.find("\n", _HEAD) > 0
            if len(text) > 2 * MAX_LINE or (is_enough and find_end(text)):
                break
        self.chunks: Iterator[str] = chain([text], chunks)
        text = text.removeprefix("\ufeff")
        row = find_row(text)
        end = text.find("\n", max(_HEAD, row.end() - 1 if row else len(text)))
        self.head_text = text[: end + 1 or text.rfind("\n") + 1 or None]
        self.first_row = row[0].rstrip(" \t\n") if row else ""

    @cached_property
    def head(self) -> list[str]:
        return list(self.only_head().lines())

    def only_head(self) -> Self:
        head = self.with_text([self.head_text])
        head.is_head = True
        return head

    def whole(self) -> Self:
        """A copy to read ahead in. Both then hold all of the text."""
        text = "".join(self.chunks)
        self.chunks = iter([text])
        return self.with_text([text])

    def with_text(self, chunks: Iterable[str], first_line: int = 1) -> Self:
        """The same head, before other lines of the file."""
        other = copy(self)
        other.chunks, other.first_line, other.next_line = iter(chunks), first_line, first_line
        return other

    def lines(self, trim: Trim = None) -> Iterator[str]:
        """Each without its end, and without the spaces and tabs there unless `trim` keeps them."""
        return chain.from_iterable(self.lines_as_they_arrive(trim))

    def lines_as_they_arrive(self, trim: Trim) -> Iterator[list[str]]:
        """Several `lines` at a time, so that a pipe is never waited on for more."""
        unfinished = ""
        for chunk in self.chunks:
            text, number = unfinished + chunk, self.next_line
            lines = text.split("\n")
            if len(text) > MAX_LINE and len(longest := max(lines, key=len)) > MAX_LINE:
                problem = f"a line may have {MAX_LINE:,} characters; split this one"
                raise error_in(self.path, number + lines.index(longest), problem)
            unfinished = lines.pop()
            if "\ufeff" in text and "\n\ufeff" in "\n" + text:
                lines = [_without_mark(line, at == 1) for at, line in enumerate(lines, number)]
            if are_padded(lines):
                lines = list(map(trim, lines)) if trim else [line.rstrip(" \t") for line in lines]
            self.next_line += len(lines)
            yield lines


def _finder(not_rows: Iterable[str | None]) -> Callable[[str], re.Match[str] | None]:
    """Of the first whole line that is not blank, and starts with none of these."""
    starts = "".join(f"(?!{re.escape(start)})" for start in not_rows if start)
    return re.compile(rf"^{starts}[ \t]*[^ \t\n].*\n", re.MULTILINE).search


def _without_mark(line: str, is_first: bool) -> str:
    """Joined files have byte-order marks inside too, but there one that stands alone is a token."""
    return line.removeprefix("\ufeff") if is_first or line[1:2] not in " \t" else line


@contextmanager
def open_text(path: str, encoding: str, part: Part | None = None) -> Iterator[Iterator[str]]:
    """Chunks of text, in which every line ends with \\n."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    with _open(path) as file:
        if part:
            file.seek(part.start)
        yield _decoded(path, file, encoding, part or Part(0, sys.maxsize, 1))


def _open(path: str) -> io.BufferedIOBase:
    if path == STDIN:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if is_zipped(path):
        import gzip

        return gzip.open(path)
    return open(path, "rb")


def is_zipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def _decoded(path: str, file: io.BufferedIOBase, encoding: str, part: Part) -> Iterator[str]:
    import zlib

    # Bytes that do not decode come through as surrogates, so that their line is known.
    codec = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(codec, translate=True)
    number, left, data, last = part.first_line, part.size, None, "\n"
    while data != b"":
        try:
            data = file.read1(min(_CHUNK, left))
            text = decoder.decode(data, final=not data)
        except UnicodeError:
            raise _undecodable(path, number, encoding) from None
        except (EOFError, OSError, zlib.error) as error:
            raise error_in(path, number, f"cannot read on: {error}") from None
        if (stray := _first_stray(text)) >= 0:
            raise _undecodable(path, number + text.count("\n", 0, stray), encoding)
        number, left, last = number + text.count("\n"), left - len(data), text[-1:] or last
        yield text
    if last != "\n":
        yield "\n"


def _first_stray(text: str) -> int:
    """The place of a byte that did not decode, or else of a NUL, or -1."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return text.find("\0")


def _undecodable(path: str, line: int, encoding: str) -> ValueError:
    if path.lower().endswith(".zip"):
        return error_in(path, line, "this is an archive; unzip it, and name the file inside")
    others = "latin-1 or utf-16" if codecs.lookup(encoding).name == "utf-8" else "utf-8"
    problem = f"this is not {encoding} text; name its encoding, as in --encoding {others}"
    return error_in(path, line, problem)


def blocks(source: Source, trim: Trim = None) -> Iterator[tuple[int, list[str]]]:
    """Each run of lines that are not blank, after the number of its first."""
    first, block = source.first_line, list[str]()
    for lines in source.lines_as_they_arrive(trim):
        start = 0
        for end in [*blank_places(lines), len(lines)]:
            block += lines[start:end]
            start = end + 1
            if len(block) > MAX_BLOCK:
                raise too_long(source.path, first)
            if end < len(lines):
                if block:
                    yield first, block
                first, block = first + len(block) + 1, []
    if block:
        yield first, block


def too_long(path: str, line: int) -> ValueError:
    problem = f"a sequence may have {MAX_BLOCK:,} lines"
    return error_in(path, line, problem, "put blank lines between sequences")
