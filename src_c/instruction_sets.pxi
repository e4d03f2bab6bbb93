cdef extern from "<simd/cpu.h>":
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    bint cpu_has_neon()


def supported_instruction_sets():
    """The ones that this processor runs, best first."""
    found = {"avx512": cpu_has_avx512(), "avx2": cpu_has_avx2(), "neon": cpu_has_neon()}
    return [name for name, present in found.items() if present] + ["baseline"]


cdef class InstructionSet:
    """The float32 and float64 kernels of one instruction set."""

    cdef const Kernels *kernels[2]
    cdef readonly int lanes     # of float32

    def __cinit__(self, single, double_):
        self.kernels[0] = <const Kernels *> PyCapsule_GetPointer(single, "fastcrf.kernels")
        self.kernels[1] = <const Kernels *> PyCapsule_GetPointer(double_, "fastcrf.kernels")
        self.lanes = self.kernels[0].lanes
