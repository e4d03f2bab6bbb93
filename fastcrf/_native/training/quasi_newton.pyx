"""The passes over the weights that L-BFGS and OWL-QN make. training/optimisers/lbfgs.py leads.

Each works on the weights from `first` to `last`, so that threads can share it, and returns its part
of the sums. `first` is the start of a piece. The history and the direction are float32, in
coordinates divided by `scale`.

The pseudo-gradient is the gradient, but for the L1 term's kinks. A slope is along the direction.
"""

from libc.math cimport copysign, fabs
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from blocks cimport TrainingKernels
from fastcrf._native.arrays cimport check_size
from fastcrf._native.chain.prepared cimport InstructionSet
from job cimport align

import numpy as np


cdef enum:
    # Weights per piece: the piece's new history stays in the L1 cache, and float32 sums stay short.
    # Pieces are allocated one by one, so they fit into the gaps that reading the data has left.
    PIECE = 2048
    ROW = PIECE + 16            # an odd number of cache lines

WEIGHTS_PER_PIECE = PIECE


cdef class LbfgsPasses:
    cdef const TrainingKernels *kernels
    cdef double c1, c2
    cdef const float[::1] scale
    cdef readonly float[::1] direction
    cdef size_t[::1] pieces     # their addresses

    def __init__(self, InstructionSet isa not None, double c1, double c2, scale, int memories):
        self.kernels, self.c1, self.c2, self.scale = &isa.kernels[0].training, c1, c2, scale
        self.direction = np.zeros(len(scale), np.float32)
        self.pieces = np.zeros((len(scale) + PIECE - 1) // PIECE, np.uintp)
        for i in range(len(self.pieces)):
            self.pieces[i] = <size_t> calloc((1 + 2 * memories) * ROW + 16, sizeof(float))
            if not self.pieces[i]:
                raise MemoryError("no memory for the history of L-BFGS; lower num_memories")

    def __dealloc__(self):
        for i in range(len(self.pieces)):
            free(<void *> self.pieces[i])

    cdef inline float *history(self, Py_ssize_t weight) noexcept nogil:
        """Of that weight's piece: the pseudo-gradient, then each (s, y) pair, in padded rows."""
        return <float *> align(<void *> self.pieces[weight // PIECE])

    def history_at(self, const int64_t[::1] places, int rows):
        """The history's first rows, for some of the weights."""
        cdef double[:, ::1] out = np.empty((rows, len(places)))
        cdef Py_ssize_t row, i
        for row in range(rows):
            for i in range(len(places)):
                out[row, i] = self.history(places[i])[row * ROW + places[i] % PIECE]
        return np.asarray(out)

    def move(self, Py_ssize_t first, Py_ssize_t last, const double[::1] old, double[::1] new,
             double step):
        """Step along the direction. Returns |w|^2, the weights that are not 0, and two zeros."""
        cdef double square = 0, weight
        cdef Py_ssize_t active = 0, i
        check_size(min(len(old), len(new), len(self.scale)), last)
        with nogil:
            for i in range(first, last):
                new[i] = weight = old[i] + step * self.direction[i] * self.scale[i]
                square += weight * weight
                active += weight != 0
        return square, active, 0, 0

    def add_l2_gradient(self, Py_ssize_t first, Py_ssize_t last, const double[::1] weights,
                        double[::1] gradient):
        """Returns the slope."""
        cdef double slope = 0, twice = 2 * self.c2
        cdef Py_ssize_t i
        check_size(min(len(weights), len(gradient), len(self.scale)), last)
        with nogil:
            for i in range(first, last):
                gradient[i] += twice * weights[i]
                slope += gradient[i] * self.direction[i] * self.scale[i]
        return (slope,)

    def remember(self, Py_ssize_t first, Py_ssize_t last, const double[::1] old_w,
                 const double[::1] old_g, const double[::1] w, const double[::1] g, int pair,
                 int pairs):
        """Store the pseudo-gradient p, and as that `pair` the changes s of w and y of g.

        Returns |p|^2 unscaled and scaled, then y . row and p . row for the rows of all the `pairs`.
        """
        cdef const float *scale = &self.scale[0]
        cdef double[::1] products = np.zeros(4 * pairs)
        cdef double[PIECE] unscaled
        cdef double plain = 0, scaled = 0, value
        cdef Py_ssize_t size, i
        cdef float *p
        cdef float *s
        cdef float *y
        check_size(min(len(old_w), len(old_g), len(w), len(g), len(self.scale)), last)
        with nogil:
            while first < last:
                size, p = min(<Py_ssize_t> PIECE, last - first), self.history(first)
                s, y = p + (1 + 2 * pair) * ROW, p + (2 + 2 * pair) * ROW
                for i in range(first, first + size):
                    s[i - first] = <float> ((w[i] - old_w[i]) / scale[i])
                    y[i - first] = <float> ((g[i] - old_g[i]) * scale[i])
                self.pseudo_gradient(unscaled, &w[first], &g[first], size)
                for i in range(size):
                    plain += unscaled[i] * unscaled[i]
                    value = unscaled[i] * scale[first + i]
                    scaled += value * value
                    p[i] = <float> value
                self.kernels.project(p + ROW, ROW, 2 * pairs, y, p, whole_lines(size), &products[0])
                first += size
        return plain, scaled, *np.asarray(products).tolist()

    def set_direction(self, Py_ssize_t first, Py_ssize_t last, const double[::1] weights,
                      const float[::1] coefficients):
        """Combine the history's first rows. Returns the slope."""
        cdef float[PIECE] direction
        cdef const float *rows
        cdef double slope = 0
        cdef Py_ssize_t size, i
        check_size(min(len(weights), len(self.direction)), last)
        with nogil:
            while first < last:
                size, rows = min(<Py_ssize_t> PIECE, last - first), self.history(first)
                self.kernels.combine(rows, ROW, len(coefficients), &coefficients[0],
                                     whole_lines(size), direction)
                self.restrict(direction, &weights[first], rows, size)
                for i in range(size):
                    self.direction[first + i] = direction[i]
                    slope += <double> direction[i] * rows[i]
                first += size
        return (slope,)

    cdef void pseudo_gradient(self, double *out, const double *weights, const double *gradient,
                              Py_ssize_t size) noexcept nogil:
        memcpy(out, gradient, size * sizeof(double))

    cdef void restrict(self, float *direction, const double *weights, const float *p,
                       Py_ssize_t size) noexcept nogil:
        pass


cdef class OwlQnPasses(LbfgsPasses):
    """With the L1 term, which has a kink wherever a weight is 0."""

    def move(self, Py_ssize_t first, Py_ssize_t last, const double[::1] old, double[::1] new,
             double step):
        """Each weight stops at 0. The last two sums are |w|_1, and the pseudo-gradient . move."""
        cdef double square = 0, absolute = 0, change = 0, weight
        cdef Py_ssize_t active = 0, i
        check_size(min(len(old), len(new), len(self.scale)), last)
        with nogil:
            for i in range(first, last):
                weight = old[i] + step * self.direction[i] * self.scale[i]
                new[i] = weight = weight * (weight * old[i] >= 0)
                square += weight * weight
                active += weight != 0
                absolute += fabs(weight)
                change += self.history(i)[i % PIECE] * (weight - old[i]) / self.scale[i]
        return square, active, absolute, change

    cdef void pseudo_gradient(self, double *out, const double *weights, const double *gradient,
                              Py_ssize_t size) noexcept nogil:
        """At a weight of 0, the derivative on the side which goes down, if either does."""
        cdef double c1 = self.c1, at_kink
        cdef Py_ssize_t i
        for i in range(size):
            at_kink = max(gradient[i] - c1, 0.0) + min(gradient[i] + c1, 0.0)
            out[i] = at_kink if weights[i] == 0 else gradient[i] + copysign(c1, weights[i])

    cdef void restrict(self, float *direction, const double *weights, const float *p,
                       Py_ssize_t size) noexcept nogil:
        """A weight leaves 0 only downhill. Holding the others to that too would spoil the step."""
        cdef Py_ssize_t i
        for i in range(size):
            direction[i] *= (weights[i] != 0) | (<double> direction[i] * p[i] < 0)


cdef inline Py_ssize_t whole_lines(Py_ssize_t floats) noexcept nogil:
    return (floats + 15) // 16 * 16
