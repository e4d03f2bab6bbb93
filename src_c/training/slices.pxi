# Takes a block through the training kernels some tokens at a time. One long sequence with many
# dense columns and tags is seconds of work, and Ctrl-C is noticed only between two calls.

cdef enum:
    # A multiple of the rows that the products take together, so that slicing changes no bit.
    SLICE_TOKENS = 64


cdef inline void *advance(const void *array, Py_ssize_t bytes) noexcept nogil:
    return <char *> array + bytes if array else NULL


cdef inline Block slice_of(const Block *block, Py_ssize_t first, Py_ssize_t item) noexcept nogil:
    """The rows and dense columns of the tokens from `first` on, without the pairs."""
    cdef Block part = block[0]
    part.tokens, part.pairs = min(block.tokens - first, <Py_ssize_t> SLICE_TOKENS), 0
    part.row_bounds += first
    part.dense = advance(block.dense, first * block.columns * item)
    return part


cdef inline Block pairs_of(const Block *block) noexcept nogil:
    """These are not listed by token, and each costs little."""
    cdef Block part = block[0]
    part.tokens = part.columns = 0
    return part


cdef inline bint stops_before(Solver solver, const Block *b) noexcept nogil:
    cdef int64_t rows = b.row_bounds[b.tokens] - b.row_bounds[0] + b.tokens * b.columns
    return should_stop(&solver.worker, 16 * <int64_t> b.pairs + 2 * b.width * rows)


cdef void emit(Solver solver, bint is_double, const Block *block, const void *table,
               void *emissions) noexcept nogil:
    """Fill the block's emissions from a table of weights."""
    cdef const TrainingKernels *kernels = &solver.parameters.isa.kernels[is_double].training
    cdef Py_ssize_t item = sizeof(double) if is_double else sizeof(float), first = 0
    cdef Block part
    while first < block.tokens:
        part = slice_of(block, first, item)
        if not stops_before(solver, &part):
            kernels.emit(&part, table, advance(emissions, first * block.width * item))
        first += part.tokens
    part = pairs_of(block)
    if part.pairs and not stops_before(solver, &part):
        kernels.emit(&part, table, emissions)


cdef void scatter(Solver solver, bint is_double, const Block *block, const void *residuals,
                  void *gradient) noexcept nogil:
    """Add to a table's gradient what follows from that of the block's emissions."""
    cdef const TrainingKernels *kernels = &solver.parameters.isa.kernels[is_double].training
    cdef Py_ssize_t item = sizeof(double) if is_double else sizeof(float), first = 0
    cdef Block part
    while first < block.tokens:
        part = slice_of(block, first, item)
        if not stops_before(solver, &part):
            kernels.scatter(&part, advance(residuals, first * block.width * item), gradient)
        first += part.tokens
    part = pairs_of(block)
    if part.pairs and not stops_before(solver, &part):
        kernels.scatter(&part, residuals, gradient)
