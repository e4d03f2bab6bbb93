# From weights to emissions, and from the emissions' gradient back to the weights'.

cdef enum:
    # Vectors of a row that are held in registers while a token's attributes go by.
    ROW_TILE = 8


cdef inline void fetch_row(const real *row, int vectors) noexcept nogil:
    """Ask for each cache line of a row's tile. Rare attributes' rows are seldom in the cache."""
    cdef size_t size = vectors * sizeof(vec), lines = (size + CACHE_LINE - 1) // CACHE_LINE, line
    for line in range(lines):
        PREFETCH(<const char *> row + CACHE_LINE * line)
    # A row may start at a line's last vector.
    if CACHE_LINE - sizeof(vec) + size > CACHE_LINE * lines:
        PREFETCH(row + vectors * LANES - 1)


cdef inline void sum_rows(Block b, const real *weights, real *emissions,
                          int vectors) noexcept nogil:
    """emissions[t] (+)= sum of value * weights[row] over t's rows, in `vectors` vectors of each."""
    cdef const real *values = <const real *> b.row_values
    cdef const real *row
    cdef vec[ROW_TILE] total
    cdef Py_ssize_t t, entry
    cdef int j
    for t in range(b.tokens):
        for j in range(vectors):
            total[j] = vload(emissions + t * b.width + j * LANES) if b.columns else vsplat(0)
        for entry in range(b.row_bounds[t], b.row_bounds[t + 1]):
            row = weights + b.rows[entry]
            fetch_row(weights + b.rows[entry + ROWS_AHEAD], vectors)
            for j in range(vectors):
                total[j] = vfma(vload(row + j * LANES), vsplat(values[entry] if values else 1),
                                total[j])
        for j in range(vectors):
            vstore(emissions + t * b.width + j * LANES, total[j])


cdef inline void add_to_rows(Block b, real *gradient, const real *residuals,
                             int vectors) noexcept nogil:
    """gradient[row] += value * residuals[t] over t's rows, for `vectors` vectors of each."""
    cdef const real *values = <const real *> b.row_values
    cdef real *row
    cdef vec[ROW_TILE] residual
    cdef vec value
    cdef Py_ssize_t t, entry
    cdef int j
    for t in range(b.tokens):
        for j in range(vectors):
            residual[j] = vload(residuals + t * b.width + j * LANES)
        for entry in range(b.row_bounds[t], b.row_bounds[t + 1]):
            row = gradient + b.rows[entry]
            fetch_row(gradient + b.rows[entry + ROWS_AHEAD], vectors)
            value = vsplat(values[entry] if values else 1)
            for j in range(vectors):
                vstore(row + j * LANES, vfma(residual[j], value, vload(row + j * LANES)))


cdef inline void row_tile(const Block *b, real *rows, real *by_token, bint backward,
                          int vectors) noexcept nogil:
    if backward:
        add_to_rows(b[0], rows, by_token, vectors)
    else:
        sum_rows(b[0], rows, by_token, vectors)


cdef void row_pass(const Block *b, real *rows, real *by_token, bint backward) noexcept nogil:
    """Cover the rows with tiles whose widths are constants."""
    cdef int done = 0, vectors
    while done < b.width:
        vectors = min((b.width - done) // LANES, <int> ROW_TILE)
        if vectors == ROW_TILE:
            row_tile(b, rows + done, by_token + done, backward, ROW_TILE)
        elif vectors >= 4:
            vectors = 4
            row_tile(b, rows + done, by_token + done, backward, 4)
        elif vectors == 3:
            row_tile(b, rows + done, by_token + done, backward, 3)
        elif vectors == 2:
            row_tile(b, rows + done, by_token + done, backward, 2)
        else:
            row_tile(b, rows + done, by_token + done, backward, 1)
        done += vectors * LANES


cdef void emit(const Block *block, const void *weights, void *emissions) noexcept nogil:
    cdef Block b = block[0]
    cdef real *rows = <real *> weights
    cdef const real *values = <const real *> b.pair_values
    cdef real *out = <real *> emissions
    cdef Py_ssize_t i
    cdef uint64_t mode = flush_denormals()
    if b.columns:
        matrix_product(out, <const real *> b.dense, rows, b.tokens, b.columns, b.width // LANES)
    if not b.columns or b.row_bounds[b.tokens] > b.row_bounds[0]:
        row_pass(block, rows, out, False)
    for i in range(b.pairs):
        out[b.cells[i]] += rows[b.slots[i]] * (values[i] if values else <real> 1)
    restore_denormals(mode)


cdef void scatter(const Block *block, const void *residuals, void *gradient) noexcept nogil:
    """Add each token's values times its residuals, which are marginal minus gold.

    In float32, subtracting two whole sums would lose the gradient to rounding.
    """
    cdef Block b = block[0]
    cdef const real *by_token = <const real *> residuals
    cdef const real *values = <const real *> b.pair_values
    cdef real *out = <real *> gradient
    cdef Py_ssize_t i
    cdef uint64_t mode = flush_denormals()
    if b.columns:
        add_transposed_product(out, <const real *> b.dense, by_token, b.tokens, b.columns,
                               b.width // LANES)
    if b.row_bounds[b.tokens] > b.row_bounds[0]:
        row_pass(block, out, <real *> by_token, True)
    for i in range(b.pairs):
        out[b.slots[i]] += by_token[b.cells[i]] * (values[i] if values else <real> 1)
    restore_denormals(mode)
