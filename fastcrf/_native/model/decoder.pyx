"""From short sequences of named attributes to their labels in one call.

A part of the input at a time is read, scored and decoded, so its emissions never leave the cache.
No sequence pays the overheads of Python and NumPy, which exceed a short one's arithmetic.
"""

cimport cython
from libc.string cimport memset

from fastcrf._native.arrays cimport read_from
from fastcrf._native.chain.operations cimport find_best_path
from fastcrf._native.chain.prepared cimport PreparedChain
from fastcrf._native.chain.scheduler cimport WINDOW, Scheduler
from fastcrf._native.encoding.encoder cimport Encoder
from fastcrf._native.encoding.growing cimport Growing
from fastcrf._native.tokens cimport *
from job cimport Job


cdef enum:
    # Emission scores that repay handing the GIL to another thread.
    CELLS_WORTH_THE_GIL = 1 << 12
    # Past this length a sequence gains nothing here, and Ctrl-C could not stop its scoring.
    SHORT_SEQUENCE = 1000
    # Emission scores in a part: enough to sort its sequences by length, and yet stay in the cache.
    PART_CELLS = 1 << 16


# The sequences that are decoded together, packed.
cdef struct Part:
    Py_ssize_t size
    Py_ssize_t rows
    int64_t first_rows[WINDOW]
    int64_t lengths[WINDOW]


@cython.final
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

    def decode(self, list X not None, Encoder encoder not None):
        """The best labels, a count of known attributes, and the last part's float64 emissions.

        None if a sequence is not a short list, has a vector, or has a failure to report.
        The count leaves out attributes that are False.
        """
        for sequence in X:
            if type(sequence) is not list or len(<list> sequence) > SHORT_SEQUENCE:
                return None
        cdef Scheduler scheduler = Scheduler(self.chain)
        cdef Growing emissions = Growing()
        cdef list paths = []
        cdef Py_ssize_t known = 0
        cdef Part part
        encoder.skips_false = True
        while len(paths) < len(X) and not (scheduler.has_failed or scheduler.worker.stopped):
            self.read(X, len(paths), encoder, &part)
            if encoder.has_vectors:
                return None
            known += count_known(encoder.view(), part.rows)
            self.add_paths(&part, encoder.view(), scheduler, emissions, paths)
        return None if scheduler.finish() else (paths, known, emissions.take())

    cdef int read(self, list X, Py_ssize_t first, Encoder encoder, Part *part) except -1:
        """Encode the part that starts with X[first], in place of the one before it."""
        cdef Py_ssize_t before = encoder.tokens
        encoder.clear()
        part.size = part.rows = 0
        while (first + part.size < len(X) and part.size < WINDOW
               and part.rows * self.features.num_tags < PART_CELLS):
            encoder.add_sequence(X[first + part.size])
            part.first_rows[part.size] = part.rows
            part.lengths[part.size] = encoder.tokens - before - part.rows
            part.size, part.rows = part.size + 1, encoder.tokens - before
        return encoder.look_up()

    cdef int add_paths(self, Part *part, Tokens tokens, Scheduler scheduler,
                       Growing emissions, list paths) except -1:
        """Append the labels of each of the part's sequences, unless the scheduler fails."""
        cdef Py_ssize_t cells = part.rows * self.features.num_tags, s, t
        cdef bytearray tags = bytearray(part.rows * sizeof(int64_t))
        cdef double[WINDOW] scores
        cdef Job job
        emissions.size = 0
        memset(&job, 0, sizeof(job))
        job.chain = self.chain.scores
        job.batch.emissions, job.batch.is_double = emissions.extend(cells * sizeof(double)), True
        job.batch.span, job.batch.row_stride = part.rows, self.features.num_tags
        job.batch.first_rows, job.batch.lengths = part.first_rows, part.lengths
        job.out.values, job.out.paths, job.out.num_paths = scores, <int64_t *> <char *> tags, 1
        if cells < CELLS_WORTH_THE_GIL:
            self.run(scheduler, &job, &tokens, part.size)
        else:
            with nogil:
                self.run(scheduler, &job, &tokens, part.size)
        if not (scheduler.has_failed or scheduler.worker.stopped):
            for s in range(part.size):
                paths.append([self.labels[job.out.paths[part.first_rows[s] + t]]
                              for t in range(part.lengths[s])])
        return 0

    cdef void run(self, Scheduler scheduler, const Job *job, const Tokens *tokens,
                  Py_ssize_t size) noexcept nogil:
        cdef double *emissions = <double *> job.batch.emissions
        memset(emissions, 0, job.batch.span * job.batch.row_stride * sizeof(double))
        add_emissions(emissions, tokens, job.batch.span, &self.features, self.weights)
        scheduler.run(find_best_path, job, 0, size)


cdef Py_ssize_t count_known(Tokens tokens, Py_ssize_t count) noexcept:
    cdef Py_ssize_t known = 0, entry
    for entry in range(tokens.bounds[count]):
        known += tokens.attributes[entry] >= 0
    return known
