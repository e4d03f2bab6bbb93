"""Labels that a caller knows already, which prediction has to keep."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.errors import Place, brief, error_at, sequences_of
from fastcrf.encoding.targets import Label, LabelIndex, TargetReader
from fastcrf.model.contents import Contents

_MISSING = object()
_MISMATCH = "X and known must have as many sequences"


class _ModelsLabels(LabelIndex):
    def outside(self, label: Label) -> int:
        raise ValueError(
            f"the model has no label {label!r}, only {brief(list(self))}; leave a token free with "
            "None, or in a file with ?"
        )


class KnownLabels:
    """Goes through `known` beside the batches of `X`."""

    def __init__(self, known: Any, contents: Contents) -> None:
        self.sequences, self.count = sequences_of(known, "known"), 0
        self.index, self.chain = _ModelsLabels(contents.labels, closed=True), contents.chain

    def impose(self, scores: NDArray[np.float64], lengths: NDArray[np.int64]) -> None:
        """Set to -inf the scores of the labels that are ruled out, in the next batch."""
        reader, first = TargetReader(self.index, "known"), self.count
        reader.sequences = first
        for length in lengths.tolist():
            if (labels := next(self.sequences, _MISSING)) is _MISSING:
                raise ValueError(f"{_MISMATCH}, but known ends after {reader.sequences}")
            reader.add([None] * length if labels is None else labels, length)
        self.count = reader.sequences
        allowed = reader.finish().allowed(np.arange(len(scores)), self.chain.num_tags)
        scores[~allowed] = -np.inf
        if self.chain.constraints is not None:
            is_stuck = np.isneginf(self.chain.log_partition(scores, lengths=lengths))
            for sequence in np.flatnonzero(is_stuck).tolist():
                start, stop = bounds_of(lengths)[sequence : sequence + 2]
                raise self._contradiction(allowed[start:stop], first + sequence)

    def check_spent(self) -> None:
        if next(self.sequences, _MISSING) is not _MISSING:
            raise ValueError(f"{_MISMATCH}, but X ends after {self.count}")

    def _contradiction(self, allowed: NDArray[np.bool_], sequence: int) -> Exception:
        """At the first token that no path gets past."""
        rules, token = self.chain.constraints, 0
        assert rules is not None
        reached = allowed[0] & rules.start
        while reached.any() and token + 1 < len(allowed):
            token += 1
            reached = allowed[token] & rules.transitions[reached].any(axis=0)
        labels = [label for label, tag in self.index.items() if allowed[token, tag]]
        named = repr(labels[0]) if len(labels) == 1 else f"any of {brief(labels)}"
        if reached.any():
            where = "at the end of a sequence"
        elif token == 0:
            where = "at the start of a sequence"
        else:
            where = "here, given the known labels before it"
        problem = f"the model's constraints forbid {named} {where}"
        return error_at(ValueError(problem), Place("known", sequence, token))
