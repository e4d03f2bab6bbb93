"""Sequences that are read once and kept."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.encoding.examples import Tokens
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader


class ItemSequence:
    """A checked copy of a sequence of tokens, accepted wherever a sequence is.

    Examples
    --------
    >>> ItemSequence([{"word": "Ada", "length": 3}, ["last"]]).items()
    [{'word:Ada': 1.0, 'length': 3.0}, {'last': 1.0}]
    """

    def __init__(self, pyseq: Iterable[Any]) -> None:
        self._vocabulary = Vocabulary()
        self._tokens = encode(pyseq, self._vocabulary)

    def items(self) -> list[dict[str, float]]:
        """Each token as ``{attribute: value}``."""
        return list(self._named(self._vocabulary.names()))

    def __iter__(self) -> Iterator[dict[bytes, float]]:
        """With names as bytes, which need not be UTF-8."""
        text, bounds = self._vocabulary.buffers()
        return self._named([text[a:b] for a, b in pairwise(memoryview(bounds).cast("q"))])

    def __len__(self) -> int:
        return len(self._tokens.bounds) - 1

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"

    def _named(self, names: Sequence[Any]) -> Iterator[dict[Any, float]]:
        attributes, values = self._tokens.attributes.data, self._tokens.all_values().data
        for first, last in pairwise(self._tokens.bounds.tolist()):
            token: dict[Any, float] = {}
            for attribute, value in zip(attributes[first:last], values[first:last], strict=True):
                token[names[attribute]] = token.get(names[attribute], 0.0) + value
            yield token


def encode(xseq: Any, vocabulary: Vocabulary, number: int = 0) -> Tokens:
    """Read sequence `number`, adding its attributes to the vocabulary."""
    reader = Reader(vocabulary, Layout(), learn=True, name="xseq", first=number)
    reader.add(xseq)
    examples = reader.finish()
    if examples.dense.size:
        problem = TypeError("CRFsuite has no vectors; name each number, or use fastcrf.train")
        raise error_at(problem, Place("xseq", number))
    return examples.tokens


def text_label(label: object) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="surrogateescape")
    if not isinstance(label, str):
        raise TypeError(f"a label must be a string, got {brief(label)}")
    return label
