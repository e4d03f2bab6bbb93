"""The entities of a model's best labels, over tokens or over the characters of raw text."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastcrf._native.encoding.tokenizer import Tokenizer
from fastcrf.chain.arrays import unpack
from fastcrf.chain.batch import Batch
from fastcrf.chain.spans import BestSpans, Span, SpanReader, best_spans
from fastcrf.encoding.edges import Scored
from fastcrf.encoding.errors import Place, as_list, brief, error_at, is_frame, is_list_like
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.tokenizer import check_one_column, check_text
from fastcrf.model.predictor import Predictor


class Entity(NamedTuple):
    """An entity in a raw text, as a named tuple.

    Attributes
    ----------
    start, end : int
        Offsets of characters, which slice the text.
    label : str
        Its type, such as ``"PER"``.
    probability : float
        Of exactly this span with this type, summed over all paths.
    text : str
        That slice.
    """

    start: int
    end: int
    label: str
    probability: float
    text: str


class EntityFinder:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.chain = predictor, predictor.contents.chain
        self.reader = SpanReader.of(predictor.contents.labels)

    def in_tokens(self, X: Iterable[Any], known: Any) -> list[list[Span]]:
        batches = self.predictor.batches(X, known)
        return [spans for batch in batches for spans in self._find(batch).by_sequence()]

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

        for scored in self.predictor.batches(tokens()):
            found = self._find(scored)
            offsets = np.frombuffer(tokenizer.take_offsets(), np.int64).reshape(-1, 2)
            starts, ends = offsets[found.starts, 0].tolist(), offsets[found.ends - 1, 1].tolist()
            owners = np.arange(len(batch)).repeat(found.counts).tolist()
            slices = [batch[at][a:b] for at, a, b in zip(owners, starts, ends, strict=True)]
            entities = list(map(Entity, starts, ends, found.labels, found.probabilities, slices))
            results += unpack(entities, found.counts)
            batch.clear()
        return results

    def _find(self, scored: Scored) -> BestSpans:
        batch = Batch(scored.emissions, self.chain.num_tags, scored.lengths, None, scored.edges)
        return best_spans(self.chain._prepared, batch, self.reader)


def check_takes_text(layout: Layout) -> None:
    if layout.templates is None:
        raise ValueError(
            "the model was trained on attributes, so it cannot read raw text; for that, train one "
            "on words, with templates"
        )
    check_one_column(layout.columns_used())
