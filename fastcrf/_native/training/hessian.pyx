"""The Hessian of the loss, as if each token's tag were drawn on its own from its marginals p:

    H[(a, j), (b, k)] = sum_t share[t] value[t, a] value[t, b] (p[t, j] [j = k] - p[t, j] p[t, k])

The sums are over the `chosen` tokens. Feature f adds to place `places[f]` of the result.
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
    cdef Chances chances
    cdef int tag
    check_size(len(places), len(features.tags))
    check_size(marginals.shape[1], pairing.num_tags)
    check_size(len(shares), len(chosen))
    with nogil:
        for i in range(len(chosen)):
            t = chosen[i]
            chances = chances_of(&marginals[t, 0], pairing.num_tags)
            for entry in range(rows.bounds[t], rows.bounds[t + 1]):
                attribute = rows.attributes[entry]
                for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                    tag = pairing.tags[f]
                    out[places[f]] += (shares[i] * chance_of(chances, tag)
                                       * chance_against(chances, tag))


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
    cdef Chances chances
    cdef double p, against, same, scaled
    cdef double *row
    with nogil:
        for i in range(len(chosen)):
            t, count = chosen[i], 0
            chances = chances_of(&marginals[t, 0], pairing.num_tags)
            for entry in range(rows.bounds[t], rows.bounds[t + 1]):
                attribute = rows.attributes[entry]
                for f in range(pairing.bounds[attribute], pairing.bounds[attribute + 1]):
                    place[count], tag[count] = places[f], pairing.tags[f]
                    p, value[count] = chance_of(chances, tag[count]), value_of(&rows, entry)
                    expected[count] = p * value[count]
                    count += p > 0
            for a in range(count):  # each pair adds to one side of the diagonal
                row, scaled = &out[place[a], 0], shares[i] * expected[a]
                against = chance_against(chances, tag[a])
                for b in range(a):
                    same = tag[a] == tag[b]  # a branch would be mispredicted
                    row[place[b]] += scaled * (same * against * value[b] - (1 - same) * expected[b])
                row[place[a]] += scaled * against * value[a] / 2
        for a in range(out.shape[0]):
            for b in range(a + 1):
                out[a, b] = out[b, a] = out[a, b] + out[b, a]


# A token's marginals, scaled to a sum of 1, and 1 less each. Rounding must not upset either, since
# an outlier's square would magnify the error into a negative curvature.
cdef struct Chances:
    const float *marginals
    double factor
    int likeliest
    double of_the_others


cdef inline Chances chances_of(const float *marginals, int num_tags) noexcept nogil:
    cdef double others = 0
    cdef float highest = marginals[0]
    cdef int likeliest = 0, tag
    for tag in range(1, num_tags):
        others += min(marginals[tag], highest)
        if marginals[tag] > highest:
            likeliest, highest = tag, marginals[tag]
    cdef double factor = 1 / (highest + others) if highest > 0 else 0
    return Chances(marginals, factor, likeliest, others * factor)


cdef inline double chance_of(Chances chances, int tag) noexcept nogil:
    return chances.marginals[tag] * chances.factor


cdef inline double chance_against(Chances chances, int tag) noexcept nogil:
    return chances.of_the_others if tag == chances.likeliest else 1 - chance_of(chances, tag)
