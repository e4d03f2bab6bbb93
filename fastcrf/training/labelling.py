"""Settles the order of the labels, and the constraints in that order."""

from collections.abc import Iterable, Sequence

import numpy as np

from fastcrf.chain.constraints import Constraints
from fastcrf.chain.schemes import get_scheme
from fastcrf.data.targets import Label, LabelIndex


def start_index(
    labels: Iterable[Label] | None, constraints: object, inherited: Sequence[Label]
) -> LabelIndex:
    """Open to new labels, unless `labels` or `constraints` fixes them."""
    if isinstance(constraints, str):
        get_scheme(constraints)
    elif isinstance(constraints, Constraints):
        if labels is None:  # bare matrices say nothing of labels, so those must be their indices
            labels = constraints._labels or range(len(constraints.start))
    elif constraints is not None:
        raise TypeError(
            "constraints must be a scheme's name or a Constraints, "
            f"got {type(constraints).__name__}"
        )
    if isinstance(labels, set | frozenset):
        raise TypeError("labels must be in the order of their tags, got a set, which has no order")
    return LabelIndex(inherited if labels is None else labels, closed=labels is not None)


def constraints_for(labels: Sequence[Label], given: str | Constraints | None) -> Constraints | None:
    if given is None:
        return None
    if isinstance(given, str):
        return Constraints.from_scheme(labels, given)  # type: ignore[arg-type]
    if given._labels is None:
        if len(given.start) != len(labels):
            raise ValueError(
                f"the constraints are for {len(given.start)} labels, got {len(labels)}"
            )
        return given
    if unknown := [label for label in labels if label not in given._labels]:
        raise ValueError(f"the constraints were not made for the labels {unknown[:5]}")
    order = [given._labels.index(label) for label in labels]
    return Constraints(
        given.transitions[np.ix_(order, order)], given.start[order], given.end[order]
    )
