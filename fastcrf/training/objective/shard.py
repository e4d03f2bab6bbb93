"""Some of the training sequences, compiled for one thread. src_c/blocks.pxd has the form."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa
from fastcrf._native.chain.scheduler import Failure
from fastcrf._native.training.shard import GoldSequences, ShardKernel
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.dispatch import Failures
from fastcrf.encoding.edges import Contexts
from fastcrf.encoding.errors import Place, brief, error_at
from fastcrf.encoding.examples import ranges
from fastcrf.encoding.labelled import Labelled
from fastcrf.training.features.space import FeatureSpace
from fastcrf.training.objective.slots import Rows, Slots, compile_rows

GROUP = 8  # as in src_c/job.pxd: sequences that take a dense step together
NEIGHBOURS = 1024  # sequences that stay together: they share rare attributes, and so the cache
BLOCK_CELLS = 1 << 14  # emission scores in a block: they and their gradient stay in cache
MAX_GROUP_CELLS = 1 << 22  # past this, long sequences make smaller groups
# Rows this wide may well take sparse steps, which are fastest on two groups at once.
SPARSE_WIDTH, SPARSE_BLOCK_CELLS = 128, 1 << 17
# Scores of pairs of tags in a block. Its tokens share the work on each context, which more would
# spread further, but at the price of the cache.
BLOCK_EDGES = 1 << 18


class Shard:
    """It has its own copy of the weights that it uses, in slots that suit the kernels."""

    def __init__(
        self, data: Labelled, sequences: NDArray[np.intp], space: FeatureSpace,
        contexts: Contexts | None = None, *, online: bool,
    ) -> None:  # fmt: skip
        """Of some non-empty `sequences`. If `online`, each is a block of its own, in float64.

        Edge features need the `contexts` of all the data.
        """
        if space.first_of_chain >= 2**32:
            raise ValueError("a fit can hold at most 2^32 weights")
        examples, features, num_tags = data.examples, space.features, len(space.labels)
        instruction_set = isa.for_tags(num_tags)
        per_block = partial(_sequences_per_block, instruction_set.row_width(num_tags))
        if online:
            per_block = partial(_sequences_within, 0)
        elif contexts and contexts.count_distinct * num_tags**2 > BLOCK_EDGES:
            per_block = partial(_sequences_within, BLOCK_EDGES // num_tags**2)
        self.sequences, block_bounds, num_whole = _arrange(data, sequences, per_block)
        self.lengths = examples.lengths[self.sequences]
        self.sample_weights = data.sample_weights[self.sequences]

        starts = bounds_of(self.lengths)
        token_bounds = starts[block_bounds]
        self.first_rows = starts[:-1] - token_bounds[:-1].repeat(np.diff(block_bounds))
        tokens = ranges(bounds_of(examples.lengths)[self.sequences], self.lengths)
        self.tags = data.targets.tags[tokens[: starts[num_whole]]].astype(np.int64)
        self.candidates = data.targets.allowed(tokens[starts[num_whole] :], num_tags)
        gold = GoldSequences(
            block_bounds=block_bounds, first_rows=self.first_rows, lengths=self.lengths,
            sample_weights=self.sample_weights, tags=self.tags, candidates=self.candidates,
        )  # fmt: skip

        dense = examples.dense[tokens], examples.dense_attributes
        rows = Rows(examples.tokens, tokens, token_bounds, *dense)
        self.attributes, slots = compile_rows(rows, features, instruction_set, num_tags)
        edges, in_block = None, None
        if contexts and space.edge_features:
            rows, in_block = _contexts_by_block(contexts, tokens, token_bounds)
            first_slot = instruction_set.row_width(slots.end)  # so that their rows are aligned
            edges, more = compile_rows(
                rows, space.edge_features, instruction_set, num_tags, first_slot
            )
            used = np.r_[slots.features, more.features + np.uint32(len(features.tags))]
            slots = Slots(more.end, used, np.r_[slots.of_features, more.of_features])

        self.used_features, self.slots = slots.features, slots.of_features
        self.losses, dtype = np.asarray(gold.losses), np.float64 if online else np.float32
        self.kernel = ShardKernel(
            instruction_set, gold, self.attributes, slots.features, self.slots, slots.end, dtype,
            edges, in_block,
        )  # fmt: skip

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
    data: Labelled, sequences: NDArray[np.intp], per_block: Callable[[int], int]
) -> tuple[NDArray[np.intp], NDArray[np.int64], int]:
    """The sequences in their new order, the bounds of the blocks, and how many are wholly labelled.

    Those come first. Each run of neighbours is sorted by length, so that groups are full.
    `per_block` says how many make a block, from the length of the first.
    """
    lengths = data.examples.lengths
    is_partial = np.diff(bounds_of(data.targets.tags < 0)[bounds_of(lengths)])[sequences] > 0
    runs = np.arange(len(sequences)) // NEIGHBOURS + is_partial * len(sequences)
    ordered = sequences[np.lexsort((-lengths[sequences], runs))]
    cuts = []
    for first, last in pairwise(bounds_of(np.unique(runs, return_counts=True)[1]).tolist()):
        while first < last:
            cuts.append(first)
            first += per_block(int(lengths[ordered[first]]))
    return ordered, np.array([*cuts, len(ordered)], np.int64), len(ordered) - is_partial.sum()


def _sequences_per_block(width: int, longest: int) -> int:
    cells = longest * width
    suits_sparse_steps = width >= SPARSE_WIDTH and 2 * GROUP * cells <= SPARSE_BLOCK_CELLS
    groups = max(BLOCK_CELLS // (GROUP * cells), 2 if suits_sparse_steps else 1)
    return max(min(groups * GROUP, MAX_GROUP_CELLS // cells), 1)


def _sequences_within(tokens: int, longest: int) -> int:
    return max(tokens // longest, 1)


def _contexts_by_block(
    contexts: Contexts, tokens: NDArray[np.int64], token_bounds: NDArray[np.int64]
) -> tuple[Rows, NDArray[np.int32]]:
    """Each block's distinct contexts, and which of its block's each token has."""
    count, blocks = contexts.count_distinct, np.arange(len(token_bounds), dtype=np.int64)
    of_tokens = blocks[:-1].repeat(np.diff(token_bounds))
    keys, places = np.unique(of_tokens * count + contexts.of_tokens[tokens], return_inverse=True)
    bounds = keys.searchsorted(blocks * count).astype(np.int64)
    no_columns = np.empty((len(keys), 0)), np.empty(0, np.int32)
    rows = Rows(contexts.attributes, keys % count, bounds, *no_columns)
    return rows, (places - bounds[of_tokens]).astype(np.int32)
