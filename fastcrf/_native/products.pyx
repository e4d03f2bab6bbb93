"""The product of two matrices, by the kernels.

NumPy's would wake the threads of BLAS, which then spin for a while on the cores that ours need.
"""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t
from libc.string cimport memset

from blocks cimport Block
from fastcrf._native.arrays cimport reals
from fastcrf._native.chain.prepared cimport InstructionSet

import numpy as np


def matrix_product(InstructionSet isa not None, const double[:, ::1] left, right):
    """left @ right in float64."""
    cdef Block block
    memset(&block, 0, sizeof(block))
    block.tokens, block.columns, block.dense = left.shape[0], left.shape[1], &left[0, 0]
    block.width = isa.row_width(right.shape[1])
    cdef const int64_t[::1] no_rows = np.zeros(block.tokens + 1, np.int64)
    block.row_bounds = &no_rows[0]
    padded, out = np.zeros((block.columns, block.width)), np.zeros((block.tokens, block.width))
    padded[:, :right.shape[1]] = right
    cdef const void *weights = reals(padded, True, 0, 0)
    cdef void *product = reals(out, True, 0, PyBUF_WRITABLE)
    with nogil:
        isa.kernels[1].training.emit(&block, weights, product)
    return out[:, :right.shape[1]]
