# Some sequences that step through time together, and the memory for their rows.
#
# The fast recursions take these structs by value: a vector store could overwrite anything that a
# pointer leads to, so the compiler would read each field again after each store.


# A row for each token of each sequence.
cdef struct Grid:
    real *cells
    Py_ssize_t stride           # from one sequence to the next
    int vectors


# Lengths never increase, so the sequences that have a token t are the first few: the active ones.
cdef struct Group:
    int size
    Py_ssize_t length[LARGEST_GROUP]
    Grid first_grid


cdef inline real *take_room(Worker *worker, Scratch *scratch, size_t count) noexcept nogil:
    """Returns NULL, and stops the worker, if there is not enough."""
    cdef size_t wanted = count * sizeof(real) + CACHE_LINE
    if wanted > scratch.size:
        free(scratch.memory)
        scratch.memory = malloc(wanted)
        scratch.size = wanted if scratch.memory else 0
        if not scratch.memory:
            worker.stopped = worker.out_of_memory = True
            return NULL
    return <real *> align(scratch.memory)


cdef inline real *open_group(Group *group, Worker *worker, Sequence **sequences, int size,
                             int vectors, int grids, size_t more) noexcept nogil:
    """Take memory for some grids, until the worker's next group. Returns room for `more` reals,
    or NULL as `take_room` does."""
    cdef size_t stride = odd_lines(sequences[0].length * vectors * LANES)
    cdef real *cells = take_room(worker, &worker.for_group, grids * size * stride + more)
    cdef int s
    if not cells:
        return NULL
    group.size, group.first_grid = size, Grid(cells, stride, vectors)
    for s in range(size):
        group.length[s] = sequences[s].length
    return grid_of(group[0], grids).cells


cdef inline Grid grid_of(Group group, int number) noexcept nogil:
    group.first_grid.cells += number * group.size * group.first_grid.stride
    return group.first_grid


cdef inline real *row_of(Grid grid, int s, Py_ssize_t t) noexcept nogil:
    return grid.cells + s * grid.stride + t * (grid.vectors * LANES)


cdef inline size_t odd_lines(size_t count) noexcept nogil:
    """Round some reals up to an odd number of cache lines. Strides so long share no cache set."""
    cdef size_t per_line = CACHE_LINE // sizeof(real)
    return ((count + per_line - 1) // per_line | 1) * per_line


cdef inline int64_t token_work(Py_ssize_t K) noexcept nogil:
    """A token's cost in one pass, roughly, in multiply-adds."""
    return K * K + 256
