"""The kernels of an instruction set, and a chain's scores in the forms that they take."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from fastcrf._native.arrays cimport read_from


cdef extern from "<simd/cpu.h>":
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    bint cpu_has_neon()


def supported_instruction_sets():
    """The ones that this processor runs, best first."""
    found = {"avx512": cpu_has_avx512(), "avx2": cpu_has_avx2(), "neon": cpu_has_neon()}
    return [name for name, present in found.items() if present] + ["baseline"]


cdef class InstructionSet:
    def __cinit__(self, float32, float64):
        """From the capsules of two builds of kernels.pyx."""
        self.kernels[0] = <const Kernels *> PyCapsule_GetPointer(float32, "fastcrf.kernels")
        self.kernels[1] = <const Kernels *> PyCapsule_GetPointer(float64, "fastcrf.kernels")
        self.lanes = self.kernels[0].lanes

    def row_width(self, int num_tags):
        """K, rounded up to whole vectors of either precision."""
        return (num_tags + self.lanes - 1) // self.lanes * self.lanes


def below_infinity(scores):
    """Whether float64 scores hold no NaN and no +inf. On a few, NumPy takes ten times as long."""
    cdef const double *values = NULL
    cdef Py_ssize_t count = read_from(&values, scores, 0), i
    cdef double found = 0
    for i in range(count):
        found = found if values[i] < INFINITY else 1
    return found == 0


def from_zero_to(lengths, int64_t limit):
    """Whether every length is in that range. Likewise."""
    cdef const int64_t *values = NULL
    cdef Py_ssize_t count = read_from(&values, lengths, 0), i
    for i in range(count):
        if not 0 <= values[i] <= limit:
            return False
    return True


cdef class PreparedChain:
    """Float64 scores that are `below_infinity`. Each form is made when it is first needed."""

    def __cinit__(self, InstructionSet isa not None, *arrays):
        """Cython code that has no arrays may leave them out, and set `scores` itself."""
        self.isa, self.arrays = isa, arrays
        if not arrays:
            return
        transitions, start, end = arrays
        cdef int K = len(start)
        self.scores.num_tags = K
        read_from(&self.scores.transitions, transitions, K * K)
        read_from(&self.scores.start, start, K)
        read_from(&self.scores.end, end, K)

    def __dealloc__(self):
        for i in range(4):
            free(self.forms[i // 2][i % 2])

    cdef const void *in_form(self, bint is_double, Form form) except NULL:
        # The GIL is held throughout, so neither another thread nor a fork sees half a form.
        cdef const Kernels *kernels = self.isa.kernels[is_double]
        cdef void **prepared = &self.forms[is_double][<int> form]
        if not prepared[0]:
            prepared[0] = malloc(kernels.prepared_size(self.scores.num_tags))
            if not prepared[0]:
                raise MemoryError
            kernels.prepare(&self.scores, form, prepared[0])
        return prepared[0]

    cdef void prepare_again(self) noexcept nogil:
        """After the scores were changed in place, by the only thread that uses them."""
        cdef int i
        for i in range(4):
            if self.forms[i // 2][i % 2]:
                self.isa.kernels[i // 2].prepare(&self.scores, <Form> (i % 2),
                                                 self.forms[i // 2][i % 2])
