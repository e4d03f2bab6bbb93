# What training's modules and the kernels say to each other.

from libc.stdint cimport int64_t, uint32_t

cdef enum:
    # How many rows early one is prefetched: enough to cover a miss, too few to be evicted again.
    ROWS_AHEAD = 32


# Some sequences' attributes, compiled against their shard's own weights, in one precision.
#
# A frequent attribute has a whole row of those weights, with 0 for the tags that it has no feature
# for. A rare one is expanded into (cell of the emissions, slot of the weights) pairs, so that the
# loop over them has no branch to mispredict. Dense columns are a matrix product.
cdef struct Block:
    Py_ssize_t tokens
    int width                   # of a row of the weights or the emissions; whole vectors
    const int64_t *row_bounds   # (tokens + 1,) into rows
    const uint32_t *rows        # the slot at which each starts; ROWS_AHEAD more may be read
    const void *row_values      # NULL if all are 1
    Py_ssize_t pairs
    const uint32_t *cells
    const uint32_t *slots
    const void *pair_values
    int columns                 # their rows come first in the weights
    const void *dense           # (tokens, columns)


cdef struct TrainingKernels:
    void (*emit)(const Block *, const void *weights, void *emissions) noexcept nogil
    void (*scatter)(const Block *, const void *residuals, void *gradient) noexcept nogil
    void (*project)(const void *rows, Py_ssize_t stride, int count, const void *a, const void *b,
                    Py_ssize_t size, double *products) noexcept nogil
    void (*combine)(const void *rows, Py_ssize_t stride, int count, const void *coefficients,
                    Py_ssize_t size, void *out) noexcept nogil
    # In float64 only:
    void (*solve_lower)(const void *lower, Py_ssize_t size, void *vector) noexcept nogil
    void (*solve_upper)(const void *lower, Py_ssize_t size, void *vector) noexcept nogil
