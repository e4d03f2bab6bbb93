# One thread's share of the training data, compiled into Blocks. See training.pxd.

SPARE_ROWS = ROWS_AHEAD


def compile_blocks(tokens, features, chosen, block_bounds, places, is_row, int width,
                   row_bounds, rows, row_values, pair_bounds, cells, slots, pair_values):
    """Fill the last seven arrays for the `chosen` tokens, which `block_bounds` cuts into blocks.

    Attribute a has a row at places[a] if is_row[a], and otherwise its features' slots start there.
    """
    cdef Buffers held = Buffers()
    cdef Tokens source = held.input_tokens(tokens, 0)
    cdef Features table = held.input_features(features)
    cdef Py_ssize_t blocks = len(block_bounds) - 1, num_attributes = len(features.bounds) - 1
    cdef const int64_t *edges = <const int64_t *> held.input(block_bounds, INT64, 1)
    cdef const int64_t *which = <const int64_t *> held.input(chosen, INT64, edges[blocks])
    cdef const uint32_t *place = <const uint32_t *> held.input(places, UINT32, num_attributes)
    cdef const uint8_t *has_row = <const uint8_t *> held.input(is_row, BYTE, num_attributes)
    cdef int64_t *row_ends = <int64_t *> held.output(row_bounds, INT64, edges[blocks] + 1) + 1
    cdef uint32_t *row_out = <uint32_t *> held.output(rows, UINT32, ROWS_AHEAD)
    cdef double *row_value_out = <double *> held.output(row_values, FLOAT64, len(rows) - ROWS_AHEAD)
    cdef int64_t *pair_ends = <int64_t *> held.output(pair_bounds, INT64, blocks + 1) + 1
    cdef uint32_t *cell_out = <uint32_t *> held.output(cells, UINT32, 0)
    cdef uint32_t *slot_out = <uint32_t *> held.output(slots, UINT32, len(cells))
    cdef double *pair_value_out = <double *> held.output(pair_values, FLOAT64, len(cells))
    cdef Py_ssize_t num_rows = 0, num_pairs = 0
    cdef Py_ssize_t block, t, entry, attribute, f
    cdef double value

    with nogil:
        for block in range(blocks):
            for t in range(edges[block], edges[block + 1]):
                for entry in range(source.bounds[which[t]], source.bounds[which[t] + 1]):
                    attribute, value = source.attributes[entry], value_of(&source, entry)
                    if value == 0:
                        continue
                    if has_row[attribute]:
                        row_out[num_rows] = place[attribute]
                        if row_value_out:
                            row_value_out[num_rows] = value
                        num_rows += 1
                        continue
                    for f in range(table.bounds[attribute], table.bounds[attribute + 1]):
                        cell_out[num_pairs] = (t - edges[block]) * width + table.tags[f]
                        slot_out[num_pairs] = place[attribute] + f - table.bounds[attribute]
                        if pair_value_out:
                            pair_value_out[num_pairs] = value
                        num_pairs += 1
                row_ends[t] = num_rows
            pair_ends[block] = num_pairs


