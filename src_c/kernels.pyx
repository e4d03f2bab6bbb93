"""The vectorised algorithms, compiled once per instruction set and precision.

They are one module, from the bottom up, so that each recursion is inlined whole. K is the number of
tags, and a row is K values padded to `vectors` whole vectors, `width` values in all.

A Square is K x K values with no padding between its rows. A row that is read from one therefore
has other values in its padding, finite or -inf, and must meet a row whose own padding cancels them.
Its rows are written in order, each over the padding of the last.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, M_LN2, fabs, isfinite, log
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memmove, memset

from blocks cimport *
from job cimport *
from simd cimport *

include "kernels/rows.pxi"
include "kernels/group.pxi"
include "kernels/emissions.pxi"
include "kernels/dense.pxi"
include "kernels/sparse.pxi"
include "kernels/edges.pxi"
include "kernels/counts.pxi"
include "kernels/prepare.pxi"
include "kernels/transitions.pxi"
include "kernels/paths.pxi"
include "kernels/pairs.pxi"
include "kernels/posterior.pxi"
include "kernels/spans.pxi"
include "kernels/tangents.pxi"
include "kernels/group_tangents.pxi"
include "kernels/forward_backward.pxi"
include "kernels/log_space.pxi"
include "kernels/viterbi.pxi"
include "kernels/nbest.pxi"
include "kernels/features.pxi"
include "kernels/history.pxi"
include "kernels/triangle.pxi"

assert <int> GROUP <= <int> ABREAST <= <int> LARGEST_GROUP

cdef Kernels kernels
kernels.lanes = LANES
kernels.prepared_size, kernels.prepare, kernels.group_size = prepared_size, prepare, group_size
kernels.fast[<int> SUM_PATHS] = sum_paths
kernels.fast[<int> BEST_PATHS] = best_path
kernels.flush_counts = flush_counts
kernels.training = TrainingKernels(emit, scatter, project, combine, NULL, NULL)
if sizeof(real) == sizeof(double):
    kernels.careful[<int> SUM_PATHS] = sum_paths_in_log_space
    kernels.careful[<int> BEST_PATHS] = best_paths
    kernels.score_tags, kernels.subtract_tags = score_tags, subtract_tags
    kernels.training.solve_lower, kernels.training.solve_upper = solve_lower, solve_upper

capsule = PyCapsule_New(&kernels, "fastcrf.kernels", NULL)
