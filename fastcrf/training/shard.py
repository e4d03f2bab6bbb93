"""Some of the training sequences, compiled for one thread. src_c/training.pxd has the form."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import encoding, engine, isa
from fastcrf.encoding.examples import Examples, Features, bounds_of, ranges
from fastcrf.encoding.labelled import Labelled

GROUP = 8  # sequences that the kernels take together
WINDOW = 1024  # sequences that stay together: neighbours share rare attributes, and so the cache
BLOCK_CELLS = 1 << 14  # emission scores in a block: they and their gradient stay in cache
MAX_GROUP_CELLS = 1 << 22  # past this, long sequences make smaller groups

Failure = tuple[int, int, str]  # a sequence's index in its shard, a row of its block, and the kind


class Shard:
    """Has its own table of weights and of gradients, for just the features that it uses."""

    def __init__(self, data: Labelled, sequences: NDArray[np.int64], features: Features) -> None:
        """`sequences` are the numbers of some non-empty ones."""
        self.lanes = isa.for_tags(features.num_tags).lanes
        self.width = -(-features.num_tags // self.lanes) * self.lanes
        tokens = self._arrange(data, sequences, features.num_tags)
        self._compile(data.examples, tokens, features)
        self.dense = data.examples.dense[tokens]
        self.use_precision(np.float32)

    def _arrange(
        self, data: Labelled, sequences: NDArray[np.int64], num_tags: int
    ) -> NDArray[np.int64]:
        """Sort each window by length, so that groups are full, and cut it into blocks.

        Partial labels go last.
        """
        all_lengths, tags = data.examples.lengths, data.targets.tags
        bounds = bounds_of(all_lengths)
        is_partial = np.diff(bounds_of(tags < 0)[bounds])[sequences] > 0
        windows = np.arange(len(sequences)) // WINDOW + is_partial * len(sequences)
        self.sequences = sequences[np.lexsort((-all_lengths[sequences], windows))]
        self.lengths, self.weights = all_lengths[self.sequences], data.weights[self.sequences]
        self.losses = np.zeros(len(sequences))

        whole = len(sequences) - int(is_partial.sum())
        edges = bounds_of(np.unique(windows, return_counts=True)[1]).tolist()
        cuts = [cut for first, last in pairwise(edges) for cut in self._cut(first, last)]
        self.sequence_bounds = np.array([*cuts, len(sequences)])
        self.first_partial_block = int(self.sequence_bounds.searchsorted(whole))
        starts = bounds_of(self.lengths)
        self.token_bounds = starts[self.sequence_bounds]
        self.first_rows = starts[:-1] - self.token_bounds[:-1].repeat(np.diff(self.sequence_bounds))

        tokens = ranges(bounds[self.sequences], self.lengths)
        self.tags = tags[tokens[: starts[whole]]].astype(np.int64)
        self.candidates = data.targets.allowed(tokens[starts[whole] :], num_tags)
        return tokens

    def _cut(self, first: int, last: int) -> list[int]:
        cuts = []
        while first < last:
            cuts.append(first)
            cells = int(self.lengths[first]) * self.width
            groups = max(BLOCK_CELLS // (GROUP * cells), 1)
            first += max(min(groups * GROUP, MAX_GROUP_CELLS // cells), 1)
        return cuts

    def _compile(self, examples: Examples, tokens: NDArray[np.int64], features: Features) -> None:
        sizes = np.diff(features.bounds)
        uses = np.zeros(len(sizes), np.int64)
        encoding.count_uses(examples.tokens, tokens, uses, None)
        # In rough cycles: a pair costs 4 at each use. A row costs 2 a vector, and 32 more for its
        # place in the cache however rarely it is used.
        vectors = self.width // self.lanes
        is_row = uses * (4 * sizes - 2 * vectors) > 32 * vectors
        places = self._lay_out_table(examples.dense_attributes, features, sizes, uses, is_row)

        num_rows, num_pairs = uses[is_row].sum(), (uses * sizes)[~is_row].sum()
        valued = examples.tokens.values is not None
        self.row_bounds = np.zeros(len(tokens) + 1, np.int64)
        self.pair_bounds = np.zeros(len(self.token_bounds), np.int64)
        self.rows = np.zeros(num_rows + engine.SPARE_ROWS, np.uint32)
        self.cells, self.slots = np.empty((2, num_pairs), np.uint32)
        row_values, pair_values = (np.empty(n) if valued else None for n in (num_rows, num_pairs))
        engine.compile_blocks(
            examples.tokens, features, tokens, self.token_bounds, places, is_row, self.width,
            self.row_bounds, self.rows, row_values,
            self.pair_bounds, self.cells, self.slots, pair_values,
        )  # fmt: skip
        self.values = [
            None if v is None or (v == 1).all() else v for v in (row_values, pair_values)
        ]

    def _lay_out_table(
        self,
        columns: NDArray[np.int32],
        features: Features,
        sizes: NDArray[np.int64],
        uses: NDArray[np.int64],
        is_row: NDArray[np.bool_],
    ) -> NDArray[np.uint32]:
        """Dense columns' rows, other rows by falling use, then slots. Returns each one's place."""
        by_row, by_slot = np.flatnonzero(is_row), np.flatnonzero(~is_row & (uses > 0))
        by_row = by_row[np.argsort(-uses[by_row], kind="stable")]
        owners = np.concatenate([columns, by_row])
        row_places = np.arange(len(owners)) * self.width
        slot_bounds = len(owners) * self.width + bounds_of(sizes[by_slot])
        self.table_size = int(slot_bounds[-1])
        self.block_cells = int(np.diff(self.token_bounds).max(initial=0)) * self.width
        if max(len(features.tags), self.table_size, self.block_cells) >= 2**32:
            raise ValueError("a fit can hold at most 2^32 weights, or scores of one sequence")

        in_rows = ranges(features.bounds[owners], sizes[owners])
        row_slots = row_places.repeat(sizes[owners]) + features.tags[in_rows]
        used = np.concatenate([in_rows, ranges(features.bounds[by_slot], sizes[by_slot])])
        slots = np.concatenate([row_slots, np.arange(slot_bounds[0], slot_bounds[-1])])
        order = used.argsort(kind="stable")
        self.features, self.feature_slots = (a[order].astype(np.uint32) for a in (used, slots))

        places = np.zeros(len(sizes), np.uint32)
        places[by_row], places[by_slot] = row_places[len(columns) :], slot_bounds[:-1]
        return places

    def use_precision(self, dtype: type[np.floating[Any]]) -> None:
        sizes = [self.table_size, self.table_size, self.block_cells, self.block_cells]
        table, gradient, emissions, residuals = (aligned_zeros(size, dtype) for size in sizes)
        row_values, pair_values = (None if v is None else v.astype(dtype) for v in self.values)
        dense = self.dense.astype(dtype, copy=False)
        self.kernel = engine.ShardKernel(
            self, table, gradient, emissions, residuals, row_values, pair_values, dense
        )

    def locate(self, failure: Failure) -> tuple[int, int]:
        """The sequence and the token that a kernel's failure stands for."""
        index, row, _ = failure
        return int(self.sequences[index]), row - int(self.first_rows[index])

    def gold_tags(self, index: int, token: int) -> NDArray[Any]:
        """The tag, or the candidates, of a token of the shard's sequence `index`."""
        row = int(self.lengths[:index].sum()) + token
        if row < len(self.tags):
            return self.tags[row : row + 1]
        return np.flatnonzero(self.candidates[row - len(self.tags)])


def aligned_zeros(size: int, dtype: type) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    memory: NDArray[Any] = np.zeros(size + 16, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + size]
