"""Edge features, which pair an attribute with two tags: the previous token's and its own.

They are `Features` whose tag ``i * K + j`` stands for the step from tag i to tag j.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding import sums
from fastcrf._native.encoding.contexts import number_contexts
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.batch import SharedEdges
from fastcrf.encoding.examples import Examples, Features, Tokens

# Scores of pairs of tags that are held at once, unless one sequence needs more.
EDGE_CELLS = 1 << 21

_ENTRY = np.dtype([("attribute", np.int32), ("value", np.float64)])

T = TypeVar("T")


class EdgePrefixes(NamedTuple):
    """How the names start of the attributes that are to have edge features."""

    only: tuple[str, ...] = ()  # those that have no state features
    also: tuple[str, ...] = ()

    @classmethod
    def of_templates(cls, starts: Iterable[str]) -> "EdgePrefixes":
        """From the text before each line's first macro."""
        starts = list(dict.fromkeys(starts))
        return cls(*(tuple(each for each in starts if each[0] in kind) for kind in ("Bb", "*")))

    @property
    def all(self) -> tuple[str, ...]:
        return self.only + self.also

    def match(self, name: str) -> bool:
        return name.startswith(self.all)


class Contexts(NamedTuple):
    """A token's context is its edge attributes, with their values. A first token's is empty."""

    attributes: Tokens  # with a row for each distinct context
    of_tokens: NDArray[np.int32]

    @property
    def count_distinct(self) -> int:
        return len(self.attributes.bounds) - 1


def contexts_of(examples: Examples, is_edge: NDArray[np.bool_]) -> Contexts:
    count, columns = len(examples.dense), examples.dense_attributes
    is_first, of_tokens = np.zeros(count + 1, bool), np.empty(count, np.int32)
    is_first[bounds_of(examples.lengths)] = True
    chosen = np.flatnonzero((columns >= 0) & (columns < len(is_edge)))
    chosen = chosen[is_edge[columns[chosen]]]
    dense = np.ascontiguousarray(examples.dense[:, chosen], np.float64)
    found = number_contexts(examples.tokens, is_edge, dense, columns[chosen], is_first, of_tokens)
    text, ends = found.buffers()
    entries, bounds = np.frombuffer(text, _ENTRY), np.frombuffer(ends, np.int64) // _ENTRY.itemsize
    values = None if (entries["value"] == 1).all() else entries["value"].copy()
    return Contexts(Tokens(bounds, entries["attribute"].copy(), values), of_tokens)


@dataclass(frozen=True, eq=False)
class EdgeWeights:
    features: Features
    weights: NDArray[np.float64]  # one for each
    num_tags: int

    @cached_property
    def is_edge(self) -> NDArray[np.bool_]:
        return self.features.sizes() > 0

    @property
    def tokens_at_once(self) -> int:
        return max(EDGE_CELLS // self.features.num_tags, 1)

    def of(self, examples: Examples) -> SharedEdges:
        contexts = contexts_of(examples, self.is_edge)
        scores = np.zeros((contexts.count_distinct, self.features.num_tags))
        sums.score_tokens(contexts.attributes, self.features, self.weights, scores)
        return SharedEdges(scores.reshape(-1, self.num_tags, self.num_tags), contexts.of_tokens)


class Scored(NamedTuple):
    """Packed sequences, as the methods of a `LinearChain` take them."""

    emissions: NDArray[Any]
    lengths: NDArray[np.int64]
    edges: SharedEdges | None

    def apply(self, method: Callable[..., T], *arguments: Any) -> T:
        return method(self.emissions, *arguments, lengths=self.lengths, edges=self.edges)


def in_parts(
    examples: Examples, emissions: NDArray[Any], edges: EdgeWeights | None
) -> Iterator[tuple[slice, Scored]]:
    """The rows and the scores of as many sequences at a time as there is room for the edges of."""
    for rows, part in examples.parts(edges.tokens_at_once if edges else len(emissions)):
        yield rows, Scored(emissions[rows], part.lengths, edges.of(part) if edges else None)
