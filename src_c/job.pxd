# What the scheduler and the kernels say to each other. Nothing here depends on the instruction set.
#
# K is the number of tags. A batch has B sequences, with a row of emissions for each token.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from blocks cimport TrainingKernels


cdef enum:
    IGNORE = -100       # as in fastcrf/chain/batch.py
    MAX_TAGS = 4096     # as in fastcrf/chain/arrays.py
    # Sequences that step through time together. More of them hide each other's latency and share
    # each pass over the transitions; fewer keep the trellis in cache.
    GROUP = 8
    # Sparse steps have a sequence in each lane of a vector, which may take more.
    LARGEST_GROUP = 16
    CACHE_LINE = 64


# The scores of a linear chain, -inf where forbidden.
cdef struct Chain:
    int num_tags
    const double *transitions   # (K, K) as [from, to]
    const double *start         # (K,)
    const double *end           # (K,)
    bint is_fleeting            # they change after each sequence, too soon to repay sparse steps


# A number for each score of a Chain.
cdef struct Counts:
    double *transitions
    double *start
    double *end
    const uint16_t *wanted      # NULL, or (from, to) pairs: the other transitions may be wrong
    Py_ssize_t num_wanted
    bint is_separate            # the three arrays have a first axis, for each sequence's own
    Py_ssize_t first_sequence   # the index of the one that this axis starts with


# Sequence b has lengths[b] rows from first_rows[b]. The arrays after `span` may be NULL.
cdef struct Batch:
    const void *emissions       # (rows, K)
    bint is_double              # the type of every `void` array of the job; otherwise float
    Py_ssize_t row_stride       # of emissions and marginals
    Py_ssize_t interleaved      # B if the emissions lie in memory as (T, B, K), else 0
    Py_ssize_t edges_interleaved    # likewise
    Py_ssize_t span             # the rows of a padded sequence, or of all the packed ones
    const void *edges           # (rows, K, K), added to the transitions into each token
    Py_ssize_t edge_stride      # from one K x K matrix of the edges or the pairs to the next
    const int32_t *contexts     # (rows,) if tokens share their edges: which matrix each one has
    Py_ssize_t num_contexts     # which is then the length of the edges and the pairs
    const int64_t *first_rows   # (B,) if packed; else b * span
    const int64_t *lengths      # (B,); else span
    const uint8_t *mask         # (rows,)
    const int64_t *tags         # (rows,)
    const uint8_t *candidates   # (rows, K), in place of tags
    const double *sample_weights    # (B,)


# A rate of change for each score of a job. Its arrays are NULL for 0: the chain's three together.
cdef struct Direction:
    const void *emissions       # (rows, K)
    const void *edges           # (rows, K, K), whether or not the batch has edges
    Counts chain


# What a sum over paths writes, besides each sequence's log Z. TANGENTS are the rates at which the
# EXPECTED_COUNTS change in the job's direction, and take their place in the Outputs.
cdef enum Statistic:
    NOTHING, MARGINALS, EXPECTED_COUNTS, TANGENTS, PAIR_MARGINALS, ENTROPY, SAMPLES, SPANS


cdef struct Spans:
    const int32_t *types        # (K,) the type of span that each tag is part of, or -1
    const uint8_t *joined       # (K, K) whether tag j goes on with the span of tag i before it
    double *probabilities       # (rows,) written at the last token of each span of the given tags


cdef struct Outputs:
    Statistic statistic
    double *values              # (B, num_paths) for the best paths, and otherwise (B,)
    void *marginals             # MARGINALS, EXPECTED_COUNTS: (rows, K), weighted
    Counts counts               # EXPECTED_COUNTS: added to, weighted; whole after flush_counts
    # With contexts it has a row for each of those, and is added to.
    void *pairs                 # PAIR_MARGINALS, or EXPECTED_COUNTS unless NULL: (rows, K, K)
    Spans spans                 # SPANS
    const double *uniforms      # SAMPLES: the random numbers that draw `paths`, in its shape
    int64_t *paths              # (B, num_paths, span), or (num_paths, span) if packed
    Py_ssize_t num_paths


cdef struct Job:
    Chain chain
    Batch batch
    Direction direction
    Outputs out
    bint among_candidates       # sum over just the paths through them, and add to the outputs


