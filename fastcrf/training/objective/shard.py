"""Some of the training sequences, compiled for one thread. src_c/blocks.pxd has the form."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.chain.scheduler import Failure
from fastcrf._native.encoding.sums import count_uses
from fastcrf._native.training.shard import CompiledAttributes, GoldSequences, ShardKernel
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.dispatch import Failures
from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.encoding.examples import Features, ranges
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.features.space import FeatureSpace

GROUP = 8  # sequences that take a dense step together
NEIGHBOURS = 1024  # sequences that stay together: they share rare attributes, and so the cache
BLOCK_CELLS = 1 << 14  # emission scores in a block: they and their gradient stay in cache
MAX_GROUP_CELLS = 1 << 22  # past this, long sequences make smaller groups
# Rows this wide may well take sparse steps, which are fastest on two groups at once.
SPARSE_WIDTH, SPARSE_BLOCK_CELLS = 128, 1 << 17

# Rough cycles: for each use of a pair, for each use of a vector of a row, and for that vector's
# place in the cache, however rarely it is used.
PAIR_COST, VECTOR_COST, CACHE_COST = 4, 2, 32


class Shard:
    """It has its own copy of the weights that it uses, in slots that suit the kernels."""

    def __init__(
        self, data: Labelled, sequences: NDArray[np.intp], features: Features, *, online: bool
    ) -> None:
        """Of some non-empty `sequences`. If `online`, each is a block of its own, in float64."""
        examples, instruction_set = data.examples, isa.for_tags(features.num_tags)
        width = instruction_set.row_width(features.num_tags)
        self.sequences, block_bounds, num_whole = _arrange(data, sequences, width, online)
        self.lengths = examples.lengths[self.sequences]
        self.sample_weights = data.sample_weights[self.sequences]

        starts = bounds_of(self.lengths)
        token_bounds = starts[block_bounds]
        self.first_rows = starts[:-1] - token_bounds[:-1].repeat(np.diff(block_bounds))
        tokens = ranges(bounds_of(examples.lengths)[self.sequences], self.lengths)
        self.tags = data.targets.tags[tokens[: starts[num_whole]]].astype(np.int64)
        self.candidates = data.targets.allowed(tokens[starts[num_whole] :], features.num_tags)
        gold = GoldSequences(
            block_bounds=block_bounds, first_rows=self.first_rows, lengths=self.lengths,
            sample_weights=self.sample_weights, tags=self.tags, candidates=self.candidates,
        )  # fmt: skip

        sizes, vectors = np.diff(features.bounds), width // instruction_set.lanes
        uses = np.zeros(len(sizes), np.int64)
        count_uses(examples.tokens, tokens, uses)
        is_row = uses * sizes * PAIR_COST > (uses * VECTOR_COST + CACHE_COST) * vectors
        slots = _assign_slots(features, examples.dense_attributes, uses, is_row, width)
        block_cells = int(np.diff(token_bounds).max(initial=0)) * width
        if max(len(features.tags), slots.total, block_cells) >= 2**32:
            raise ValueError("a fit can hold at most 2^32 weights, or scores of one sequence")
        self.attributes = CompiledAttributes(
            examples.tokens, features, chosen=tokens, dense=examples.dense[tokens],
            token_bounds=token_bounds, width=width, first_slots=slots.of_attributes, is_row=is_row,
            num_rows=uses[is_row].sum(), num_pairs=(uses * sizes)[~is_row].sum(),
        )  # fmt: skip

        self.used_features, self.slots = slots.features, slots.of_features
        self.losses, dtype = np.asarray(gold.losses), np.float64 if online else np.float32
        self.kernel = ShardKernel(
            instruction_set, gold, self.attributes, slots.features, self.slots, slots.total, dtype
        )

    def gold_tags(self, index: int, token: int) -> NDArray[Any]:
        """The tag, or the candidates, of a token of the shard's sequence `index`."""
        row = int(self.lengths[:index].sum()) + token
        if row < len(self.tags):
            return self.tags[row : row + 1]
        return np.flatnonzero(self.candidates[row - len(self.tags)])


