"""Newton's step for a few hundred weights, of which L1 holds some at 0."""

from libc.math cimport copysign, fabs, hypot, sqrt
from libc.stdint cimport int64_t, uint8_t

from blocks cimport TrainingKernels
from fastcrf._native.arrays cimport check_size
from fastcrf._native.chain.prepared cimport InstructionSet

import numpy as np

# A weight's own curvature is raised by this share, which is more than rounding can take from it.
cdef double LEAST_PIVOT = 1e-13


cdef class Bundle:
    """Weights whose Hessian is M = S matrix[rows, rows] S + diag(damping), with S = diag(scales).

    It keeps the Cholesky factor L of M over the free weights, in the order in which they were
    freed. Freeing or holding one more then takes n^2 operations, where starting again takes n^3.
    """

    cdef const TrainingKernels *kernels
    cdef const double[:, ::1] matrix
    cdef const int64_t[::1] rows
    cdef const double[::1] scales, damping
    cdef double[::1] triangle       # the rows of L, end to end
    cdef int64_t[::1] order         # the weight that each row of L stands for
    cdef uint8_t[::1] is_free
    cdef Py_ssize_t size, count     # of all the weights, and of the free ones
    cdef double[:, ::1] room
    cdef readonly double smallest_pivot
    """The least share of a weight's curvature that the others did not account for."""

    def __init__(self, InstructionSet isa not None, matrix, rows, scales, damping):
        self.kernels = &isa.kernels[1].training
        self.matrix, self.rows, self.scales, self.damping = matrix, rows, scales, damping
        self.size = size = len(rows)
        check_size(min(matrix.shape), rows.max(initial=-1) + 1)
        check_size(min(len(scales), len(damping)), size)
        self.triangle, self.room = np.empty(size * (size + 1) // 2), np.empty((2, size))
        self.order, self.is_free = np.empty(size, np.int64), np.zeros(size, np.uint8)
        self.smallest_pivot = 1

    def set_free(self, const uint8_t[::1] is_free):
        cdef Py_ssize_t i
        check_size(len(is_free), self.size)
        with nogil:
            for i in range(self.count - 1, -1, -1):
                if not is_free[self.order[i]]:
                    self.hold(i)
            for i in range(self.size):
                if is_free[i] and not self.is_free[i]:
                    self.free(i)

    def solve(self, double[::1] vector):
        """vector = M^-1 vector over the free weights, and 0 for the others."""
        check_size(len(vector), self.size)
        with nogil:
            self.solve_in_place(&vector[0])

    def square(self, const double[::1] vector):
        """vector . M^-1 vector over the free weights, for half the work of `solve`."""
        check_size(len(vector), self.size)
        return square_of(self.half_solved(&vector[0]), self.count)

    def stop_at_zero(self, const double[::1] weights, double[::1] signs, double c1,
                     double[::1] step):
        """Turn a step into the best one that takes no weight past 0 (Lawson and Hanson's way).

        The `step` minimises a quadratic with Hessian M, plus an L1 term for weights of these
        `signs`. Walk along it, and hold each weight that reaches 0. At the end, free the one that
        pulls away hardest, and walk on. A weight that starts at 0 may leave on either side: in a
        narrow valley, its own slope says little about where it belongs.
        """
        cdef const double[::1] first_step = np.array(step), first_signs = np.array(signs)
        cdef const uint8_t[::1] may_move = np.array(self.is_free)
        cdef double[::1] walked = np.zeros(self.size), response = np.empty(self.size)
        cdef double slope, side, pull, hardest
        cdef Py_ssize_t i, j, chosen, _
        check_size(min(len(weights), len(signs), len(step)), self.size)
        with nogil:
            for i in range(self.size):
                step[i] *= self.is_free[i]
            self.walk(weights, signs, step, walked, response)
            for _ in range(self.size):  # rounding could make a cycle
                chosen, hardest = -1, 0
                for i in range(self.size):
                    if self.is_free[i] or not may_move[i]:
                        continue
                    slope = -c1 * first_signs[i]  # of the quadratic
                    for j in range(self.size):
                        slope += self.entry(i, j) * (step[j] - first_step[j]) * may_move[j]
                    side = first_signs[i] if weights[i] != 0 else copysign(1, -slope)
                    pull = -(side * slope + c1) / sqrt(self.entry(i, i))
                    if pull > hardest:
                        chosen, hardest, signs[i] = i, pull, side
                if chosen < 0:
                    break
                self.free(chosen)
                self.respond_to(chosen, response)
                walked[:] = step
                pull = signs[chosen] * hardest * sqrt(self.entry(chosen, chosen))
                subtract_multiple(&step[0], -pull, &response[0], self.size)
                self.walk(weights, signs, step, walked, response)

    cdef void walk(self, const double[::1] weights, const double[::1] signs, double[::1] step,
                   double[::1] walked, double[::1] response) noexcept nogil:
        """From `walked` to `step`. When a weight is held, the others make up for it in `step`."""
        cdef double share, nearest
        cdef Py_ssize_t first, row, i
        while True:
            first, nearest = -1, 2
            for row in range(self.count):
                i = self.order[row]
                if signs[i] * (weights[i] + step[i]) < 0:
                    share = fabs((weights[i] + walked[i]) / (step[i] - walked[i]))
                    if share <= nearest:
                        first, nearest = row, share
            if first < 0:
                return
            for i in range(self.size):
                walked[i] += nearest * (step[i] - walked[i])
            i = self.order[first]
            self.respond_to(i, response)
            subtract_multiple(&step[0], (weights[i] + step[i]) / response[i], &response[0],
                              self.size)
            walked[i] = step[i] = -weights[i]
            self.hold(first)

    cdef void respond_to(self, Py_ssize_t weight, double[::1] out) noexcept nogil:
        """That weight's column of M^-1."""
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = i == weight
        self.solve_in_place(&out[0])

    cdef inline double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """Of M."""
        cdef double value = self.matrix[self.rows[i], self.rows[j]]
        value *= self.scales[i] * self.scales[j]
        return (value + self.damping[i]) * (1 + LEAST_PIVOT) if i == j else value

    cdef inline double *row(self, Py_ssize_t i) noexcept nogil:
        return &self.triangle[i * (i + 1) // 2]

    cdef double *half_solved(self, const double *vector) noexcept nogil:
        """L^-1 vector, in the order of the free weights."""
        cdef double *x = &self.room[0, 0]
        cdef Py_ssize_t i
        for i in range(self.count):
            x[i] = vector[self.order[i]]
        self.kernels.solve_lower(self.row(0), self.count, x)
        return x

    cdef void solve_in_place(self, double *vector) noexcept nogil:
        cdef double *x = self.half_solved(vector)
        cdef Py_ssize_t i
        self.kernels.solve_upper(self.row(0), self.count, x)
        for i in range(self.size):
            vector[i] = 0
        for i in range(self.count):
            vector[self.order[i]] = x[i]

    cdef void free(self, Py_ssize_t weight) noexcept nogil:
        """Give L a new last row."""
        cdef double own = self.entry(weight, weight), pivot
        cdef double *new = self.row(self.count)
        cdef Py_ssize_t i
        for i in range(self.count):
            new[i] = self.entry(weight, self.order[i])
        self.kernels.solve_lower(self.row(0), self.count, new)
        pivot = max(own - square_of(new, self.count), LEAST_PIVOT * own)
        new[self.count], self.smallest_pivot = sqrt(pivot), min(self.smallest_pivot, pivot / own)
        self.order[self.count], self.is_free[weight] = weight, True
        self.count += 1

    cdef void hold(self, Py_ssize_t gone) noexcept nogil:
        """Take out a row of L. Givens rotations make the later ones triangular again."""
        cdef double *cosines = &self.room[0, 0]
        cdef double *sines = &self.room[1, 0]
        cdef double *old
        cdef double *new
        cdef double carried
        cdef Py_ssize_t i, j
        self.is_free[self.order[gone]] = False
        self.count -= 1
        for i in range(gone, self.count):
            self.order[i], old, new = self.order[i + 1], self.row(i + 1), self.row(i)
            for j in range(gone):
                new[j] = old[j]
            carried = old[gone]
            for j in range(gone, i):
                new[j] = cosines[j] * carried + sines[j] * old[j + 1]
                carried = cosines[j] * old[j + 1] - sines[j] * carried
            new[i] = hypot(carried, old[i + 1])
            cosines[i], sines[i] = carried / new[i], old[i + 1] / new[i]


cdef inline double square_of(const double *x, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += x[i] * x[i]
    return total


cdef inline void subtract_multiple(double *out, double factor, const double *x,
                                   Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] -= factor * x[i]