cdef enum Status:
    SOLVED
    PENDING             # not tried yet, or the last kernel could not vouch for its answer
    BAD_EMISSION        # NaN or +inf
    BAD_EDGE            # likewise
    BAD_TAG
    NO_PATH
    FORBIDDEN_TAGS      # the given path, or every path through the candidates
    OVERFLOW            # scores too large to add or to compare
    NUM_STATUSES


# One sequence of a batch, without the tokens that are masked off or tagged IGNORE.
cdef struct Sequence:
    Py_ssize_t index            # in the batch
    Py_ssize_t first_row
    Py_ssize_t length
    Py_ssize_t *rows            # (length,) the row of each token
    Py_ssize_t offset           # a row's emissions start at offset + row * stride
    Py_ssize_t stride
    int *tags                   # (length,) the given path, or the best one
    double *peaks               # (length,) each token's highest emission, and as much spare room
    double *edge_peaks          # (length,) with edges: the highest into each token; [0] is 0
    double weight
    double log_z                # less the sum of both kinds of peaks, which may dwarf it
    Status status
    Py_ssize_t failed_row


# Expected transitions that have not been added to a job's counts yet.
cdef struct Waiting:
    void *memory
    Py_ssize_t steps


# Memory that is kept for its next use.
cdef struct Scratch:
    void *memory
    size_t size


# What one thread owns.
cdef struct Worker:
    Scratch for_group
    Scratch for_contexts        # their edges, as a kernel has prepared them
    const void *contexts_chain  # the prepared chain that went into those, or NULL in a new run
    Waiting waiting[2]          # in float32, and in float64
    int64_t work_until_poll
    void (*poll)(Worker *) noexcept nogil   # looks for Ctrl-C
    void *owner
    bint stopped                # interrupted or out of memory: results are void
    bint out_of_memory
    int64_t pruned_steps        # of Viterbi, that left hopeless predecessors out
    int64_t sparse_groups       # that took sparse steps


cdef enum Algorithm:
    SUM_PATHS           # forward-backward
    BEST_PATHS          # Viterbi and n-best


# How a chain is prepared for a kernel.
cdef enum Form:
    FACTORS             # exp(scores), for the fast SUM_PATHS kernel
    SCORES              # for the rest


# Takes a prepared chain, and at most its group_size of sequences, longest first.
ctypedef void (*Solve)(const Job *, const void *, Worker *, Sequence **, int) noexcept nogil


# The entry points of one instruction set in one precision.
cdef struct Kernels:
    int lanes
    size_t (*prepared_size)(int num_tags) noexcept nogil
    void (*prepare)(const Chain *, Form, void *prepared) noexcept nogil
    int (*group_size)(const Job *, const void *prepared) noexcept nogil
    Solve fast[2]               # by Algorithm; leaves PENDING what it cannot vouch for
    void (*flush_counts)(const Job *, Worker *) noexcept nogil
    TrainingKernels training
    # In float64 only:
    Solve careful[2]            # by Algorithm; settles everything
    void (*score_tags)(const Job *, Sequence *) noexcept nogil
    void (*subtract_tags)(const Job *, Sequence *) noexcept nogil


cdef inline void *align(void *memory) noexcept nogil:
    return <void *> ((<size_t> memory + CACHE_LINE - 1) & ~<size_t> (CACHE_LINE - 1))


cdef inline bint should_stop(Worker *worker, int64_t work) noexcept nogil:
    """Account for some multiply-adds, and look for Ctrl-C once enough have gathered."""
    worker.work_until_poll -= work
    if worker.work_until_poll < 0:
        worker.poll(worker)
    return worker.stopped


cdef inline Py_ssize_t path_offset(const Job *job, const Sequence *sequence,
                                   Py_ssize_t rank) noexcept nogil:
    """Add a token's row to this to find it in the sequence's path number `rank`."""
    if job.batch.first_rows:
        return rank * job.batch.span
    return (sequence.index * job.out.num_paths + rank) * job.batch.span - sequence.first_row


cdef inline Counts part_of(Counts counts, Py_ssize_t K, const Sequence *sequence) noexcept nogil:
    """The numbers that belong to a sequence."""
    cdef Py_ssize_t place = sequence.index - counts.first_sequence
    if counts.is_separate:
        counts.transitions += place * K * K
        counts.start += place * K
        counts.end += place * K
    return counts


cdef inline void fail(Sequence *sequence, Status status, Py_ssize_t t) noexcept nogil:
    sequence.status = status
    sequence.failed_row = sequence.rows[t]
