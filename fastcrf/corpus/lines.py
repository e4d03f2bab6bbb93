"""The lines of a text file, and errors that point at one."""

import codecs
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile

MAX_LINE = 1_000_000  # characters
MAX_BLOCK = 1_000_000  # lines with no blank one among them

_CHUNK = 1 << 16  # bytes

STDIN = "-"


def error_in(path: str, line: int, problem: str) -> ValueError:
    return ValueError(f"{display_name(path)}:{line}: {problem}")


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


@contextmanager
def open_lines(path: str, encoding: str) -> Iterator[Iterator[str]]:
    """Each line, without its end or the spaces and tabs before that."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    with _open(path) as file:
        yield chain.from_iterable(_whole_lines(path, file, encoding))


def _open(path: str) -> io.BufferedIOBase:
    if path == STDIN:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if path.lower().endswith(".gz"):
        import gzip

        return gzip.open(path)
    return open(path, "rb")


def _whole_lines(path: str, file: io.BufferedIOBase, encoding: str) -> Iterator[list[str]]:
    """As many lines at a time as have arrived, so that a pipe is never waited on for more."""
    import zlib

    # Bytes that do not decode come through as surrogates, so that their line is known.
    codec = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(codec, translate=True)
    number, unfinished, data = 1, "", None
    while data != b"":
        try:
            data = file.read1(_CHUNK)
            text = unfinished + decoder.decode(data, final=not data)
        except UnicodeError:
            raise error_in(path, number, _undecodable(encoding)) from None
        except (EOFError, OSError, zlib.error) as error:
            raise error_in(path, number, f"cannot read on: {error}") from None
        if text and not data:
            text = text.removesuffix("\n") + "\n"
        lines = text.split("\n")
        _check(path, number, text, lines[0], encoding)
        unfinished = lines.pop()
        if "\ufeff" in text:
            lines = [_without_mark(line, at == 1) for at, line in enumerate(lines, number)]
        if " \n" in text or "\t\n" in text:
            lines = [line.rstrip(" \t") for line in lines]
        number += len(lines)
        yield lines


def _check(path: str, number: int, text: str, first_line: str, encoding: str) -> None:
    """Only the first line can be longer than a chunk."""
    stray = text.find("\0")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        stray = error.start
    if stray >= 0:
        raise error_in(path, number + text.count("\n", 0, stray), _undecodable(encoding))
    if len(first_line) > MAX_LINE:
        raise error_in(path, number, f"a line may have {MAX_LINE:,} characters; split this one")


def _undecodable(encoding: str) -> str:
    return f"this is not {encoding} text; name its encoding, as in --encoding latin-1 or utf-16"


def _without_mark(line: str, is_first: bool) -> str:
    """Joined files have byte-order marks inside too, but there one that stands alone is a token."""
    return line.removeprefix("\ufeff") if is_first or line[1:2] not in " \t" else line


def blocks(path: str, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each run of lines that are not blank, after the number of its first."""
    lines, first = iter(lines), 1
    for line in lines:
        if line:
            block = [line, *takewhile(bool, islice(lines, MAX_BLOCK))]
            if len(block) > MAX_BLOCK:
                raise error_in(
                    path,
                    first,
                    f"a sequence may have {MAX_BLOCK:,} lines; put blank lines between sequences",
                )
            yield first, block
            first += len(block)
        first += 1
