"""Compiles the attributes of a shard's tokens into Blocks. src_c/blocks.pxd has the form."""

from libc.stdint cimport uint8_t

from blocks cimport ROWS_AHEAD
from fastcrf._native.arrays cimport check_size, reals
from fastcrf._native.tokens cimport *

import numpy as np


cdef class CompiledAttributes:
    """Of the `chosen` tokens, whose rows `dense` has, cut into blocks at `token_bounds`.

    Attribute a has a row of weights from first_slots[a] if is_row[a], and otherwise a slot for each
    of its features from there. That makes `num_rows` uses of rows and `num_pairs` pairs in all.
    """

    def __init__(self, tokens, features, const int64_t[::1] chosen, dense,
                 const int64_t[::1] token_bounds, int width, const uint32_t[::1] first_slots,
                 const uint8_t[::1] is_row, Py_ssize_t num_rows, Py_ssize_t num_pairs):
        cdef Tokens source = tokens_of(tokens, 0)
        cdef Features pairing = features_of(features)
        cdef Py_ssize_t blocks = len(token_bounds) - 1, rows = 0, pairs = 0
        cdef Py_ssize_t block, t, entry, attribute, f
        cdef double value
        check_size(len(chosen), token_bounds[blocks])
        check_size(min(len(first_slots), len(is_row)), len(features.bounds) - 1)

        self.width, self.token_bounds = width, token_bounds
        self.row_bounds = np.zeros(len(chosen) + 1, np.int64)
        self.pair_bounds = np.zeros(blocks + 1, np.int64)
        self.rows = np.zeros(num_rows + ROWS_AHEAD, np.uint32)
        self.cells, self.slots = np.empty((2, num_pairs), np.uint32)
        values = [np.empty(count if source.values else 0) for count in (num_rows, num_pairs)]
        cdef double[::1] row_values = values[0], pair_values = values[1]
        with nogil:
            for block in range(blocks):
                for t in range(token_bounds[block], token_bounds[block + 1]):
                    for entry in range(source.bounds[chosen[t]], source.bounds[chosen[t] + 1]):
                        attribute, value = source.attributes[entry], value_of(&source, entry)
                        if value == 0:
                            continue
                        if is_row[attribute]:
                            self.rows[rows] = first_slots[attribute]
                            if source.values:
                                row_values[rows] = value
                            rows += 1
                            continue
                        for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                            self.cells[pairs] = (t - token_bounds[block]) * width + pairing.tags[f]
                            self.slots[pairs] = (first_slots[attribute]
                                                 + f - pairing.bounds[attribute])
                            if source.values:
                                pair_values[pairs] = value
                            pairs += 1
                    self.row_bounds[t + 1] = rows
                self.pair_bounds[block + 1] = pairs
        self.values = (*[None if (each == 1).all() else each for each in values], dense)
        self.whole = Block(tokens=len(chosen), width=width, row_bounds=&self.row_bounds[0],
                           rows=&self.rows[0], row_values=NULL, pairs=pairs, cells=&self.cells[0],
                           slots=&self.slots[0], pair_values=NULL, columns=dense.shape[1],
                           dense=NULL)

    cdef int use_precision(self, bint is_double) except -1:
        dtype = np.dtype(np.float64 if is_double else np.float32)
        of_rows, of_pairs, dense = self.rounded_values = tuple(
            [None if each is None else each.astype(dtype, copy=False) for each in self.values])
        self.item_size = dtype.itemsize
        self.whole.row_values = reals(of_rows, is_double, self.row_bounds[self.whole.tokens], 0)
        self.whole.pair_values = reals(of_pairs, is_double, self.whole.pairs, 0)
        self.whole.dense = reals(dense, is_double, self.whole.tokens * self.whole.columns, 0)
        return 0

    cdef Block block(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t token = self.token_bounds[index], pair = self.pair_bounds[index]
        cdef Block block = self.whole
        block.tokens = self.token_bounds[index + 1] - token
        block.row_bounds += token
        block.pairs = self.pair_bounds[index + 1] - pair
        block.cells += pair
        block.slots += pair
        block.pair_values = advance(block.pair_values, pair * self.item_size)
        block.dense = advance(block.dense, token * block.columns * self.item_size)
        return block
