# The passes over the weights that L-BFGS and OWL-QN make. fastcrf.training.lbfgs has the method.
#
# Each works on the weights from `first` to `last`, so that threads can share it, and returns its
# part of the sums. `first` is the start of a piece. The history and the direction are float32, in
# coordinates divided by `scale`.

cdef enum:
    # Weights per piece: the piece's new history stays in the L1 cache, and float32 sums stay short.
    # Pieces are allocated one by one, so they fit into the gaps that reading the data has left.
    PIECE = 2048
    ROW = PIECE + 16            # an odd number of cache lines

WEIGHTS_PER_PIECE = PIECE


cdef inline double steepest(double weight, double gradient, double c1) noexcept nogil:
    """The gradient with the L1 term: at 0, its one-sided slope if either side goes down."""
    cdef double kinked = max(gradient - c1, 0.0) + min(gradient + c1, 0.0)
    return kinked if weight == 0 else gradient + copysign(c1, weight)


@cython.final
cdef class QuasiNewtonKernel(Buffers):
    cdef InstructionSet isa
    cdef double c1, c2
    cdef const float *scale
    cdef float *direction
    cdef void **pieces
    cdef Py_ssize_t num_pieces

    def __cinit__(self, InstructionSet isa not None, double c1, double c2, scale, int memories):
        self.isa, self.c1, self.c2 = isa, c1, c2
        self.scale = <const float *> self.input(scale, FLOAT32, 0)
        self.direction = <float *> self.zeros(scale.nbytes)
        self.pieces = <void **> self.zeros((len(scale) // PIECE + 1) * sizeof(void *))
        while self.num_pieces * PIECE < len(scale):
            self.pieces[self.num_pieces] = calloc((1 + 2 * memories) * ROW + 16, sizeof(float))
            if not self.pieces[self.num_pieces]:
                raise MemoryError("no memory for the history of L-BFGS; lower num_memories")
            self.num_pieces += 1

    def __dealloc__(self):
        for i in range(self.num_pieces):
            free(self.pieces[i])

    cdef inline float *history(self, Py_ssize_t weight) noexcept nogil:
        """Of that weight's piece: the slope, then each (s, y) pair, in zero-padded rows."""
        return <float *> align(self.pieces[weight // PIECE])

    def move(self, Py_ssize_t first, Py_ssize_t last, old_weights, weights, double step):
        """Take a step, which under L1 stops each weight at 0.

        Returns |w|_1, |w|^2, the slope times the move, and the number of weights that are not 0.
        """
        cdef Buffers held = Buffers()
        cdef const double *old = <const double *> held.input(old_weights, FLOAT64, last)
        cdef double *new = <double *> held.output(weights, FLOAT64, last)
        cdef double absolute = 0, square = 0, gain = 0, weight
        cdef Py_ssize_t active = 0, i
        cdef bint clip = self.c1 > 0
        with nogil:
            if step == 0:  # which must stay put, even if the last direction overflowed
                memset(self.direction + first, 0, (last - first) * sizeof(float))
            for i in range(first, last):
                weight = old[i] + step * self.direction[i] * self.scale[i]
                if clip:
                    weight *= weight * old[i] >= 0
                    gain += self.history(i)[i % PIECE] * (weight - old[i]) / self.scale[i]
                    absolute += fabs(weight)
                new[i] = weight
                square += weight * weight
                active += weight != 0
        return absolute, square, gain, active

    def regularise(self, Py_ssize_t first, Py_ssize_t last, weights, gradient):
        """Add the L2 term's gradient. Returns the slope along the direction."""
        cdef Buffers held = Buffers()
        cdef const double *w = <const double *> held.input(weights, FLOAT64, last)
        cdef double *g = <double *> held.output(gradient, FLOAT64, last)
        cdef double slope = 0, twice = 2 * self.c2
        cdef Py_ssize_t i
        with nogil:
            for i in range(first, last):
                g[i] += twice * w[i]
                slope += g[i] * self.direction[i] * self.scale[i]
        return (slope,)

    def remember(self, Py_ssize_t first, Py_ssize_t last, old_weights, old_gradient, weights,
                 gradient, int slot, int pairs):
        """Store the slope, and in `slot` the step s and the gradient's change y.

        Returns |slope|^2 unscaled and scaled, then y . row and slope . row for the pairs' rows.
        """
        cdef Buffers held = Buffers()
        cdef const double *old_w = <const double *> held.input(old_weights, FLOAT64, last)
        cdef const double *old_g = <const double *> held.input(old_gradient, FLOAT64, last)
        cdef const double *w = <const double *> held.input(weights, FLOAT64, last)
        cdef const double *g = <const double *> held.input(gradient, FLOAT64, last)
        cdef const float *scale = self.scale
        cdef float *slope
        cdef float *s
        cdef float *y
        cdef bytearray out = bytearray((2 + 4 * pairs) * sizeof(double))
        cdef double *sums = <double *> held.output(out, BYTE, 0)
        cdef const TrainingKernels *kernels = &self.isa.kernels[0].training
        cdef double c1 = self.c1, plain = 0, scaled = 0, value
        cdef Py_ssize_t end, i
        with nogil:
            while first < last:
                end = min(first + PIECE, last)
                slope = self.history(first)
                s, y = slope + (1 + 2 * slot) * ROW, slope + (2 + 2 * slot) * ROW
                for i in range(first, end):
                    s[i - first] = <float> ((w[i] - old_w[i]) / scale[i])
                    y[i - first] = <float> ((g[i] - old_g[i]) * scale[i])
                for i in range(first, end):
                    value = steepest(w[i], g[i], c1) if c1 else g[i]
                    plain += value * value
                    value *= scale[i]
                    scaled += value * value
                    slope[i - first] = <float> value
                kernels.project(slope + ROW, ROW, 2 * pairs, y, slope, whole_lines(end - first),
                                sums + 2)
                first = end
        sums[0], sums[1] = plain, scaled
        return memoryview(out).cast("d").tolist()

    def aim(self, Py_ssize_t first, Py_ssize_t last, coefficients):
        """Combine the history's first rows into the direction, which under L1 never climbs.

        Returns the slope along it.
        """
        cdef Buffers held = Buffers()
        cdef const float *factors = <const float *> held.input(coefficients, FLOAT32, 1)
        cdef int count = len(coefficients)
        cdef const TrainingKernels *kernels = &self.isa.kernels[0].training
        cdef float[PIECE] piece
        cdef const float *rows
        cdef double slope = 0, along
        cdef bint clip = self.c1 > 0, keep
        cdef Py_ssize_t size, i
        with nogil:
            while first < last:
                size = min(<Py_ssize_t> PIECE, last - first)
                rows = self.history(first)
                kernels.combine(rows, ROW, count, factors, whole_lines(size), piece)
                for i in range(size):
                    along = <double> piece[i] * rows[i]
                    keep = (along < 0) | (not clip)
                    self.direction[first + i] = keep * piece[i]
                    slope += keep * along
                first += size
        return (slope,)


cdef inline Py_ssize_t whole_lines(Py_ssize_t floats) noexcept nogil:
    return (floats + 15) // 16 * 16


def matrix_product(InstructionSet isa not None, left, right, out):
    """out = left @ right in float64. The rows of `right` and `out` are whole vectors."""
    cdef Buffers held = Buffers()
    cdef Block block
    memset(&block, 0, sizeof(block))
    block.tokens, block.columns = left.shape
    block.width = right.shape[1]
    block.row_bounds = <int64_t *> held.zeros((block.tokens + 1) * sizeof(int64_t))
    block.dense = held.input(left, FLOAT64, block.tokens * block.columns)
    isa.kernels[1].training.emit(&block, held.input(right, FLOAT64, block.columns * block.width),
                                 held.output(out, FLOAT64, block.tokens * block.width))
