"""Finds the tag scheme that some gold labels follow, and the tags that break it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.constraints import Constraints
from fastcrf.chain.schemes import Scheme, get_scheme, split_label
from fastcrf.encoding.examples import bounds_of
from fastcrf.evaluation.spans import LENIENT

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
    name = likeliest_scheme(labels, scheme_evidence(labels, tags, lengths))
    return adherence(name, labels, tags, lengths) if name else None


def scheme_evidence(
    labels: Sequence[Any], tags: NDArray[Any], lengths: NDArray[np.int64]
) -> Counter[str]:
    """The tags that break each scheme, and those "inside" spans. It adds up over a corpus."""
    inside = np.array([label != "O" for label in labels], bool)[tags[tags >= 0]].sum()
    broken = {
        name: len(adherence(name, labels, tags, lengths).ill_formed) for name in _usable(labels)
    }
    return Counter(broken | {"inside": int(inside)})


def likeliest_scheme(labels: Sequence[Any], evidence: Counter[str]) -> str | None:
    best = min(_usable(labels), key=evidence.__getitem__, default=None)
    return best if best and 2 * evidence[best] <= evidence["inside"] else None


def _usable(labels: Sequence[Any]) -> list[str]:
    possible = [name for name in SCHEMES if mark_spans(labels, get_scheme(name))]
    return [name for name in possible if fits_any_length(Constraints.from_scheme(labels, name))]


def fits_any_length(constraints: Constraints) -> bool:
    """Whether some tag may fill a sequence alone, so that decoding always has a path."""
    return bool((constraints.start & constraints.end & constraints.transitions.diagonal()).any())
