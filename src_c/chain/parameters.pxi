cdef class Parameters(Buffers):
    """A chain's float64 scores, and the tables made from them when first needed."""

    cdef InstructionSet isa
    cdef Chain chain
    cdef Tables tables[2][2]    # by precision and Form
    cdef void *memory[2][2]

    def __cinit__(self, InstructionSet isa not None, transitions, start, end):
        cdef int K = len(start)
        self.isa = isa
        self.chain = Chain(num_tags=K,
                           transitions=<const double *> self.input(transitions, FLOAT64, K * K),
                           start=<const double *> self.input(start, FLOAT64, K),
                           end=<const double *> self.input(end, FLOAT64, K))

    def __dealloc__(self):
        for i in range(4):
            free(self.memory[i // 2][i % 2])

    cdef const Tables *prepared(self, bint is_double, Form form) except NULL:
        # The GIL is held throughout, so neither another thread nor a fork sees half a table.
        cdef Tables *tables = &self.tables[is_double][<int> form]
        if self.memory[is_double][<int> form]:
            return tables
        cdef size_t K = self.chain.num_tags, item = sizeof(double) if is_double else sizeof(float)
        cdef size_t row = odd_lines(K * item)
        cdef void *memory = malloc((2 * K + 4) * row + CACHE_LINE)
        if not memory:
            raise MemoryError
        cdef char *rows = <char *> align(memory)
        tables.start, tables.end = rows, rows + row
        tables.best_move, tables.worst_move = rows + 2 * row, rows + 3 * row
        tables.outgoing, tables.incoming = rows + 4 * row, rows + (4 + K) * row
        tables.stride = row // item
        self.isa.kernels[is_double].prepare[<int> form](&self.chain, tables)
        self.memory[is_double][<int> form] = memory
        return tables
