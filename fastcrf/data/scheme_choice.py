"""Finds the tag scheme that some gold labels follow, and the tags that break it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.constraints import Constraints
from fastcrf.chain.schemes import Scheme, get_scheme, split_label
from fastcrf.data.examples import bounds_of
from fastcrf.data.spans import LENIENT

SCHEMES = ("BIO", "IOB1", "BIOES", "BILOU", "BMES")  # a tie goes to the earlier


class Adherence(NamedTuple):
    scheme: str
    constraints: Constraints
    ill_formed: NDArray[np.intp]  # the packed tokens whose tag cannot stand where it does


def mark_spans(labels: Sequence[Any], scheme: Scheme = LENIENT) -> bool:
    """Whether each label is O or has one of the scheme's prefixes, and some are not O."""
    try:
        return any([split_label(label, scheme)[0] != "O" for label in labels])  # noqa: C419
    except (TypeError, ValueError):
        return False


def adherence(
    scheme: str, labels: Sequence[Any], tags: NDArray[Any], lengths: NDArray[np.int64]
) -> Adherence:
    """A negative tag is unknown, and suits any neighbour."""
    allowed = Constraints.from_scheme(labels, scheme)
    bounds, known = bounds_of(lengths[lengths > 0]), tags >= 0
    first, last, tags = bounds[:-1], bounds[1:] - 1, np.maximum(tags, 0)
    fits = np.ones(len(tags), bool)
    fits[1:] = allowed.transitions[tags[:-1], tags[1:]] | ~known[:-1]
    fits[first] = allowed.start[tags[first]]
    fits[last] &= allowed.end[tags[last]]
    return Adherence(get_scheme(scheme).name, allowed, np.flatnonzero(known & ~fits))


def closest_scheme(
    labels: Sequence[Any], tags: NDArray[Any], lengths: NDArray[np.int64]
) -> Adherence | None:
    """The scheme that the fewest tags break, unless the labels only happen to look like one."""
    candidates = [
        adherence(scheme, labels, tags, lengths)
        for scheme in SCHEMES
        if mark_spans(labels, get_scheme(scheme))
    ]
    usable = [each for each in candidates if fits_any_length(each.constraints)]
    best = min(usable, key=lambda each: len(each.ill_formed), default=None)
    inside = np.array([label != "O" for label in labels])[tags[tags >= 0]].sum()
    return best if best and 2 * len(best.ill_formed) <= inside else None


def fits_any_length(constraints: Constraints) -> bool:
    """Whether some tag may fill a sequence alone, so that decoding always has a path."""
    return bool((constraints.start & constraints.end & constraints.transitions.diagonal()).any())
