"""From one encoded sequence to its labels in one call.

For a short one, NumPy's overheads would cost more than the arithmetic.
"""

from libc.string cimport memset

from fastcrf._native.arrays cimport read_from
from fastcrf._native.chain.operations cimport find_best_path
from fastcrf._native.chain.prepared cimport PreparedChain
from fastcrf._native.chain.scheduler cimport Scheduler
from fastcrf._native.encoding.encoder cimport Encoder
from fastcrf._native.tokens cimport *
from job cimport Job


cdef enum:
    # Emission scores that repay handing the GIL to another thread.
    CELLS_WORTH_THE_GIL = 1 << 12


cdef class Decoder:
    """A model's weights and chain. Any number of threads may use one."""

    cdef PreparedChain chain
    cdef Features features
    cdef const double *weights
    cdef tuple arrays           # that hold those two
    cdef list labels

    def __cinit__(self, PreparedChain chain not None, features, weights, list labels not None):
        self.chain, self.arrays, self.labels = chain, (features, weights), labels
        self.features = features_of(features)
        read_from(&self.weights, weights, len(features.tags))

    def decode(self, Encoder encoder not None):
        """The best labels of the encoder's tokens, and a buffer of their float64 emissions.

        None if there is something to report: a failure, or attributes that are all unknown.
        """
        cdef Tokens tokens = encoder.view()
        cdef Py_ssize_t length = encoder.tokens, K = self.features.num_tags, unknown = 0, t
        while unknown < encoder.entries and tokens.attributes[unknown] < 0:
            unknown += 1
        if unknown == encoder.entries:
            return None

        cdef Scheduler scheduler = Scheduler(self.chain)
        cdef bytearray emissions = bytearray(length * K * sizeof(double))
        cdef bytearray path = bytearray(length * sizeof(int64_t))
        cdef double score
        cdef Job job
        memset(&job, 0, sizeof(job))
        job.chain = self.chain.scores
        job.batch.emissions, job.batch.is_double = <char *> emissions, True
        job.batch.span, job.batch.row_stride = length, K
        job.out.values, job.out.paths, job.out.num_paths = &score, <int64_t *> <char *> path, 1
        if length * K < CELLS_WORTH_THE_GIL:
            self.run(scheduler, &job, &tokens)
        else:
            with nogil:
                self.run(scheduler, &job, &tokens)
        if scheduler.finish():
            return None
        return [self.labels[job.out.paths[t]] for t in range(length)], emissions

    cdef void run(self, Scheduler scheduler, const Job *job, const Tokens *tokens) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(job.batch.span):
            add_emissions(<double *> job.batch.emissions + t * self.features.num_tags, tokens, t,
                          &self.features, self.weights)
        scheduler.run(find_best_path, job, 0, 1)
