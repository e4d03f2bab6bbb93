"""Labelled files as the `X` and `y` of a fit."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import tee
from typing import Any

from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.lines import error_in
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.layout import FileLayout


class Corpus:
    """Streams labelled files as `X` and `y`, which must be read side by side, and once.

    It keeps each token's line, to say where an error arose, and each sequence's weight.
    A sequence of weight 0 is an empty one, as it is to `fastcrf.train`. But if the corpus
    `is_held_out`, it keeps its `sentences` whole, to be scored as `fastcrf eval` scores them.
    """

    def __init__(self, files: list[CorpusFile], *, is_held_out: bool = False) -> None:
        self.files, self.is_held_out, self.sentences = files, is_held_out, list[Sentence]()
        self.paths: list[str] = []  # one for each sequence
        self.lines, self.starts, self.weights = array("q"), array("q"), array("d")
        self.format: str | None = None  # of the first file
        self.characters = True  # whether each token so far is one character
        first, second = tee(self._sentences(files))
        self.X: Iterator[list[Any]] = (sentence.tokens for sentence in first)
        self.y: Iterator[list[Any]] = (sentence.labels for sentence in second)

    def _sentences(self, files: Iterable[CorpusFile]) -> Iterator[Sentence]:
        for file in files:
            for sentence in file:
                if sentence.tokens:
                    if self.is_held_out:
                        self.sentences.append(sentence)
                    elif not sentence.weight:
                        sentence = sentence._replace(tokens=[], labels=[], lines=[])
                    self._note(sentence)
                    yield sentence

    def _note(self, sentence: Sentence) -> None:
        self.format = self.format or sentence.layout.format
        if (sentence.layout.format == "crfsuite") != (self.format == "crfsuite"):
            raise sentence.error(None, "CRFsuite's format cannot be mixed with another")
        self.paths.append(sentence.path)
        self.starts.append(len(self.lines))
        self.lines.extend(sentence.lines)
        self.weights.append(sentence.weight)
        self.characters = self.characters and all(
            len(token[0] if isinstance(token, tuple) else token) == 1 for token in sentence.tokens
        )

    def file_layout(self) -> FileLayout:
        """That of the first file, once all are read."""
        return self.files[0].findings.layout._replace(characters=self.characters)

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
