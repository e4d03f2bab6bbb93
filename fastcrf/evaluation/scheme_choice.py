"""Finds the tag scheme that some gold labels follow, and the tags that break it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.schemes import SCHEMES, are_span_labels, get_scheme
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Labelled


class Breaches(NamedTuple):
    """The gold tags that cannot stand where they do: how many there are, and the first."""

    total: int
    tag: int
    sequence: int
    token: int


def breaches(allowed: Constraints, data: Labelled) -> Breaches | None:
    """A negative tag is unknown, and suits any neighbour."""
    lengths, known = data.examples.lengths, data.targets.tags >= 0
    bounds, tags = bounds_of(lengths[lengths > 0]), np.maximum(data.targets.tags, 0)
    first, last = bounds[:-1], bounds[1:] - 1
    fits = np.ones(len(tags), bool)
    fits[1:] = allowed.transitions[tags[:-1], tags[1:]] | ~known[:-1]
    fits[first] = allowed.start[tags[first]]
    fits[last] &= allowed.end[tags[last]]
    rows = np.flatnonzero(known & ~fits)
    return Breaches(len(rows), tags[rows[0]], *locate(lengths, rows[0])) if len(rows) else None


def evidence(labels: Sequence[Any], data: Labelled) -> Counter[str]:
    """The tags that break each scheme, and those "inside" spans. It adds up over a corpus."""
    tags = data.targets.tags
    inside = np.array([label != "O" for label in labels], bool)[tags[tags >= 0]].sum()
    found = Counter(inside=int(inside))
    for name in possible_schemes(labels):
        if broken := breaches(Constraints.from_scheme(labels, name), data):
            found[name] = broken.total
    return found


def likeliest_scheme(labels: Sequence[Any], evidence: Counter[str]) -> str | None:
    """The first that the fewest tags break, unless the labels only happen to look like it."""
    best = min(possible_schemes(labels), key=evidence.__getitem__, default=None)
    return best if best and 2 * evidence[best] <= evidence["inside"] else None


def possible_schemes(labels: Sequence[Any]) -> list[str]:
    """Those that have all the labels, and leave every sequence a path."""
    possible = [name for name in SCHEMES if are_span_labels(labels, get_scheme(name))]
    return [name for name in possible if fits_any_length(Constraints.from_scheme(labels, name))]


def fits_any_length(constraints: Constraints) -> bool:
    """Whether some tag may fill a sequence alone, so that decoding always has a path."""
    return bool((constraints.start & constraints.end & constraints.transitions.diagonal()).any())
