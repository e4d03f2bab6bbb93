"""Gives the features that a shard uses their slots, and compiles its tokens to match."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.chain.prepared import InstructionSet
from fastcrf._native.encoding.sums import count_uses
from fastcrf._native.training.shard import CompiledAttributes
from fastcrf.chain.arrays import bounds_of
from fastcrf.encoding.examples import Features, Tokens, ranges

# Rough cycles: for each use of a pair, for each use of a vector of a row, and for that vector's
# place in the cache, however rarely it is used.
PAIR_COST, VECTOR_COST, CACHE_COST = 4, 2, 32


class Slots(NamedTuple):
    end: int  # the first slot after these
    features: NDArray[np.uint32]  # that the shard uses, in rising order
    of_features: NDArray[np.uint32]


class Rows(NamedTuple):
    """What a shard scores: the `chosen` of some tokens, or of some contexts, in blocks."""

    tokens: Tokens
    chosen: NDArray[np.int64]
    block_bounds: NDArray[np.int64]
    dense: NDArray[Any]  # of the chosen
    dense_attributes: NDArray[np.int32]


def compile_rows(
    rows: Rows, features: Features, isa: InstructionSet, num_tags: int, first_slot: int = 0
) -> tuple[CompiledAttributes, Slots]:
    """`num_tags` are the chain's, even if the features' tags are pairs of them."""
    sizes, width = features.sizes(), isa.row_width(features.num_tags)
    uses = np.zeros(len(sizes), np.int64)
    count_uses(rows.tokens, rows.chosen, uses)
    row_is_faster = uses * sizes * PAIR_COST > (uses * VECTOR_COST + CACHE_COST) * (
        width // isa.lanes
    )
    # Pairs are listed for each use, so those of edge features could come to K x K for each token.
    row_is_smaller = (sizes > num_tags) & (uses * sizes > width)
    is_row = row_is_faster | row_is_smaller
    first_slots, slots = _assign(features, rows.dense_attributes, uses, is_row, width, first_slot)
    block_cells = int(np.diff(rows.block_bounds).max(initial=0)) * width
    if max(slots.end, block_cells) >= 2**32:
        raise ValueError("a fit can hold at most 2^32 weights, or scores of one sequence")
    compiled = CompiledAttributes(
        rows.tokens, features, chosen=rows.chosen, dense=rows.dense, token_bounds=rows.block_bounds,
        width=width, first_slots=first_slots, is_row=is_row, num_rows=uses[is_row].sum(),
        num_pairs=(uses * sizes)[~is_row].sum(),
    )  # fmt: skip
    return compiled, slots


def _assign(
    features: Features,
    dense_columns: NDArray[np.int32],
    uses: NDArray[np.int64],
    is_row: NDArray[np.bool_],
    width: int,
    first_slot: int,
) -> tuple[NDArray[np.uint32], Slots]:
    """Each attribute's first slot, and each feature's.

    There are rows for the dense columns, the other rows by falling use, then the rare features.
    """
    sizes = features.sizes()
    frequent, rare = np.flatnonzero(is_row), np.flatnonzero(~is_row & (uses > 0))
    frequent = frequent[np.argsort(-uses[frequent], kind="stable")]
    with_row = np.concatenate([dense_columns, frequent])
    row_starts = first_slot + np.arange(len(with_row), dtype=np.int64) * width
    rare_bounds = first_slot + len(with_row) * width + bounds_of(sizes[rare])
    first_slots = np.zeros(len(sizes), np.uint32)
    first_slots[frequent], first_slots[rare] = row_starts[len(dense_columns) :], rare_bounds[:-1]

    in_rows = features.of(with_row)
    row_slots = row_starts.repeat(sizes[with_row]) + features.tags[in_rows]
    used = np.concatenate([in_rows, features.of(rare)])
    slots = np.concatenate([row_slots, ranges(rare_bounds[:-1], sizes[rare])])
    order = used.argsort(kind="stable")
    used, slots = used[order].astype(np.uint32), slots[order].astype(np.uint32)
    return first_slots, Slots(int(rare_bounds[-1]), used, slots)
