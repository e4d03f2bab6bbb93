"""From users' sequences to a model's emissions and best labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import threads
from fastcrf._native.encoding.encoder import Encoder
from fastcrf._native.model.decoder import Decoder
from fastcrf.chain.arrays import unpack
from fastcrf.chain.batch import SharedEdges
from fastcrf.encoding.coverage import TOKENS_PER_CHANCE_MATCH, Coverage
from fastcrf.encoding.edges import Scored
from fastcrf.encoding.errors import Place, error_at, sequences_of
from fastcrf.encoding.examples import Examples, emissions_of, locate
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.targets import Label
from fastcrf.encoding.values import interpret
from fastcrf.model.contents import Contents
from fastcrf.model.known import KnownLabels

# Emission scores and dense values that prediction holds at once: enough to keep threads busy.
BATCH_CELLS = 1 << 19
# With more labels than this, Viterbi on several threads gains more than the short cut on one.
FEW_LABELS = 64


class Predictor:
    """With `warns`, a method warns of input of which the model knows nothing."""

    def __init__(self, contents: Contents) -> None:
        self.contents, layout, chain = contents, contents.layout, contents.chain
        self.labels = np.array(contents.labels, object)
        dense = layout.dense_width + min(layout.columns or 0, 1024)
        self.batch_tokens = max(BATCH_CELLS // (chain.num_tags + 16 + dense), 256)
        self.decoder = None
        if contents.edges:
            self.batch_tokens = min(self.batch_tokens, contents.edges.tokens_at_once)
        elif layout.named and layout.templates is None and contents.bias is None:
            weights = contents.weights
            self.decoder = Decoder(chain._prepared, contents.features, weights, contents.labels)

    def predict(self, X: Iterable[Any], known: Any = None, *, warns: bool) -> list[list[Label]]:
        if known is None and type(X) is list and (decoded := self._short_cut(X, warns)):
            return decoded[0]
        batches = self.batches(X, known, warns=warns)
        return [path for batch in batches for path in self._best(batch)]

    def predict_one(self, sequence: Any) -> tuple[list[Label], Any, SharedEdges | None]:
        """The best labels, a buffer of the float64 emissions, and any edges."""
        if (decoded := self._short_cut([sequence], False)) is not None:
            (path,), _, emissions = decoded
            return path, emissions, None
        scored, *_ = self.batches([sequence], warns=False)
        return self._best(scored)[0], scored.emissions, scored.edges

    def batches(
        self, X: Iterable[Any], known: Any = None, *, warns: bool = True
    ) -> Iterator[Scored]:
        """The scores of some sequences at a time.

        A label that `known` rules out has the score -inf.
        """
        fixed = None if known is None else KnownLabels(known, self.contents)
        for examples in self.encoded(X, warns=warns):
            scored = self.scored(examples)
            if fixed:
                fixed.impose(scored.emissions, scored.lengths)
            yield scored
        if fixed:
            fixed.check_spent()

    def scored(self, examples: Examples) -> Scored:
        edges = self.contents.edges.of(examples) if self.contents.edges else None
        return Scored(self.emissions(examples), examples.lengths, edges)

    def emissions(self, examples: Examples) -> NDArray[np.float64]:
        scores = emissions_of(examples, self.contents.features, self.contents.weights)
        if self.contents.bias is not None:
            scores += self.contents.bias
        return scores

    def encoded(self, X: Iterable[Any], *, warns: bool = True) -> Iterator[Examples]:
        """Some sequences at a time. None is read before its batch is asked for."""
        contents, sequences, first = self.contents, sequences_of(X, "X"), 0
        coverage = Coverage()
        while True:
            reader = Reader(contents.vocabulary, contents.layout, learn=False, first=first)
            room = self.batch_tokens
            for sequence in sequences:
                room -= reader.add(sequence)
                if room <= 0:
                    break
            coverage.add(examples := reader.finish())
            yield examples
            if room > 0:
                break
            first += len(examples.lengths)
        if warns and len(contents.vocabulary):  # with no attributes, no input could do better
            coverage.warn_if_blind("X")

    def _short_cut(self, X: list[Any], warns: bool) -> tuple[list[list[Label]], int, Any] | None:
        """For short lists of named attributes. It declines what needs NumPy or a report."""
        if self.decoder is None:
            return None
        if len(X) > 1 and len(self.labels) > FEW_LABELS and threads.get_num_threads() > 1:
            return None
        encoder = Encoder(self.contents.vocabulary, False, interpret)
        try:
            decoded = self.decoder.decode(X, encoder)
        except (TypeError, ValueError) as error:
            if encoder.has_vectors:  # one of those may be wrong before it
                return None
            token, attribute = encoder.place()
            place = Place("X", *locate(list(map(len, X)), token), attribute)
            raise error_at(error, place) from None
        may_be_blind = decoded and decoded[1] * TOKENS_PER_CHANCE_MATCH < encoder.tokens
        return None if warns and may_be_blind else decoded

    def _best(self, scored: Scored) -> list[list[Label]]:
        tags = scored.apply(self.contents.chain.viterbi).tags
        return unpack(self.labels[tags].tolist(), scored.lengths)
