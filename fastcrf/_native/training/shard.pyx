"""One thread's share of the training data, compiled into Blocks, and its loss and gradient."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.string cimport memset

from blocks cimport ROWS_AHEAD
from fastcrf._native.arrays cimport check_size, reals
from fastcrf._native.chain.operations cimport find_losses
from fastcrf._native.tokens cimport *
from job cimport *

import numpy as np


cdef enum:
    # A block goes through the kernels so many tokens at a time, since one long sequence can be
    # seconds of work without a look for Ctrl-C. The products take the same number of rows together,
    # so slicing changes no bit.
    SLICE_TOKENS = 64


cdef class CompiledAttributes:
    """Of the `chosen` tokens, whose rows `dense` has, cut into blocks at `token_bounds`.

    Attribute a has a row of weights from first_slots[a] if is_row[a], and otherwise a slot for each
    of its features from there. That makes `num_rows` uses of rows and `num_pairs` pairs in all.

    Their scores are emissions. Edges are scored alike, with contexts for tokens and pairs for tags.
    """

    def __init__(self, tokens, features, *, const int64_t[::1] chosen, dense,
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
                            assert rows < num_rows
                            self.rows[rows] = first_slots[attribute]
                            if source.values:
                                row_values[rows] = value
                            rows += 1
                            continue
                        for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                            assert pairs < num_pairs
                            self.cells[pairs] = ((t - token_bounds[block]) * width
                                                 + tag_of(&pairing, f))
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

    cdef int use_precision(self, InstructionSet isa, bint is_double) except -1:
        dtype = np.dtype(np.float64 if is_double else np.float32)
        cells = np.diff(self.token_bounds).max(initial=0) * self.width
        self.kernels = &isa.kernels[is_double].training
        self.arrays = [aligned_zeros(cells, dtype) for _ in range(2)]
        self.scores = reals(self.arrays[0], is_double, 0, PyBUF_WRITABLE)
        self.residuals = reals(self.arrays[1], is_double, 0, PyBUF_WRITABLE)
        of_rows, of_pairs, dense = self.values
        of_rows = None if of_rows is None else of_rows.astype(dtype, copy=False)
        of_pairs = None if of_pairs is None else of_pairs.astype(dtype, copy=False)
        dense = dense if is_double else dense.astype(dtype, copy=False)
        self.rounded_values = of_rows, of_pairs, dense
        self.item_size, self.dense_item_size = dtype.itemsize, dense.itemsize
        self.widened = np.empty(SLICE_TOKENS * self.whole.columns * is_double)
        self.whole.row_values = reals(of_rows, is_double, self.row_bounds[self.whole.tokens], 0)
        self.whole.pair_values = reals(of_pairs, is_double, self.whole.pairs, 0)
        self.whole.dense = reals(dense, dense.dtype == np.float64, dense.size, 0)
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
        block.dense = advance(block.dense, token * block.columns * self.dense_item_size)
        return block

    cdef double dense_value(self, const Block *block, Py_ssize_t cell) noexcept nogil:
        if self.dense_item_size == sizeof(float):
            return (<const float *> block.dense)[cell]
        return (<const double *> block.dense)[cell]

    cdef Py_ssize_t take_slice(self, Scheduler scheduler, const Block *block, Py_ssize_t first,
                               Block *part) noexcept nogil:
        """Set `part` to the rows and dense columns of some tokens from `first` on.

        One more slice, of no tokens, has the pairs: they are not listed by token, and cost little.
        Returns the byte at which the slice's scores start, or -1 at the end and on Ctrl-C.
        """
        cdef double *widened = &self.widened[0]
        cdef Py_ssize_t i
        part[0] = block[0]
        if first < block.tokens:
            part.tokens, part.pairs = min(block.tokens - first, <Py_ssize_t> SLICE_TOKENS), 0
            part.row_bounds += first
            part.dense = advance(block.dense, first * block.columns * self.dense_item_size)
        elif first < block.tokens + SLICE_TOKENS and block.pairs:
            first = part.tokens = part.columns = 0
        else:
            return -1
        if self.dense_item_size < self.item_size:  # a whole copy would triple their memory
            for i in range(part.tokens * part.columns):
                widened[i] = (<const float *> part.dense)[i]
            part.dense = widened
        cdef int64_t rows = part.row_bounds[part.tokens] - part.row_bounds[0]
        cdef int64_t cost = 16 * <int64_t> part.pairs + 2 * part.width * (
            rows + part.tokens * part.columns)
        return -1 if should_stop(&scheduler.worker, cost) else first * block.width * self.item_size

    cdef void emit(self, Scheduler scheduler, const Block *block,
                   const void *weights) noexcept nogil:
        """Fill `scores` from weights by slot."""
        cdef Py_ssize_t first = 0, at
        cdef Block part
        while (at := self.take_slice(scheduler, block, first, &part)) >= 0:
            self.kernels.emit(&part, weights, advance(self.scores, at))
            first += SLICE_TOKENS

    cdef void scatter(self, Scheduler scheduler, const Block *block, void *gradient) noexcept nogil:
        """Add to a gradient by slot what follows from `residuals`."""
        cdef Py_ssize_t first = 0, at
        cdef Block part
        while (at := self.take_slice(scheduler, block, first, &part)) >= 0:
            self.kernels.scatter(&part, advance(self.residuals, at), gradient)
            first += SLICE_TOKENS


cdef class GoldSequences:
    """Block i has the sequences from block_bounds[i], and `first_rows` count from its first token.

    `tags` are those of the first blocks' tokens, and the `candidates` those of the rest.
    """

    def __init__(self, *, block_bounds, first_rows, lengths, sample_weights, tags, candidates):
        self.block_bounds, self.first_rows, self.lengths = block_bounds, first_rows, lengths
        self.sample_weights, self.tags, self.candidates = sample_weights, tags, candidates
        self.losses = np.zeros(block_bounds.max())
        check_size(min(len(first_rows), len(lengths), len(sample_weights)), len(self.losses))
        check_size(len(tags) + len(candidates), lengths.sum())


cdef class ShardKernel:
    """It has its own copy of the weights: that of features[i] is in slot feature_slots[i]."""

    def __init__(self, InstructionSet isa not None, GoldSequences sequences not None,
                 CompiledAttributes attributes not None, features, feature_slots, num_slots,
                 dtype, CompiledAttributes edges=None, contexts=None):
        self.isa, self.sequences, self.attributes = isa, sequences, attributes
        self.edges, self.contexts = edges, contexts
        if edges is not None:
            check_size(len(edges.token_bounds), len(attributes.token_bounds))
            check_size(len(contexts), attributes.whole.tokens)
        self.features, self.feature_slots, self.num_slots = features, feature_slots, num_slots
        check_size(len(feature_slots), len(features))
        check_size(len(sequences.block_bounds), len(attributes.token_bounds))
        self.use_precision(dtype)

    def use_precision(self, dtype):
        self.is_double = dtype == np.float64
        self.attributes.use_precision(self.isa, self.is_double)
        if self.edges is not None:
            self.edges.use_precision(self.isa, self.is_double)
        self.arrays = [aligned_zeros(self.num_slots, dtype) for _ in range(2)]
        self.weights = reals(self.arrays[0], self.is_double, 0, PyBUF_WRITABLE)
        self.gradient = reals(self.arrays[1], self.is_double, 0, PyBUF_WRITABLE)

    def evaluate(self, Scheduler scheduler not None, const double[::1] weights,
                 const uint16_t[:, ::1] wanted, double[:, ::1] transitions, double[::1] start,
                 double[::1] end):
        """Find the sequences' losses and the features' gradient, and add the chain's to the arrays.

        Of the transitions, only the `wanted` (from, to) pairs are sure to be right.
        The rows of the scheduler's failures count from their block's first token.
        """
        cdef Py_ssize_t count = len(self.features), i
        cdef Job job
        cdef Counts counts = Counts(&transitions[0, 0], &start[0], &end[0], &wanted[0, 0],
                                    len(wanted), False, 0)
        check_size(len(weights), self.features[count - 1] + 1 if count else 0)
        check_size(min(transitions.shape[0], transitions.shape[1], len(start), len(end)),
                   scheduler.chain.scores.num_tags)
        with nogil:
            for i in range(count):
                if self.is_double:
                    (<double *> self.weights)[self.feature_slots[i]] = weights[self.features[i]]
                else:
                    (<float *> self.weights)[self.feature_slots[i]] = weights[self.features[i]]
            memset(self.gradient, 0, self.num_slots * self.attributes.item_size)
            for i in range(len(self.sequences.block_bounds) - 1):
                if scheduler.worker.stopped:
                    break
                self.evaluate_block(scheduler, i, counts)
            job.chain, job.out.counts = scheduler.chain.scores, counts
            scheduler.flush_counts(&job)

    cdef void evaluate_block(self, Scheduler scheduler, Py_ssize_t index,
                             Counts counts) noexcept nogil:
        cdef Block tokens = self.attributes.block(index), contexts
        cdef Job job = self.job_for(scheduler, index)
        job.out.statistic, job.out.counts = EXPECTED_COUNTS, counts
        self.attributes.emit(scheduler, &tokens, self.weights)
        if self.edges is not None:
            contexts = self.edges.block(index)
            self.edges.emit(scheduler, &contexts, self.weights)
            memset(self.edges.residuals, 0, contexts.tokens * contexts.width * self.edges.item_size)
            job.batch.edges, job.out.pairs = self.edges.scores, self.edges.residuals
            job.batch.edge_stride, job.batch.num_contexts = contexts.width, contexts.tokens
            job.batch.contexts = &self.contexts[self.attributes.token_bounds[index]]
        scheduler.run(find_losses, &job, self.sequences.block_bounds[index],
                      self.sequences.block_bounds[index + 1])
        self.attributes.scatter(scheduler, &tokens, self.gradient)
        if self.edges is not None:
            self.edges.scatter(scheduler, &contexts, self.gradient)

    def add_gradient(self, double[::1] out, Py_ssize_t first, Py_ssize_t last):
        """Add the gradient of features[first:last] to their places in `out`."""
        cdef Py_ssize_t i
        assert 0 <= first <= last <= len(self.features)
        check_size(len(out), self.features[last - 1] + 1 if last else 0)
        with nogil:
            for i in range(first, last):
                if self.is_double:
                    out[self.features[i]] += (<double *> self.gradient)[self.feature_slots[i]]
                else:
                    out[self.features[i]] += (<float *> self.gradient)[self.feature_slots[i]]

    cdef Job job_for(self, Scheduler scheduler, Py_ssize_t block) noexcept nogil:
        """From the attributes' scores to their residuals, and to the sequences' losses."""
        cdef Py_ssize_t token = self.attributes.token_bounds[block]
        cdef Job job
        memset(&job, 0, sizeof(job))
        job.chain = scheduler.chain.scores
        job.batch.emissions, job.batch.is_double = self.attributes.scores, self.is_double
        job.batch.row_stride = self.attributes.width
        job.batch.first_rows = &self.sequences.first_rows[0]
        job.batch.lengths = &self.sequences.lengths[0]
        job.batch.sample_weights = &self.sequences.sample_weights[0]
        if token < len(self.sequences.tags):
            job.batch.tags = &self.sequences.tags[token]
        else:
            job.batch.candidates = &self.sequences.candidates[token - len(self.sequences.tags), 0]
        job.out.values, job.out.marginals = &self.sequences.losses[0], self.attributes.residuals
        return job


cdef inline void *advance(const void *array, Py_ssize_t bytes) noexcept nogil:
    return <char *> array + bytes if array else NULL


cpdef aligned_zeros(Py_ssize_t size, dtype):
    """Starting on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 16, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip:skip + size]
