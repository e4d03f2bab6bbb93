"""The entities of a model's best labels, over tokens or over the characters of raw text."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.chain import operations
from fastcrf._native.encoding.tokenizer import Tokenizer
from fastcrf.chain.batch import IGNORE, Batch
from fastcrf.encoding.errors import Place, as_list, brief, error_at, is_frame, is_list_like
from fastcrf.encoding.examples import bounds_of
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.templates import columns_used
from fastcrf.encoding.tokenizer import check_one_column, check_text
from fastcrf.evaluation.spans import Span, SpanReader
from fastcrf.model.predictor import Predictor, unpack


class Entity(NamedTuple):
    """`text` is the slice from `start` to `end` of the text that it was found in."""

    start: int
    end: int
    label: str
    probability: float
    text: str


class _Found(NamedTuple):
    """The spans of a batch, in order. Tokens are counted through all its sequences."""

    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    labels: list[Any]
    probabilities: list[float]
    counts: NDArray[np.int64]  # of each sequence's spans


class EntityFinder:
    """A probability sums over every path that has the span, however its tags spell it.

    src_c/kernels/spans.pxi has the method.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.chain = predictor, predictor.contents.chain
        self.reader = SpanReader.of(predictor.contents.labels)
        tags = np.arange(self.chain.num_tags)
        self.joined = self.reader.joins(tags[:, None], tags)

    def in_tokens(self, X: Iterable[Any], known: Any) -> list[list[Span]]:
        results = []
        for scores, lengths in self.predictor.batches(X, known):
            found = self._find(scores, lengths)
            firsts = bounds_of(lengths)[:-1].repeat(found.counts)
            starts, ends = (found.starts - firsts).tolist(), (found.ends - firsts).tolist()
            spans = list(map(Span, starts, ends, found.labels, found.probabilities))
            results += unpack(spans, found.counts)
        return results

    def in_texts(self, texts: Iterable[str]) -> list[list[Entity]]:
        layout = self.predictor.contents.layout
        check_takes_text(layout)
        if not is_list_like(texts) or is_frame(texts):
            raise TypeError(
                f"texts must be a list of strings, got {brief(texts)}; put a single text in a list"
            )
        tokenizer, batch, results = Tokenizer(layout.text_tokenizer), list[str](), list[Any]()

        def tokens() -> Iterator[list[str]]:
            for text in as_list(texts) if hasattr(texts, "to_pylist") else texts:
                try:
                    check_text(text)
                except TypeError as error:
                    raise error_at(error, Place("texts", len(results) + len(batch))) from None
                batch.append(text)
                yield tokenizer.cut(text)

        for scores, lengths in self.predictor.batches(tokens()):
            found = self._find(scores, lengths)
            offsets = np.frombuffer(tokenizer.take_offsets(), np.int64).reshape(-1, 2)
            starts, ends = offsets[found.starts, 0].tolist(), offsets[found.ends - 1, 1].tolist()
            owners = np.arange(len(batch)).repeat(found.counts).tolist()
            slices = [batch[at][a:b] for at, a, b in zip(owners, starts, ends, strict=True)]
            entities = list(map(Entity, starts, ends, found.labels, found.probabilities, slices))
            results += unpack(entities, found.counts)
            batch.clear()
        return results

    def _find(self, scores: NDArray[np.float64], lengths: NDArray[np.int64]) -> _Found:
        chain, reader = self.chain, self.reader
        tags = chain.viterbi(scores, lengths=lengths).tags
        starts, ends = reader.bounds(tags, lengths)
        counts = np.diff(starts.searchsorted(bounds_of(lengths))).astype(np.int64)
        # A sequence with no span needs no probabilities, so its tokens are taken out.
        needed = np.where((counts > 0).repeat(lengths), tags, IGNORE)
        batch = Batch(scores, chain.num_tags, lengths, None).with_tags(needed)
        at_ends = np.zeros(len(tags))  # each span's probability is at its last token
        chain._values(operations.span_probabilities, batch, reader.types, self.joined, at_ends)
        labels = reader.names[tags[starts]].tolist()
        return _Found(starts, ends, labels, at_ends[ends - 1].tolist(), counts)


def check_takes_text(layout: Layout) -> None:
    if layout.templates is None:
        raise ValueError(
            "the model was trained on attributes, so it cannot read raw text; for that, train one "
            "on words, with templates"
        )
    check_one_column(columns_used(layout.templates, layout.token_columns or 1))
