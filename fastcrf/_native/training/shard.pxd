from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from blocks cimport Block, TrainingKernels
from fastcrf._native.chain.prepared cimport InstructionSet
from fastcrf._native.chain.scheduler cimport Scheduler
from job cimport Counts, Job


cdef class CompiledAttributes:
    cdef int width
    cdef const int64_t[::1] token_bounds    # of the blocks
    cdef readonly int64_t[::1] row_bounds, pair_bounds
    cdef uint32_t[::1] rows, cells, slots
    cdef tuple values                       # of the rows, the pairs and the dense columns
    cdef tuple rounded_values               # the same, in at most the precision in use
    cdef Py_ssize_t item_size, dense_item_size
    cdef double[::1] widened                # a slice of float32 dense columns, as float64
    cdef Block whole                        # as if all were one block

    cdef const TrainingKernels *kernels     # of the precision in use
    cdef readonly list arrays               # that hold the next two
    cdef void *scores                       # of one block, with a row for each token
    cdef void *residuals                    # their gradient: expected less gold

    cdef int use_precision(self, InstructionSet isa, bint is_double) except -1
    cdef Block block(self, Py_ssize_t index) noexcept nogil
    cdef double dense_value(self, const Block *block, Py_ssize_t cell) noexcept nogil
    cdef Py_ssize_t take_slice(self, Scheduler scheduler, const Block *block, Py_ssize_t first,
                               Block *part) noexcept nogil
    cdef void emit(self, Scheduler scheduler, const Block *, const void *weights) noexcept nogil
    cdef void scatter(self, Scheduler scheduler, const Block *, void *gradient) noexcept nogil


cdef class GoldSequences:
    cdef const int64_t[::1] block_bounds, first_rows, lengths, tags
    cdef const uint8_t[:, ::1] candidates
    cdef const double[::1] sample_weights
    cdef readonly double[::1] losses


cdef class ShardKernel:
    cdef InstructionSet isa
    cdef GoldSequences sequences
    cdef CompiledAttributes attributes
    cdef CompiledAttributes edges           # or None; its tokens are each block's contexts
    cdef const int32_t[::1] contexts        # each token's, among those of its block
    cdef const uint32_t[::1] features, feature_slots
    cdef Py_ssize_t num_slots
    cdef bint is_double
    cdef list arrays                        # that hold the next two
    cdef void *weights                      # by slot
    cdef void *gradient

    cdef Job job_for(self, Scheduler scheduler, Py_ssize_t block) noexcept nogil
    cdef void evaluate_block(self, Scheduler, Py_ssize_t index, Counts counts) noexcept nogil


cpdef aligned_zeros(Py_ssize_t size, dtype)
