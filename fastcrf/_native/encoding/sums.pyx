"""Sums over encoded tokens."""

from libc.math cimport fabs
from libc.stdint cimport uint8_t

from fastcrf._native.arrays cimport check_size
from fastcrf._native.tokens cimport *


def score_tokens(tokens, features, const double[::1] weights, double[:, ::1] out):
    """Add each token's emission scores to its row of `out`."""
    cdef Py_ssize_t count = len(out)
    cdef Tokens rows = tokens_of(tokens, count)
    cdef Features pairing = features_of(features)
    check_size(len(weights), len(features.tags))
    check_size(out.shape[1], pairing.num_tags)
    with nogil:
        add_emissions(&out[0, 0], &rows, count, &pairing, &weights[0])


def sum_by_attribute(tokens, const int64_t[::1] chosen, const double[::1] shares,
                     double[::1] totals, uint8_t[::1] is_seen):
    """totals[a] += share * |value| and is_seen[a] = True, over the chosen tokens' attributes."""
    cdef Tokens rows = tokens_of(tokens, 0)
    cdef Py_ssize_t i, entry
    check_size(len(shares), len(chosen))
    check_size(len(is_seen), len(totals))
    with nogil:
        for i in range(len(chosen)):
            for entry in range(rows.bounds[chosen[i]], rows.bounds[chosen[i] + 1]):
                totals[rows.attributes[entry]] += shares[i] * fabs(value_of(&rows, entry))
                is_seen[rows.attributes[entry]] = True


def count_uses(tokens, const int64_t[::1] chosen, int64_t[::1] uses):
    """uses[a] += 1, over the chosen tokens' entries that are not 0."""
    cdef Tokens rows = tokens_of(tokens, 0)
    cdef Py_ssize_t i, entry
    with nogil:
        for i in range(len(chosen)):
            for entry in range(rows.bounds[chosen[i]], rows.bounds[chosen[i] + 1]):
                uses[rows.attributes[entry]] += value_of(&rows, entry) != 0


def sum_powers(tokens, double[:, ::1] out):
    """out[a] += (1, value, value^2), over all the entries that are not 0."""
    cdef Tokens rows = tokens_of(tokens, 0)
    cdef Py_ssize_t count = len(tokens.attributes), entry
    cdef double value
    cdef double *sums
    check_size(out.shape[1], 3)
    with nogil:
        for entry in range(count):
            sums, value = &out[rows.attributes[entry], 0], value_of(&rows, entry)
            sums[0] += value != 0
            sums[1] += value
            sums[2] += value * value


def sum_by_token(tokens, const int64_t[::1] chosen, const int32_t[::1] columns,
                 double[:, ::1] out):
    """out[i, columns[a]] += value, over the attributes a of token chosen[i] that have a column.

    The others have -1 there, or lie past its end.
    """
    cdef Tokens rows = tokens_of(tokens, 0)
    cdef Py_ssize_t i, entry, attribute
    check_size(len(out), len(chosen))
    with nogil:
        for i in range(len(chosen)):
            for entry in range(rows.bounds[chosen[i]], rows.bounds[chosen[i] + 1]):
                attribute = rows.attributes[entry]
                if 0 <= attribute < len(columns) and columns[attribute] >= 0:
                    out[i, columns[attribute]] += value_of(&rows, entry)
