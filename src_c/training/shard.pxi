# One thread's share of the training data, compiled into Blocks. See training.pxd.

SPARE_ROWS = ROWS_AHEAD


def compile_blocks(tokens, features, chosen, block_bounds, places, is_row, int width,
                   row_bounds, rows, row_values, pair_bounds, cells, slots, pair_values):
    """Fill the last seven arrays for the `chosen` tokens, which `block_bounds` cuts into blocks.

    Attribute a has a row at places[a] if is_row[a], and otherwise its features' slots start there.
    """
    cdef Buffers held = Buffers()
    cdef Tokens source = held.hold_tokens(tokens)
    cdef Features table = held.hold_features(features)
    cdef const int64_t *which = <const int64_t *> held.hold(chosen)
    cdef const int64_t *edges = <const int64_t *> held.hold(block_bounds)
    cdef const uint32_t *place = <const uint32_t *> held.hold(places)
    cdef const uint8_t *has_row = <const uint8_t *> held.hold(is_row)
    cdef int64_t *row_ends = <int64_t *> held.hold(row_bounds) + 1
    cdef uint32_t *row_out = <uint32_t *> held.hold(rows)
    cdef double *row_value_out = <double *> held.hold(row_values)
    cdef int64_t *pair_ends = <int64_t *> held.hold(pair_bounds) + 1
    cdef uint32_t *cell_out = <uint32_t *> held.hold(cells)
    cdef uint32_t *slot_out = <uint32_t *> held.hold(slots)
    cdef double *pair_value_out = <double *> held.hold(pair_values)
    cdef Py_ssize_t blocks = len(block_bounds) - 1, num_rows = 0, num_pairs = 0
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


cdef inline const void *advance(const void *array, Py_ssize_t bytes) noexcept nogil:
    return <const char *> array + bytes if array else NULL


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
    cdef const uint32_t *features
    cdef const uint32_t *feature_slots
    cdef void *table
    cdef void *gradient
    cdef Py_ssize_t table_bytes
    cdef volatile bint cancelled

    def __cinit__(self, shard, table, gradient, emissions, residuals, row_values, pair_values,
                  dense):
        self.is_double = table.itemsize == sizeof(double)
        self.table, self.gradient = self.hold(table), self.hold(gradient)
        self.table_bytes = table.nbytes
        self.num_features = len(shard.features)
        self.features = <const uint32_t *> self.hold(shard.features)
        self.feature_slots = <const uint32_t *> self.hold(shard.feature_slots)

        self.blocks = len(shard.token_bounds) - 1
        self.first_partial_block = shard.first_partial_block
        self.sequence_bounds = <const int64_t *> self.hold(shard.sequence_bounds)
        self.token_bounds = <const int64_t *> self.hold(shard.token_bounds)
        self.pair_bounds = <const int64_t *> self.hold(shard.pair_bounds)
        self.whole.width = shard.width
        self.whole.row_bounds = <const int64_t *> self.hold(shard.row_bounds)
        self.whole.rows = <const uint32_t *> self.hold(shard.rows)
        self.whole.row_values = self.hold(row_values)
        self.whole.cells = <const uint32_t *> self.hold(shard.cells)
        self.whole.slots = <const uint32_t *> self.hold(shard.slots)
        self.whole.pair_values = self.hold(pair_values)
        self.whole.columns = dense.shape[1]
        self.whole.dense = self.hold(dense)

        self.task.operation = LOSS
        self.task.first_rows = <const int64_t *> self.hold(shard.first_rows)
        self.task.lengths = <const int64_t *> self.hold(shard.lengths)
        self.task.tags = <const int64_t *> self.hold(shard.tags)
        self.task.candidates = <const uint8_t *> self.hold(shard.candidates)
        self.task.weights = <const double *> self.hold(shard.weights)
        self.task.job.is_double = self.is_double
        self.task.job.emissions = self.hold(emissions)
        self.task.job.marginals = self.hold(residuals)
        self.task.job.values = <double *> self.hold(shard.losses)
        self.task.job.row_stride = shard.width
        self.task.job.packed = True

    def evaluate(self, Parameters parameters not None, weights, counts, bint checks_signals):
        """Compute shard.losses and the gradient, and add the chain's gradient to `counts`.

        Returns failures as Call.run does, with rows that count from their block's first token.
        """
        cdef Buffers held = Buffers()
        cdef const double *source = <const double *> held.hold(weights)
        cdef Solver solver = Solver(parameters, checks_signals)
        cdef const TrainingKernels *kernels = &parameters.isa.kernels[self.is_double].training
        cdef Py_ssize_t i
        solver.worker.counts = <double *> held.hold(counts)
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
                    self.run_block(solver, kernels, i)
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

    cdef void run_block(self, Solver solver, const TrainingKernels *kernels,
                        Py_ssize_t index) noexcept nogil:
        cdef Block block
        cdef Task task
        self.select(index, &solver.parameters.chain, &block, &task)
        kernels.emit(&block, self.table, <void *> task.job.emissions)
        solver.solve(&task, self.sequence_bounds[index], self.sequence_bounds[index + 1])
        kernels.scatter(&block, task.job.marginals, self.gradient)
        should_stop(&solver.worker, 32 * block.pairs + 4 * block.width * (
            block.row_bounds[block.tokens] - block.row_bounds[0] + block.tokens * block.columns))

    def add_gradient(self, out, Py_ssize_t first, Py_ssize_t last):
        """Add the gradient of shard.features[first:last] to their places in `out`."""
        cdef Buffers held = Buffers()
        cdef double *total = <double *> held.hold(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(first, last):
                if self.is_double:
                    total[self.features[i]] += (<double *> self.gradient)[self.feature_slots[i]]
                else:
                    total[self.features[i]] += (<float *> self.gradient)[self.feature_slots[i]]

    def cancel(self):
        """Make `evaluate` return soon, now and from now on."""
        self.cancelled = True
