"""The lines of a text file, and errors that point at one."""

import io
import sys
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from typing import IO

MAX_LINE = 1_000_000  # characters
MAX_BLOCK = 1_000_000  # lines with no blank one among them

STDIN = "-"


def error_in(path: str, line: int, problem: str) -> ValueError:
    return ValueError(f"{display_name(path)}:{line}: {problem}")


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_lines(path: str, encoding: str) -> Generator[str, None, None]:
    """Each line, without its end or the spaces and tabs before that."""
    import zlib

    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    undecodable = (
        f"this is not {encoding} text; name its encoding, as in --encoding latin-1 or utf-16"
    )
    number = 0
    # Bytes that do not decode come through as surrogates, so that their line is known.
    with io.TextIOWrapper(_open(path), encoding, "surrogateescape") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 2), ""), 1):
                if not line.isascii():
                    line.encode()
                    if line[0] == "\ufeff" and (number == 1 or line[1:2] not in " \t\n"):
                        line = line[1:]  # a byte-order mark, which joined files have inside too
                if "\0" in line:
                    raise error_in(path, number, undecodable)
                if len(line) > MAX_LINE and len(line.rstrip("\n")) > MAX_LINE:
                    raise error_in(
                        path, number, f"a line may have {MAX_LINE:,} characters; split this one"
                    )
                yield line.rstrip(" \t\n")
        except UnicodeError as error:
            at = number if isinstance(error, UnicodeEncodeError) else number + 1
            raise error_in(path, at, undecodable) from None
        except (EOFError, OSError, zlib.error) as error:
            raise error_in(path, number + 1, f"cannot read on: {error}") from None


def _open(path: str) -> IO[bytes]:
    if path == STDIN:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if path.lower().endswith(".gz"):
        import gzip

        return gzip.open(path)  # type: ignore[return-value]
    return open(path, "rb")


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
