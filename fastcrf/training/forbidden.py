"""The error for gold labels that break the constraints."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.training.shard import Failure, Shard
from fastcrf.training.space import Space


def raise_if_forbidden(failures: list[tuple[Shard, Failure]], space: Space) -> None:
    """For the first of the kernels' failures that is due to the constraints, if any is."""
    ruled_out = [each for each in failures if each[1][2] in ("forbidden tags", "no path")]
    if not ruled_out or (allowed := space.constraints) is None:
        return
    shard, failure = min(ruled_out, key=lambda each: each[0].locate(each[1]))
    index, (sequence, token) = failure[0], shard.locate(failure)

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
