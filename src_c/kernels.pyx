"""The vectorised algorithms, compiled once per instruction set and precision.

In the included files, K is the number of tags, and a row is K values padded to `vectors` whole
vectors, `width` values in all.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, M_LN2, fabs, isfinite, log
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from job cimport *
from simd cimport *
from training cimport ROWS_AHEAD, Block, TrainingKernels

include "chain/rows.pxi"
include "chain/tables.pxi"
include "chain/posterior.pxi"
include "chain/spans.pxi"
include "chain/forward_backward.pxi"
include "chain/log_space.pxi"
include "chain/viterbi.pxi"
include "chain/nbest.pxi"
include "training/features.pxi"
include "training/history.pxi"

cdef Kernels kernels
kernels.lanes = LANES
kernels.prepare[<int> FACTORS] = prepare_factors
kernels.prepare[<int> SCORES] = prepare_scores
kernels.fast[<int> SUM_PATHS] = sum_paths
kernels.fast[<int> BEST_PATHS] = best_path
kernels.training = TrainingKernels(emit, scatter, project, combine)
if sizeof(real) == sizeof(double):
    kernels.careful[<int> SUM_PATHS] = sum_paths_in_log_space
    kernels.careful[<int> BEST_PATHS] = best_paths

capsule = PyCapsule_New(&kernels, "fastcrf.kernels", NULL)
