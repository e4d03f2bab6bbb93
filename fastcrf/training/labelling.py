"""Settles the order of the labels."""

from collections.abc import Iterable, Sequence

from fastcrf.chain.constraints import Constraints, check_constraints
from fastcrf.encoding.targets import Label, LabelIndex


def start_index(
    labels: Iterable[Label] | None, constraints: object, inherited: Sequence[Label]
) -> LabelIndex:
    """Open to new labels, unless `labels` or `constraints` fixes them."""
    check_constraints(constraints)
    if isinstance(constraints, Constraints) and labels is None:
        # Bare matrices say nothing of labels, so those must be their indices.
        labels = constraints._labels or range(len(constraints.start))
    if isinstance(labels, set | frozenset):
        raise TypeError("labels must be in the order of their tags, got a set, which has no order")
    return LabelIndex(inherited if labels is None else labels, closed=labels is not None)
