# What the engine and the kernels say to each other. Nothing here depends on the instruction set.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, malloc

from training cimport TrainingKernels


cdef enum:
    IGNORE = -100
    # Sequences that step through time together. More of them hide each other's latency and share
    # each pass over the transitions; fewer keep the trellis in cache.
    GROUP = 8
    CACHE_LINE = 64


cdef enum Status:
    SOLVED
    PENDING             # not tried yet, or the last kernel could not vouch for its answer
    BAD_EMISSION        # NaN or +inf
    BAD_TAG
    NO_PATH
    FORBIDDEN_TAGS      # the given path, or every path through the candidates
    OVERFLOW            # scores too large to add or to compare
    NUM_STATUSES


cdef enum Algorithm:
    SUM_PATHS           # forward-backward
    BEST_PATHS          # Viterbi and n-best


cdef enum Form:
    FACTORS             # exp(scores), for the fast SUM_PATHS kernel
    SCORES              # for the rest


cdef struct Chain:
    int num_tags
    const double *transitions   # (K, K) as [from, to], -inf where forbidden
    const double *start         # (K,)
    const double *end           # (K,)


# A chain in one form and precision, with rows padded to whole vectors.
cdef struct Tables:
    void *start
    void *end
    void *outgoing              # [from, to]
    void *incoming              # [to, from]
    void *best_move             # SCORES only: each tag's highest outgoing transition
    void *worst_move            # and its lowest
    Py_ssize_t stride
    double start_shift          # what was subtracted before exponentiating
    double end_shift
    double transition_shift
    bint tame                   # see prepare_factors and prepare_scores
    bint usable                 # no score is so large that it would swamp the emissions


cdef struct Sequence:
    Py_ssize_t index            # in the batch
    Py_ssize_t first_row
    Py_ssize_t length           # kept tokens
    Py_ssize_t *rows            # (length,) the row of each kept token
    Py_ssize_t offset           # a row's emissions start at offset + row * stride
    Py_ssize_t stride
    int *tags                   # (length,) the given path, or the best one
    double *peaks               # (length,) each token's highest emission
    double weight
    double log_z                # less the sum of the peaks, which may dwarf it
    Status status
    Py_ssize_t failed_row


# Asks for the probability of each span that a sequence's given tags mark.
cdef struct Spans:
    const int32_t *types        # (K,) the type of span that each tag is part of, or -1
    const uint8_t *joined       # (K, K) whether tag j goes on with the span of tag i before it
    double *probabilities       # (rows,) written at the last token of each span


# One pass over a batch. A result that is not wanted is NULL.
cdef struct Job:
    Chain chain
    bint is_double              # the type of emissions, marginals and pairs; otherwise float
    const void *emissions       # (rows, K)
    Py_ssize_t row_stride       # of emissions and marginals
    Py_ssize_t interleaved      # B if the emissions alone lie in memory as (T, B, K), else 0
    const uint8_t *candidates   # (rows, K): sum over these tags only

    double *values              # (B,), or (B, num_paths) path scores
    void *marginals             # (rows, K), times the sequence's weight
    bint add_marginals          # add to what is there
    void *pairs                 # (rows, K, K)
    bint entropy                # into values
    int64_t *paths              # (B, num_paths, T), or (num_paths, rows) when packed
    const double *uniforms      # shaped like paths: draw the paths with these
    Py_ssize_t num_paths
    Py_ssize_t path_stride
    bint packed
    Spans spans


# What one thread owns.
cdef struct Worker:
    double *counts              # (K + 2, K) weighted expected transitions, then starts, then ends
    void *scratch
    size_t scratch_size
    int64_t work_until_poll
    void (*poll)(Worker *) noexcept nogil
    void *owner
    bint stopped                # interrupted or out of memory: results are void
    bint out_of_memory
    int64_t pruned_steps        # of Viterbi, that left hopeless predecessors out


ctypedef void (*Prepare)(const Chain *, Tables *) noexcept nogil
ctypedef void (*Solve)(const Job *, const Tables *, Worker *, Sequence **, int) noexcept nogil


