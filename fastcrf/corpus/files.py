"""Reads a corpus file of any format, one sentence at a time."""

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice, tee
from operator import itemgetter
from typing import Any

from fastcrf.corpus import columns, conllu, crfsuite_text, json_lines, plain_text
from fastcrf.corpus.lines import error_in, open_lines
from fastcrf.corpus.sentence import Request, Sentence
from fastcrf.encoding.layout import FileLayout

FORMATS = {
    "columns": columns.read,
    "conllu": conllu.read,
    "jsonl": json_lines.read,
    "crfsuite": crfsuite_text.read,
    "text": plain_text.read,
}
_EXTENSIONS = {"conllu": "conllu", "jsonl": "jsonl", "ndjson": "jsonl", "crfsuite": "crfsuite"}


def read_file(path: str, request: Request) -> Iterator[Sentence]:
    """Every line that is not blank is in some sentence's `text`. The path - is standard input.

    The last sentence has no text, and starts just past the end of the file.
    """
    if request.format not in (None, *FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {request.format!r}")
    with open_lines(path, request.encoding) as file:
        head = []
        for line in islice(file, 10_000 if request.format is None else 0):
            head.append(line)
            if line and not line.startswith("#"):
                break
        format = request.format or _format_of(path, head[-1] if head else "")
        if format == "crfsuite" and request.token_columns:
            raise ValueError(
                "the model has templates, so it needs tokens and not CRFsuite's format"
            )
        if (trained := request.trained_on) and trained.format == format != "columns":
            request = request._replace(
                columns=request.columns or trained.columns[: request.token_columns],
                label=request.label or trained.label,
            )
        # The labels of a segmentation come from the words.
        asked = request._replace(labelled=False) if request.segment else request
        is_empty, numbers = True, count(1)
        lines = map(itemgetter(0), zip(chain(head, file), numbers, strict=False))
        for sentence in FORMATS[format](path, lines, asked):
            is_empty &= not sentence.tokens
            yield _in_characters(sentence) if request.segment else sentence
    if is_empty and request.labelled:
        raise error_in(path, 1, "the file is empty, or has only comments; is it the right one?")
    yield Sentence([], [], [], path, next(numbers), [], FileLayout(format))


def _format_of(path: str, first_row: str) -> str:
    name = path.lower().removesuffix(".gz").removesuffix(".txt")
    if format := _EXTENSIONS.get(name.rpartition(".")[2] if "." in name else ""):
        return format
    if name.endswith(".json") or re.match(r' *(\{ *".*" *:|\[ *\[ *")', first_row[:200]):
        return "jsonl"
    return "conllu" if re.fullmatch(r"(1|1-\d+|0\.1)(\t[^\t]+){9}", first_row) else "columns"


def _in_characters(sentence: Sentence) -> Sentence:
    words = [token if isinstance(token, str) else token[0] for token in sentence.tokens]
    tokens, labels = plain_text.characters_of(words)
    lines = [line for word, line in zip(words, sentence.lines, strict=True) for _ in word]
    layout = sentence.layout._replace(segment=True, characters=True)
    return sentence._replace(tokens=tokens, labels=labels, lines=lines, layout=layout)


class Corpus:
    """Streams labelled files as `X` and `y`, which must be read side by side, and once.

    It keeps each token's line, to say where an error arose, and each sequence's weight.
    If `weighted`, a sequence of weight 0 is an empty one, as it is to `fastcrf.train`.
    """

    def __init__(self, paths: Iterable[str], request: Request, *, weighted: bool = True) -> None:
        self.weighted = weighted
        self.paths: list[str] = []  # one for each sequence
        self.lines, self.starts, self.weights = array("q"), array("q"), array("d")
        self.layout: FileLayout | None = None  # of the first file
        self.characters = True  # whether each token so far is one character
        first, second = tee(self._sentences(paths, request))
        self.X: Iterator[list[Any]] = (sentence.tokens for sentence in first)
        self.y: Iterator[list[Any]] = (sentence.labels for sentence in second)

    def _sentences(self, paths: Iterable[str], request: Request) -> Iterator[Sentence]:
        for path in paths:
            for sentence in read_file(path, request):
                if sentence.tokens:
                    if self.weighted and not sentence.weight:
                        sentence = sentence._replace(tokens=[], labels=[], lines=[])
                    self._note(sentence)
                    yield sentence

    def _note(self, sentence: Sentence) -> None:
        self.layout = self.layout or sentence.layout
        if (sentence.layout.format == "crfsuite") != (self.layout.format == "crfsuite"):
            raise sentence.error(None, "CRFsuite's format cannot be mixed with another")
        self.paths.append(sentence.path)
        self.starts.append(len(self.lines))
        self.lines.extend(sentence.lines)
        self.weights.append(sentence.weight)
        self.characters = self.characters and all(
            len(token[0] if isinstance(token, tuple) else token) == 1 for token in sentence.tokens
        )

    def file_layout(self) -> FileLayout | None:
        return self.layout and self.layout._replace(characters=self.characters)

    def place(self, sequence: int, token: int | None) -> tuple[str, int]:
        """The file and the line."""
        return self.paths[sequence], self.lines[self.starts[sequence] + (token or 0)]

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Turn an error at a sequence and a token of this corpus into one at a file and a line."""
        try:
            yield
        except (TypeError, ValueError) as error:
            if (place := getattr(error, "place", None)) is None:
                raise
            problem = vars(error)["problem"]
            raise error_in(*self.place(place.sequence, place.token), problem) from None