def raise_if_forbidden(by_shard: Iterable[tuple[Shard, Failures]], space: FeatureSpace) -> None:
    """For the first of the kernels' failures that is due to the constraints, if any is."""
    ruled_out = [
        (int(shard.sequences[index]), row - int(shard.first_rows[index]), shard, index)
        for shard, failures in by_shard
        for index, row, kind in failures
        if kind in (Failure.FORBIDDEN_TAGS, Failure.NO_PATH)
    ]
    if not ruled_out or (allowed := space.constraints) is None:
        return
    sequence, token, shard, index = min(ruled_out)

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


def _arrange(
    data: Labelled, sequences: NDArray[np.intp], width: int, online: bool
) -> tuple[NDArray[np.intp], NDArray[np.int64], int]:
    """The sequences in their new order, the bounds of the blocks, and how many are wholly labelled.

    Those come first. Each run of neighbours is sorted by length, so that groups are full.
    """
    lengths = data.examples.lengths
    is_partial = np.diff(bounds_of(data.targets.tags < 0)[bounds_of(lengths)])[sequences] > 0
    runs = np.arange(len(sequences)) // NEIGHBOURS + is_partial * len(sequences)
    ordered = sequences[np.lexsort((-lengths[sequences], runs))]
    cuts = []
    for first, last in pairwise(bounds_of(np.unique(runs, return_counts=True)[1]).tolist()):
        while first < last:
            cuts.append(first)
            first += 1 if online else _sequences_per_block(int(lengths[ordered[first]]), width)
    return ordered, np.array([*cuts, len(ordered)], np.int64), len(ordered) - is_partial.sum()


def _sequences_per_block(longest: int, width: int) -> int:
    cells = longest * width
    suits_sparse_steps = width >= SPARSE_WIDTH and 2 * GROUP * cells <= SPARSE_BLOCK_CELLS
    groups = max(BLOCK_CELLS // (GROUP * cells), 2 if suits_sparse_steps else 1)
    return max(min(groups * GROUP, MAX_GROUP_CELLS // cells), 1)


class _Slots(NamedTuple):
    total: int
    of_attributes: NDArray[np.uint32]  # the first of each
    features: NDArray[np.uint32]  # that the shard uses, in rising order
    of_features: NDArray[np.uint32]


def _assign_slots(
    features: Features,
    dense_columns: NDArray[np.int32],
    uses: NDArray[np.int64],
    is_row: NDArray[np.bool_],
    width: int,
) -> _Slots:
    """Rows for the dense columns, the other rows by falling use, then the rare features."""
    sizes = np.diff(features.bounds)
    frequent, rare = np.flatnonzero(is_row), np.flatnonzero(~is_row & (uses > 0))
    frequent = frequent[np.argsort(-uses[frequent], kind="stable")]
    with_row = np.concatenate([dense_columns, frequent])
    row_starts = np.arange(len(with_row), dtype=np.int64) * width
    rare_bounds = len(with_row) * width + bounds_of(sizes[rare])
    first_slots = np.zeros(len(sizes), np.uint32)
    first_slots[frequent], first_slots[rare] = row_starts[len(dense_columns) :], rare_bounds[:-1]

    in_rows = features.of(with_row)
    row_slots = row_starts.repeat(sizes[with_row]) + features.tags[in_rows]
    used = np.concatenate([in_rows, features.of(rare)])
    slots = np.concatenate([row_slots, ranges(rare_bounds[:-1], sizes[rare])])
    order = used.argsort(kind="stable")
    used, slots = used[order].astype(np.uint32), slots[order].astype(np.uint32)
    return _Slots(int(rare_bounds[-1]), first_slots, used, slots)