# The entry points of one instruction set in one precision.
cdef struct Kernels:
    int lanes
    Prepare prepare[2]          # by Form
    Solve fast[2]               # by Algorithm; leaves PENDING what it cannot vouch for
    Solve careful[2]            # by Algorithm; settles everything; float64 only
    TrainingKernels training


cdef inline void *align(void *memory) noexcept nogil:
    return <void *> ((<size_t> memory + CACHE_LINE - 1) & ~<size_t> (CACHE_LINE - 1))


cdef inline size_t odd_lines(size_t size) noexcept nogil:
    """Round up to an odd number of cache lines, so that rows this far apart share no cache set."""
    return ((size + CACHE_LINE - 1) // CACHE_LINE | 1) * CACHE_LINE


cdef inline void *scratch(Worker *worker, size_t size) noexcept nogil:
    """Aligned memory that lasts until the next request, or NULL with the worker stopped."""
    size += CACHE_LINE
    if size > worker.scratch_size:
        free(worker.scratch)
        worker.scratch = malloc(size)
        worker.scratch_size = size if worker.scratch else 0
        if not worker.scratch:
            worker.stopped = worker.out_of_memory = True
            return NULL
    return align(worker.scratch)


cdef inline int64_t token_work(Py_ssize_t num_tags) noexcept nogil:
    """A token's cost in one pass, roughly, in multiply-adds."""
    return num_tags * num_tags + 256


cdef inline bint should_stop(Worker *worker, int64_t work) noexcept nogil:
    """Account for work done, and look for Ctrl-C once enough has gathered."""
    worker.work_until_poll -= work
    if worker.work_until_poll < 0:
        worker.poll(worker)
    return worker.stopped


cdef inline double emission(const Job *job, const Sequence *sequence, Py_ssize_t t,
                            Py_ssize_t tag) noexcept nogil:
    cdef Py_ssize_t at = sequence.offset + sequence.rows[t] * sequence.stride + tag
    if job.is_double:
        return (<const double *> job.emissions)[at]
    return (<const float *> job.emissions)[at]


cdef inline void add_marginal(const Job *job, Py_ssize_t row, Py_ssize_t tag,
                              double amount) noexcept nogil:
    if job.is_double:
        (<double *> job.marginals)[row * job.row_stride + tag] += amount
    else:
        (<float *> job.marginals)[row * job.row_stride + tag] += <float> amount


cdef inline Py_ssize_t path_offset(const Job *job, const Sequence *sequence,
                                   Py_ssize_t rank) noexcept nogil:
    """Add a token's row to this to find it in the sequence's path number `rank`."""
    if job.packed:
        return rank * job.path_stride
    return (sequence.index * job.num_paths + rank) * job.path_stride - sequence.first_row


cdef inline double path_score(const Job *job, const Sequence *sequence,
                              bint less_peaks) noexcept nogil:
    """start[y_1] + sum emissions[t, y_t] + sum transitions[y_t-1, y_t] + end[y_T]"""
    cdef const int *tags = sequence.tags
    cdef const double *leaving = job.chain.start
    cdef double emitted = 0, moved = 0
    cdef Py_ssize_t t
    for t in range(sequence.length):
        moved += leaving[tags[t]]
        emitted += (emission(job, sequence, t, tags[t])
                    - (sequence.peaks[t] if less_peaks else 0))
        leaving = job.chain.transitions + tags[t] * job.chain.num_tags
    return emitted + moved + job.chain.end[tags[sequence.length - 1]]


cdef inline void fail(Sequence *sequence, Status status, Py_ssize_t t) noexcept nogil:
    sequence.status = status
    sequence.failed_row = sequence.rows[t]


cdef inline bint check_emissions(const Job *job, Sequence *sequence) noexcept nogil:
    """Fail the sequence at its first NaN or +inf, if it has one."""
    cdef Py_ssize_t t, tag
    for t in range(sequence.length):
        for tag in range(job.chain.num_tags):
            if not emission(job, sequence, t, tag) < INFINITY:
                fail(sequence, BAD_EMISSION, t)
                return False
    return True
