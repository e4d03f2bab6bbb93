"""The error for gold labels that break the constraints."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.chain.scheduler import Failure
from fastcrf.chain.dispatch import Failures
from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.objective.shard import Shard


def raise_if_forbidden(by_shard: Iterable[tuple[Shard, Failures]], space: FeatureSpace) -> None:
    """For the first of the kernels' failures that is due to the constraints, if any is."""
    ruled_out = [
        (shard.locate(index, row), shard, index)
        for shard, failures in by_shard
        for index, row, kind in failures
        if kind in (Failure.FORBIDDEN_TAGS, Failure.NO_PATH)
    ]
    if not ruled_out or (allowed := space.constraints) is None:
        return
    (sequence, token), shard, index = min(ruled_out)

    def named(tags: NDArray[Any]) -> str:
        labels = [space.labels[tag] for tag in tags]
        return repr(labels[0]) if len(labels) == 1 else f"any of {brief(labels)}"

    here = shard.gold_tags(index, token)
    before = shard.gold_tags(index, max(token - 1, 0))
    if token == 0 and not allowed.start[here].any():
        where = "at the start of a sequence"
    elif token > 0 and not allowed.transitions[np.ix_(before, here)].any():
        where = f"after {named(before)}"
    elif token == shard.lengths[index] - 1 and not allowed.end[here].any():
        where = "at the end of a sequence"
    else:
        where = "with the labels around it"
    problem = ValueError(
        f"the constraints forbid {named(here)} {where}; correct the labels, or train without "
        "constraints= and add them afterwards with Model.with_constraints"
    )
    raise error_at(problem, Place("y", sequence, token))
