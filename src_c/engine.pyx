"""Runs a batch through the kernels: removes masked tokens, forms groups, and picks the kernel.

Each sequence goes to the fast kernel of its own precision, then to the fast float64 kernel, then
to the careful one, until one of them vouches for its answer. Shapes are the caller's to
check. Scores and tags are checked here, and reported rather than raised.
"""

cimport cython
from cpython.buffer cimport (PyBUF_FORMAT, PyBUF_ND, PyBUF_WRITABLE, PyBuffer_Release,
                             PyObject_GetBuffer)
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from job cimport *
from sparse cimport *
from training cimport ROWS_AHEAD, Block, TrainingKernels

include "buffers.pxi"
include "checks.pxi"
include "instruction_sets.pxi"
include "chain/parameters.pxi"
include "chain/sequences.pxi"
include "chain/solver.pxi"
include "chain/call.pxi"
include "training/slices.pxi"
include "training/shard.pxi"
include "training/quasi_newton.pxi"
include "training/online.pxi"
include "training/sgd.pxi"
include "training/mistakes.pxi"
include "model/decoder.pxi"
include "model/string_database.pxi"
include "model/feature_lists.pxi"
