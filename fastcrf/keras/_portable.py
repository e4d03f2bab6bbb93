"""Viterbi in Keras's own operations, so that an exported model runs without fastcrf.

A graph cannot raise an error, so where the layer would, every tag of that sequence is `IGNORE`.
"""

import math
from typing import Any

from keras import ops

from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints


def viterbi(
    emissions: Any, transitions: Any, start: Any, end: Any, *, mask: Any,
    constraints: Constraints | None,
) -> Any:  # fmt: skip
    """The best tags, (B, T), from emissions (B, T, K) and a mask of booleans."""
    is_sound = ops.all(ops.all(emissions < math.inf, axis=2) | ~mask, axis=1)
    if constraints is not None:
        transitions = ops.where(constraints.transitions, transitions, -math.inf)
        start = ops.where(constraints.start, start, -math.inf)
        end = ops.where(constraints.end, end, -math.inf)
    for scores in transitions, start, end:
        is_sound &= ops.all(scores < math.inf)

    # On TensorFlow, a scan over any number of tokens takes one tensor, so flags go beside the
    # scores. Each step's output must also be like its state.
    def step_forward(best: Any, token: Any) -> tuple[Any, Any]:
        """best[j] = emission[j] + max_i (best[i] + transitions[i, j]), less the highest"""
        emission, is_kept, is_first = token[:, :-2], token[:, -2:-1] > 0, token[:, -1:] > 0
        arriving = ops.where(is_first, start, ops.max(best[:, :, None] + transitions, axis=1))
        return ops.where(is_kept, _below_peak(arriving + _below_peak(emission)), best), best

    def step_back(tag: Any, token: Any) -> tuple[Any, Any]:
        best_before, is_kept = token[:, :-1], token[:, -1] > 0
        source = _first_highest(best_before + ops.take(ops.transpose(transitions), tag, axis=0))
        return ops.where(is_kept, source, tag), tag

    kept = ops.cast(ops.transpose(mask), emissions.dtype)[:, :, None]
    first = ops.cast(ops.equal(ops.cumsum(kept, axis=0), 1), emissions.dtype)
    tokens = ops.concatenate([ops.transpose(emissions, (1, 0, 2)), kept, first], axis=2)
    best, before = ops.scan(step_forward, ops.zeros_like(ops.sum(emissions, axis=1)), tokens)
    last, tokens = _first_highest(best + end), ops.concatenate([before, kept], axis=2)
    _, tags = ops.scan(step_back, last, tokens, reverse=True)
    is_sound &= ops.any(best + end > -math.inf, axis=1)
    return ops.where(mask & is_sound[:, None], ops.transpose(tags), IGNORE)


def _first_highest(scores: Any) -> Any:
    """Keras's argmax of floats puts -0 below 0, in a way that TFLite cannot convert."""
    is_highest = ops.equal(scores, ops.max(scores, axis=1, keepdims=True))
    return ops.argmax(ops.cast(is_highest, "int32"), axis=1)


def _below_peak(scores: Any) -> Any:
    """A shift that all tags share changes no path, and in float32 would hide the gaps."""
    peak = ops.max(scores, axis=1, keepdims=True)
    return scores - ops.where(peak > -math.inf, peak, 0.0)
