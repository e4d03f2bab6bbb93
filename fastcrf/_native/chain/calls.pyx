"""The layer's operations as Python calls them: each is given a `Call`, then arrays to fill.

`values` has a number for each sequence, which must start as that of an empty one.
"""

from cpython.buffer cimport PyBUF_WRITABLE

from fastcrf._native.arrays cimport read_from, reals, write_to
from fastcrf._native.chain.operations cimport *
from fastcrf._native.chain.scheduler cimport Operation
from job cimport *


cdef class Call(Scheduler):
    """Sequences first to last - 1 of a fastcrf.chain.batch.Batch, for one thread to work on."""

    cdef Job job
    cdef object batch           # which holds the arrays
    cdef Py_ssize_t first, last
    cdef int64_t size, rows, cells

    def __cinit__(self, chain, batch, Py_ssize_t first, Py_ssize_t last):
        cdef Batch *b = &self.job.batch
        self.job.chain, self.job.out.num_paths = self.chain.scores, 1
        self.batch, self.first, self.last, self.size = batch, first, last, batch.size
        assert 0 <= first <= last <= self.size
        b.span, b.row_stride = batch.span, self.job.chain.num_tags
        read_from(&b.first_rows, batch.first_rows, self.size)
        self.rows = b.span if b.first_rows else self.size * b.span
        self.cells = self.rows * b.row_stride

        emissions = batch.emissions
        if not emissions.flags.c_contiguous:
            emissions, b.interleaved = emissions.swapaxes(0, 1), self.size
        b.is_double = emissions.itemsize == sizeof(double)
        b.emissions = reals(emissions, b.is_double, self.cells, 0)
        read_from(&b.lengths, batch.lengths, self.size)
        read_from(&b.mask, batch.mask, self.rows)
        read_from(&b.tags, batch.tags, self.rows)
        read_from(&b.candidates, batch.candidates, self.cells)

    cdef void *per_emission(self, array, int64_t each) except? NULL:
        return reals(array, self.job.batch.is_double, self.cells * each, PyBUF_WRITABLE)

    cdef set_paths(self, paths, Py_ssize_t n):
        self.job.out.num_paths = n
        write_to(&self.job.out.paths, paths, n * self.rows)

    cdef set_gradients(self, weights, by_token, transitions, start, end):
        cdef int K = self.job.chain.num_tags
        read_from(&self.job.batch.weights, weights, self.size)
        self.job.out.marginals = self.per_emission(by_token, 1)
        write_to(&self.job.out.counts.transitions, transitions, K * K)
        write_to(&self.job.out.counts.start, start, K)
        write_to(&self.job.out.counts.end, end, K)

    cdef perform(self, Operation operation, Statistic statistic, values, Py_ssize_t each=1):
        self.job.out.statistic = statistic
        write_to(&self.job.out.values, values, self.size * each)
        with nogil:
            self.run(operation, &self.job, self.first, self.last)


def score(Call call, values):
    call.perform(find_scores, NOTHING, values)


def log_partition(Call call, values):
    call.perform(find_log_z, NOTHING, values)


def log_partition_and_gradients(Call call, values, weights, by_token, transitions, start, end):
    call.set_gradients(weights, by_token, transitions, start, end)
    call.perform(find_log_z, EXPECTED_COUNTS, values)


def loss(Call call, values):
    call.perform(find_losses, NOTHING, values)


def loss_and_gradients(Call call, values, weights, by_token, transitions, start, end):
    call.set_gradients(weights, by_token, transitions, start, end)
    call.perform(find_losses, EXPECTED_COUNTS, values)


def marginals(Call call, values, out):
    call.job.out.marginals = call.per_emission(out, 1)
    call.perform(find_log_z, MARGINALS, values)


def pair_marginals(Call call, values, out):
    call.job.out.pairs = call.per_emission(out, call.job.chain.num_tags)
    call.perform(find_log_z, PAIR_MARGINALS, values)


def entropy(Call call, values):
    call.perform(find_entropies, ENTROPY, values)


def span_probabilities(Call call, values, types, joined, out):
    cdef int K = call.job.chain.num_tags
    read_from(&call.job.out.spans.types, types, K)
    read_from(&call.job.out.spans.joined, joined, K * K)
    write_to(&call.job.out.spans.probabilities, out, call.rows)
    call.perform(find_log_z, SPANS, values)


def sample(Call call, values, Py_ssize_t n, uniforms, paths):
    read_from(&call.job.out.uniforms, uniforms, n * call.rows)
    call.set_paths(paths, n)
    call.perform(find_samples, SAMPLES, values)


def viterbi(Call call, values, paths):
    call.set_paths(paths, 1)
    call.perform(find_best_path, NOTHING, values)


def nbest(Call call, values, Py_ssize_t n, paths):
    call.set_paths(paths, n)
    call.perform(find_best_paths, NOTHING, values, n)


def from_zero_to(lengths, int64_t limit):
    """Whether every length is in that range. On a few, NumPy takes ten times as long."""
    cdef const int64_t *values = NULL
    cdef Py_ssize_t count = read_from(&values, lengths, 0), i
    for i in range(count):
        if not 0 <= values[i] <= limit:
            return False
    return True
