# Some sequences that step through time together, and the memory for their rows.
#
# The fast recursions take these structs by value: a vector store could overwrite anything that a
# pointer leads to, so the compiler would read each field again after each store.


# Lengths never increase, so the sequences that have a token t are the first few: the active ones.
cdef struct Group:
    int size
    Py_ssize_t length[GROUP]


# A row for each token of each sequence.
cdef struct Grid:
    real *cells
    Py_ssize_t stride           # from one sequence to the next
    int vectors


cdef inline void fill_group(Group *group, Sequence **sequences, int size) noexcept nogil:
    cdef int s
    group.size = size
    for s in range(size):
        group.length[s] = sequences[s].length


cdef inline real *row_of(Grid grid, int s, Py_ssize_t t) noexcept nogil:
    return grid.cells + s * grid.stride + t * (grid.vectors * LANES)


cdef inline size_t odd_lines(size_t count) noexcept nogil:
    """Round some reals up to an odd number of cache lines. Strides so long share no cache set."""
    cdef size_t per_line = CACHE_LINE // sizeof(real)
    return ((count + per_line - 1) // per_line | 1) * per_line


cdef inline real *scratch(Worker *worker, size_t count) noexcept nogil:
    """Aligned room for some reals until the next request, or NULL with the worker stopped."""
    cdef size_t size = count * sizeof(real) + CACHE_LINE
    if size > worker.scratch_size:
        free(worker.scratch)
        worker.scratch = malloc(size)
        worker.scratch_size = size if worker.scratch else 0
        if not worker.scratch:
            worker.stopped = worker.out_of_memory = True
            return NULL
    return <real *> align(worker.scratch)


cdef inline int64_t token_work(Py_ssize_t K) noexcept nogil:
    """A token's cost in one pass, roughly, in multiply-adds."""
    return K * K + 256
