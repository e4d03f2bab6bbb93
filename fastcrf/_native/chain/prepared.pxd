from job cimport Chain, Form, Kernels


cdef class InstructionSet:
    cdef const Kernels *kernels[2]  # float32, then float64
    cdef readonly int lanes         # of float32


cdef class PreparedChain:
    cdef InstructionSet isa
    cdef Chain scores
    cdef tuple arrays               # that hold the scores
    cdef void *forms[2][2]          # by precision and Form

    cdef const void *in_form(self, bint is_double, Form form) except NULL
    cdef void prepare_again(self) noexcept nogil
