"""Viterbi in ONNX's own operators, so that an exported network runs without fastcrf.

It sums in float64, which stays exact on long sequences and beside large scores. ONNX cannot raise
an error, so where the layer would, every tag of that sequence is `IGNORE` and its score not finite.
"""

# ONNX Script compiles these functions from their source, and takes annotations for ONNX's types.
# mypy: ignore-errors
# ruff: noqa: ANN001, ANN202

from math import inf, nan

from onnxscript import BOOL, DOUBLE, INT64, graph, script
from onnxscript import opset18 as op
from onnxscript.onnx_types import TensorType
from onnxscript.values import Opset

from fastcrf.chain.batch import IGNORE

_FUNCTIONS = Opset("fastcrf", 1)


def viterbi(
    emissions: TensorType, table: TensorType, allowed: TensorType | None, mask: TensorType | None,
    edges: TensorType | None = None,
) -> tuple[TensorType, TensorType]:  # fmt: skip
    """The operator of that name in _operators.py."""
    kept, is_valid = _kept(mask, emissions)
    table = _wide(table)
    if allowed is not None:
        table = op.Where(allowed, table, _wide(-inf))
    transitions = op.Transpose(op.Slice(table, [0], [-2]))
    start, end = op.Gather(table, -2), op.Gather(table, -1)
    if edges is None:
        edges = op.Unsqueeze(op.Expand(_wide(0.0), op.Shape(kept, start=1)), [1, 2, 3])
    else:
        edges = op.Transpose(_wide(edges), perm=[1, 0, 3, 2])
    by_token = op.Transpose(_wide(emissions), perm=[1, 0, 2]), edges, op.Transpose(kept)
    tags, scores = _best_paths(*map(_after_a_removed_token, by_token), transitions, start, end)

    is_valid = op.And(is_valid, _is_below_infinity(table, op.Constant(value_ints=[0, 1])))
    scores = op.Where(is_valid, scores, _wide(nan))
    has_path = op.Unsqueeze(op.Greater(scores, _wide(-inf)), [1])
    tags = op.Transpose(op.Slice(tags, [1], [2**62]))
    return op.Where(op.And(kept, has_path), tags, IGNORE), op.CastLike(scores, emissions)


def _kept(mask: TensorType | None, emissions: TensorType) -> tuple[TensorType, TensorType]:
    """(B, T) flags from a mask, (B,) lengths or nothing; and whether each row's is valid."""
    if mask is None:
        return op.Expand(True, op.Shape(emissions, end=2)), op.Not(False)
    numbers = _wide(mask)
    if len(mask.shape) == 1:
        length = _wide(op.Squeeze(op.Shape(emissions, start=1, end=2)))
        numbers = op.Unsqueeze(numbers, [1])
        kept = op.Less(op.Range(_wide(0.0), length, _wide(1.0)), numbers)
        return kept, op.Equal(_count(kept), _wide(mask))
    kept = op.Equal(numbers, _wide(1.0))
    is_not_a_flag = op.Not(op.Or(kept, op.Equal(numbers, _wide(0.0))))
    return kept, op.Equal(_count(is_not_a_flag), _wide(0.0))


def _wide(numbers: TensorType | float) -> TensorType:
    return op.Cast(numbers, to=DOUBLE.dtype)


def _count(flags: TensorType) -> TensorType:
    return op.ReduceSum(_wide(flags), [1], keepdims=0)


def _after_a_removed_token(by_token: TensorType) -> TensorType:
    """onnxruntime cannot scan no tokens at all."""
    return op.Pad(by_token, [1, 0], None, [0])


@script(_FUNCTIONS)
def _is_below_infinity(scores: DOUBLE[...], axes: INT64[...]) -> BOOL[...]:
    """Whether all are, along some axes. A maximum would not do: onnxruntime's may skip a NaN."""
    is_bad = op.Or(op.IsNaN(scores), op.IsInf(scores, detect_negative=0))
    return op.ReduceSum(op.Cast(is_bad, to=INT64.dtype), axes, keepdims=0) == 0


@script(_FUNCTIONS)
def _best_paths(
    emissions: DOUBLE[...], edges: DOUBLE[...], kept: BOOL[...], transitions: DOUBLE[...],
    start: DOUBLE[...], end: DOUBLE[...],
) -> tuple[INT64[...], DOUBLE[...]]:  # fmt: skip
    """Tags (T, B) and scores (B,). Tokens are the first axis, and matrices are [to, from]."""
    every_tag = op.Range(0, op.Size(start), 1)

    @graph()
    def step_forward(best, has_started, is_sound, emission, edge, is_kept):
        """best[j] = emission[j] + max_i (best[i] + transitions[j, i] + edge[j, i])"""
        arriving = op.Unsqueeze(best, [1]) + (transitions + edge)
        sources = op.ArgMax(arriving, axis=2, keepdims=0)
        highest = op.ReduceMax(arriving, [2], keepdims=0)
        next_best = op.Where(op.Unsqueeze(has_started, [1]), highest, start) + emission
        is_edge_fine = op.Not(has_started) | _is_below_infinity(edge, [1, 2])
        is_fine = _is_below_infinity(emission, [1]) & is_edge_fine
        moves = op.Unsqueeze(is_kept, [1])
        return (
            op.Where(moves, next_best, best),
            has_started | is_kept,
            is_sound & (op.Not(is_kept) | is_fine),
            op.Where(moves, sources, every_tag),
        )

    @graph()
    def step_back(tag, sources):
        return op.GatherElements(sources, tag, axis=1), op.Squeeze(tag, [1])

    nothing = op.Gather(kept, 0)
    best, has_started, is_sound, sources = op.Scan(
        op.Gather(emissions, 0), nothing, op.Not(nothing), emissions, edges, kept,
        body=step_forward, num_scan_inputs=3,
    )  # fmt: skip
    _, tags = op.Scan(
        op.ArgMax(best + end, axis=1), sources, body=step_back, num_scan_inputs=1,
        scan_input_directions=[1], scan_output_directions=[1],
    )  # fmt: skip
    scores = op.Where(has_started, op.ReduceMax(best + end, [1], keepdims=0), 0.0)
    return tags, op.Where(is_sound, scores, nan)
