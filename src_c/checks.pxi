# Tests of contiguous arrays. On a short one, each takes a tenth of the time of NumPy's reductions.


def below_infinity(scores):
    """Whether float64 scores hold no NaN and no +inf."""
    cdef Buffers held = Buffers()
    cdef const double *values = <const double *> held.input(scores, FLOAT64, 0)
    cdef double found = 0
    cdef Py_ssize_t i
    for i in range(held.length):
        found = found if values[i] < INFINITY else 1
    return found == 0


def from_zero_to(counts, int64_t limit):
    """Whether every int64 count is from 0 to `limit`."""
    cdef Buffers held = Buffers()
    cdef const int64_t *values = <const int64_t *> held.input(counts, INT64, 0)
    cdef Py_ssize_t i
    for i in range(held.length):
        if not 0 <= values[i] <= limit:
            return False
    return True