@cython.final
cdef class ShardKernel(Buffers):
    """The loss and gradient of a shard in one precision. fastcrf.training.shard has the arrays."""

    cdef bint is_double
    cdef Block whole            # as if it were one block
    cdef Py_ssize_t blocks
    cdef const int64_t *sequence_bounds
    cdef const int64_t *token_bounds
    cdef const int64_t *pair_bounds
    cdef Task task              # likewise, but first_rows count from each block's first token
    cdef Py_ssize_t first_partial_block
    cdef Py_ssize_t num_features
    cdef int64_t num_weights    # the least that a vector of all the weights has
    cdef const uint32_t *features
    cdef const uint32_t *feature_slots
    cdef void *table
    cdef void *gradient
    cdef Py_ssize_t table_bytes
    cdef volatile bint cancelled

    def __cinit__(self, shard, table, gradient, emissions, residuals, row_values, pair_values,
                  dense):
        self.is_double = table.itemsize == sizeof(double)
        cdef Item real = FLOAT64 if self.is_double else FLOAT32
        self.table = self.output(table, real, shard.table_size)
        self.gradient = self.output(gradient, real, len(table))
        self.table_bytes = table.nbytes
        self.num_features = len(shard.features)
        self.features = <const uint32_t *> self.input(shard.features, UINT32, 0)
        self.feature_slots = <const uint32_t *> self.input(shard.feature_slots, UINT32,
                                                           self.num_features)
        self.num_weights = self.features[self.num_features - 1] + 1 if self.num_features else 0

        self.blocks = len(shard.token_bounds) - 1
        self.first_partial_block = shard.first_partial_block
        self.token_bounds = <const int64_t *> self.input(shard.token_bounds, INT64, 1)
        self.pair_bounds = <const int64_t *> self.input(shard.pair_bounds, INT64, self.blocks + 1)
        self.sequence_bounds = <const int64_t *> self.input(shard.sequence_bounds, INT64,
                                                            self.blocks + 1)
        cdef int64_t tokens = self.token_bounds[self.blocks], pairs = self.pair_bounds[self.blocks]
        self.whole.width = shard.width
        self.whole.row_bounds = <const int64_t *> self.input(shard.row_bounds, INT64, tokens + 1)
        cdef int64_t rows = self.whole.row_bounds[tokens]
        self.whole.rows = <const uint32_t *> self.input(shard.rows, UINT32, rows + ROWS_AHEAD)
        self.whole.row_values = self.input(row_values, real, rows)
        self.whole.cells = <const uint32_t *> self.input(shard.cells, UINT32, pairs)
        self.whole.slots = <const uint32_t *> self.input(shard.slots, UINT32, pairs)
        self.whole.pair_values = self.input(pair_values, real, pairs)
        self.whole.columns = dense.shape[1]
        self.whole.dense = self.input(dense, real, tokens * self.whole.columns)

        cdef int64_t sequences = self.sequence_bounds[self.blocks]
        cdef int64_t labelled = self.token_bounds[self.first_partial_block]
        self.task.operation = LOSS
        self.task.first_rows = <const int64_t *> self.input(shard.first_rows, INT64, sequences)
        self.task.lengths = <const int64_t *> self.input(shard.lengths, INT64, sequences)
        self.task.tags = <const int64_t *> self.input(shard.tags, INT64, labelled)
        self.task.candidates = <const uint8_t *> self.input(
            shard.candidates, BYTE, (tokens - labelled) * shard.candidates.shape[1])
        self.task.weights = <const double *> self.input(shard.weights, FLOAT64, sequences)
        self.task.job.is_double = self.is_double
        self.task.job.emissions = self.output(emissions, real, shard.block_cells)
        self.task.job.marginals = self.output(residuals, real, shard.block_cells)
        self.task.job.values = <double *> self.output(shard.losses, FLOAT64, sequences)
        self.task.job.row_stride = shard.width
        self.task.job.packed = True

    def evaluate(self, Parameters parameters not None, weights, counts, bint checks_signals):
        """Compute shard.losses and the gradient, and add the chain's gradient to `counts`.

        Returns failures as Call.run does, with rows that count from their block's first token.
        """
        cdef Buffers held = Buffers()
        cdef const double *source = <const double *> held.input(weights, FLOAT64, self.num_weights)
        cdef Solver solver = Solver(parameters, checks_signals)
        cdef Py_ssize_t i
        solver.count_into(held, counts)
        solver.cancelled = &self.cancelled
        with nogil:
            for i in range(self.num_features):
                if self.is_double:
                    (<double *> self.table)[self.feature_slots[i]] = source[self.features[i]]
                else:
                    (<float *> self.table)[self.feature_slots[i]] = <float> source[self.features[i]]
            memset(self.gradient, 0, self.table_bytes)
            for i in range(self.blocks):
                if not solver.worker.stopped:
                    self.run_block(solver, i)
        return solver.finish()

    cdef void select(self, Py_ssize_t index, const Chain *chain, Block *block,
                     Task *task) noexcept nogil:
        """Narrow the whole shard down to one block."""
        cdef Py_ssize_t first = self.token_bounds[index], pair = self.pair_bounds[index]
        cdef Py_ssize_t item = sizeof(double) if self.is_double else sizeof(float)
        block[0], task[0] = self.whole, self.task
        task.job.chain = chain[0]
        block.tokens = self.token_bounds[index + 1] - first
        block.row_bounds += first
        block.pairs = self.pair_bounds[index + 1] - pair
        block.cells += pair
        block.slots += pair
        block.pair_values = advance(block.pair_values, pair * item)
        block.dense = advance(block.dense, first * block.columns * item)
        if index < self.first_partial_block:
            task.tags += first
            task.candidates = NULL
        else:
            task.tags = NULL
            task.candidates += ((first - self.token_bounds[self.first_partial_block])
                                * task.job.chain.num_tags)

    cdef void run_block(self, Solver solver, Py_ssize_t index) noexcept nogil:
        cdef Block block
        cdef Task task
        self.select(index, &solver.parameters.chain, &block, &task)
        emit(solver, self.is_double, &block, self.table, <void *> task.job.emissions)
        solver.solve(&task, self.sequence_bounds[index], self.sequence_bounds[index + 1])
        scatter(solver, self.is_double, &block, task.job.marginals, self.gradient)

    def add_gradient(self, out, Py_ssize_t first, Py_ssize_t last):
        """Add the gradient of shard.features[first:last] to their places in `out`."""
        cdef Buffers held = Buffers()
        cdef double *total = <double *> held.output(out, FLOAT64, self.num_weights)
        cdef Py_ssize_t i
        assert 0 <= first <= last <= self.num_features
        with nogil:
            for i in range(first, last):
                if self.is_double:
                    total[self.features[i]] += (<double *> self.gradient)[self.feature_slots[i]]
                else:
                    total[self.features[i]] += (<float *> self.gradient)[self.feature_slots[i]]

    def cancel(self):
        """Make `evaluate` return soon, now and from now on."""
        self.cancelled = True
