"""The exact probability that a span is an entity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.linear_chain import LinearChain
from fastcrf.chain.schemes import split_label
from fastcrf.data.spans import LENIENT, Span, find_spans, joins
from fastcrf.data.targets import Label


class SpanScorer:
    """Sums over every path in which `find_spans` would find the span, however it is spelled."""

    def __init__(self, labels: Sequence[Label], chain: LinearChain) -> None:
        parts = [split_label(label, LENIENT) for label in labels]
        self.chain = chain
        self.types = np.array([None if prefix == "O" else kind for prefix, kind in parts])
        self.joined = np.array([[joins(previous, this) for this in parts] for previous in parts])

    def spans(self, emissions: NDArray[np.float64], best: Sequence[Label]) -> list[Span]:
        if not (found := find_spans(best)):
            return []
        marginals, pairs = self.chain.marginals(emissions), self.chain.pair_marginals(emissions)
        return [Span(*span, self._probability(marginals, pairs, *span)) for span in found]

    def _probability(
        self, marginals: NDArray[Any], pairs: NDArray[Any], start: int, end: int, kind: str
    ) -> float:
        def step(mass: NDArray[Any], t: int, moves: NDArray[np.bool_]) -> Any:
            """The posterior is a Markov chain: p(y_t | y_t-1) = pairs[t] / marginals[t - 1]."""
            return (mass / np.maximum(marginals[t - 1], 1e-300)) @ (pairs[t] * moves)

        opening = (pairs[start] * ~self.joined).sum(axis=0) if start else marginals[0]
        mass = opening * (self.types == kind)
        for t in range(start + 1, end):
            mass = step(mass, t, self.joined)
        if end < len(marginals):
            mass = step(mass, end, ~self.joined)
        return min(float(mass.sum()), 1.0)
