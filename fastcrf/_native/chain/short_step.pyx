"""The loss of a small float32 batch, from a framework's tensors to its gradients, without NumPy.

On a sentence or a few, the way through NumPy arrays takes several times as long as the recursions.
This way takes only the commonest input, and never explains: for anything else, and for any failure,
it returns None, and the caller goes the long way.

It reads tensors through DLPack (https://dmlc.github.io/dlpack), which needs no framework's code.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastcrf._native.chain.operations cimport find_losses
from fastcrf._native.chain.prepared cimport InstructionSet, PreparedChain
from fastcrf._native.chain.scheduler cimport Scheduler
from job cimport EXPECTED_COUNTS, Chain, Counts, Job


# DLTensor, which is what a capsule starts with.
cdef struct Tensor:
    char *data
    int32_t device_type, device_id, ndim
    uint8_t type_code, bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides            # in items; NULL if contiguous
    uint64_t byte_offset

cdef enum:
    CPU = 1

cdef enum TypeCode:
    INT = 0, FLOAT = 2, BOOL = 6


cdef void *items_of(capsule, TypeCode code, int bits, int ndim, const int64_t *shape) except? NULL:
    """NULL, unless the tensor has that type and shape, and is contiguous in main memory."""
    cdef const Tensor *tensor = <const Tensor *> PyCapsule_GetPointer(capsule, "dltensor")
    cdef int64_t stride = 1
    cdef int axis
    if not (tensor.data and tensor.device_type == CPU and tensor.type_code == code
            and tensor.bits == bits and tensor.ndim == ndim):
        return NULL
    for axis in reversed(range(ndim)):
        if tensor.shape[axis] != shape[axis] or (
                tensor.strides and shape[axis] > 1 and tensor.strides[axis] != stride):
            return NULL
        stride *= shape[axis]
    cdef char *items = tensor.data + tensor.byte_offset
    return items if <size_t> items % (bits // 8) == 0 else NULL


cdef bint find_parts(float **parts, list capsules, const int64_t *shape) except -1:
    """The emissions, transitions, start and end, or their gradients."""
    cdef int64_t[2] square = [shape[2], shape[2]]
    parts[0] = <float *> items_of(capsules[0], FLOAT, 32, 3, shape)
    parts[1] = <float *> items_of(capsules[1], FLOAT, 32, 2, square)
    parts[2] = <float *> items_of(capsules[2], FLOAT, 32, 1, square)
    parts[3] = <float *> items_of(capsules[3], FLOAT, 32, 1, square)
    return parts[0] and parts[1] and parts[2] and parts[3]


cdef inline float *in_table(float **parts, int64_t cell, int64_t K) noexcept:
    """The number for a cell of fastcrf.chain.autodiff's table."""
    if cell < K * K:
        return parts[1] + cell
    return parts[2] + (cell - K * K) if cell < (K + 1) * K else parts[3] + (cell - (K + 1) * K)


def mean_loss(InstructionSet isa not None, tuple shape not None, tuple tensors not None, to_dlpack,
              double divisor):
    """The sum of the losses over the divisor, or None.

    The tensors are the emissions, of that shape, the transitions, the start and the end; room for
    their four gradients; the tags; and the mask and the allowed entries of the table, or None.
    """
    cdef int64_t size, length, K, i
    size, length, K = shape
    cdef list capsules = [None if each is None else to_dlpack(each) for each in tensors]
    tags, mask, allowed = capsules[8:]
    cdef int64_t[3] of_batch = [size, length, K]
    cdef int64_t[2] of_table = [K + 2, K]
    cdef int64_t cells = (K + 2) * K
    cdef float *scores[4]
    cdef float *gradients[4]
    cdef const uint8_t *is_allowed = NULL
    cdef Job job
    memset(&job, 0, sizeof(job))
    job.batch.tags = <const int64_t *> items_of(tags, INT, 64, 2, of_batch)
    if mask is not None:
        job.batch.mask = <const uint8_t *> items_of(mask, BOOL, 8, 2, of_batch)
    if allowed is not None:
        is_allowed = <const uint8_t *> items_of(allowed, BOOL, 8, 2, of_table)
    if not (job.batch.tags and (job.batch.mask or mask is None) and (is_allowed or allowed is None)
            and find_parts(scores, capsules, of_batch)
            and find_parts(gradients, capsules[4:], of_batch)):
        return None

    cdef double *table = <double *> calloc(2 * cells + 2 * size, sizeof(double))
    if not table:
        return None
    cdef double *by_table = table + cells
    cdef double *losses = by_table + cells
    cdef double *weights = losses + size
    cdef double total = 0
    try:
        for i in range(cells):
            table[i] = -INFINITY if is_allowed and not is_allowed[i] else in_table(scores, i, K)[0]
            if not table[i] < INFINITY:
                return None
        for i in range(size):
            weights[i] = 1 / divisor
        job.chain = Chain(<int> K, table, table + K * K, table + (K + 1) * K, False)
        job.batch.emissions, job.batch.sample_weights = scores[0], weights
        job.batch.span, job.batch.row_stride = length, K
        job.out.statistic, job.out.values, job.out.marginals = EXPECTED_COUNTS, losses, gradients[0]
        job.out.counts = Counts(by_table, by_table + K * K, by_table + (K + 1) * K, NULL, 0,
                                False, 0)
        if not solve(isa, &job, size):
            return None
        for i in range(cells):
            in_table(gradients, i, K)[0] = <float> by_table[i]
        for i in range(size):
            total += losses[i]
        return total / divisor
    finally:
        free(table)


cdef bint solve(InstructionSet isa, const Job *job, Py_ssize_t size) except -1:
    cdef PreparedChain chain = PreparedChain.__new__(PreparedChain, isa)
    chain.scores = job.chain
    cdef Scheduler scheduler = Scheduler(chain)
    with nogil:
        scheduler.run(find_losses, job, 0, size)
        scheduler.flush_counts(job)
    return not scheduler.finish()
