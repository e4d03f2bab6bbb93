"""The Hessian of the loss, as if each token's tag were drawn on its own from its marginals p:

    H[(a, j), (b, k)] = sum_t share[t] value[t, a] value[t, b] (p[t, j] [j = k] - p[t, j] p[t, k])

The sums are over the `chosen` tokens. Feature f adds to place `places[f]` of the result. A token's
marginals are scaled here to a sum of 1: as float32, their rounding could make a curvature negative.
"""

from fastcrf._native.arrays cimport check_size
from fastcrf._native.tokens cimport *

import numpy as np


def add_variances(tokens, features, const int32_t[::1] places, const float[:, ::1] marginals,
                  const int64_t[::1] chosen, const double[::1] shares, double[::1] out):
    """The diagonal of H, if every value were 1."""
    cdef Tokens rows = tokens_of(tokens, len(marginals))
    cdef Features pairing = features_of(features)
    cdef Py_ssize_t i, t, entry, attribute, f
    cdef double p, factor
    check_size(len(places), len(features.tags))
    check_size(marginals.shape[1], pairing.num_tags)
    check_size(len(shares), len(chosen))
    with nogil:
        for i in range(len(chosen)):
            t = chosen[i]
            factor = inverse_sum(&marginals[t, 0], pairing.num_tags)
            for entry in range(rows.bounds[t], rows.bounds[t + 1]):
                attribute = rows.attributes[entry]
                for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                    p = marginals[t, pairing.tags[f]] * factor
                    out[places[f]] += shares[i] * p * (1 - p)


def add_hessian(tokens, features, const int32_t[::1] places, const float[:, ::1] marginals,
                const int64_t[::1] chosen, const double[::1] shares, double[:, ::1] out):
    """`out` must start as zeros."""
    cdef Tokens rows = tokens_of(tokens, len(marginals))
    cdef Features pairing = features_of(features)
    check_size(len(places), len(features.tags))
    check_size(marginals.shape[1], pairing.num_tags)
    check_size(len(shares), len(chosen))
    check_size(out.shape[1], out.shape[0])

    # One token's features whose tag is possible
    most = np.diff(tokens.bounds).max(initial=0) * np.diff(features.bounds).max(initial=0)
    cdef int32_t[::1] place = np.empty(most, np.int32), tag = np.empty(most, np.int32)
    cdef double[::1] value = np.empty(most), expected = np.empty(most)
    cdef Py_ssize_t i, t, entry, attribute, f, count, a, b
    cdef double p, factor, scaled
    cdef double *row
    with nogil:
        for i in range(len(chosen)):
            t, count = chosen[i], 0
            factor = inverse_sum(&marginals[t, 0], pairing.num_tags)
            for entry in range(rows.bounds[t], rows.bounds[t + 1]):
                attribute = rows.attributes[entry]
                for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                    place[count], tag[count] = places[f], pairing.tags[f]
                    p, value[count] = marginals[t, tag[count]] * factor, value_of(&rows, entry)
                    expected[count] = p * value[count]
                    count += p > 0
            for a in range(count):  # each pair adds to one side of the diagonal
                row, scaled = &out[place[a], 0], shares[i] * expected[a]
                for b in range(a):
                    row[place[b]] += scaled * ((tag[a] == tag[b]) * value[b] - expected[b])
                row[place[a]] += scaled * (value[a] - expected[a]) / 2
        for a in range(out.shape[0]):
            for b in range(a + 1):
                out[a, b] = out[b, a] = out[a, b] + out[b, a]


cdef inline double inverse_sum(const float *values, int count) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(count):
        total += values[j]
    return 1 / total if total > 0 else 0
