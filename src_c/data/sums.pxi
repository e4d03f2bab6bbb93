# Sums over encoded tokens.


def score_tokens(tokens, features, weights, out):
    """Add each token's emission scores to its row of `out`, (N, K) float64."""
    cdef Buffers held = Buffers()
    cdef Py_ssize_t count = len(out), t, entry
    cdef Tokens rows = held.input_tokens(tokens, count)
    cdef Features table = held.input_features(features)
    cdef const double *amounts = <const double *> held.input(weights, FLOAT64, len(features.tags))
    cdef double *scores = <double *> held.output(out, FLOAT64, count * table.num_tags)
    with nogil:
        for t in range(count):
            if t + 2 < count:  # rare attributes miss the cache twice: their bounds, then their row
                for entry in range(rows.bounds[t + 2], rows.bounds[t + 3]):
                    PREFETCH(table.bounds + max(rows.attributes[entry], 0))
                for entry in range(rows.bounds[t + 1], rows.bounds[t + 2]):
                    if rows.attributes[entry] >= 0:
                        PREFETCH(amounts + table.bounds[rows.attributes[entry]])
                        PREFETCH(table.tags + table.bounds[rows.attributes[entry]])
            add_emissions(scores + t * table.num_tags, &rows, t, &table, amounts)


def sum_by_attribute(tokens, chosen, shares, totals, seen):
    """totals[a] += share * |value| and seen[a] = True, over the attributes of the chosen tokens."""
    cdef Buffers held = Buffers()
    cdef Py_ssize_t count = len(chosen), i, entry
    cdef Tokens rows = held.input_tokens(tokens, 0)
    cdef const int64_t *which = <const int64_t *> held.input(chosen, INT64, count)
    cdef const double *weights = <const double *> held.input(shares, FLOAT64, count)
    cdef double *sums = <double *> held.output(totals, FLOAT64, 0)
    cdef char *flags = <char *> held.output(seen, BYTE, len(totals))
    with nogil:
        for i in range(count):
            for entry in range(rows.bounds[which[i]], rows.bounds[which[i] + 1]):
                sums[rows.attributes[entry]] += weights[i] * fabs(value_of(&rows, entry))
                flags[rows.attributes[entry]] = True


def count_uses(tokens, chosen, uses, squares):
    """Over the chosen tokens' entries that are not 0: uses[a] += 1, and squares[a] += value^2."""
    cdef Buffers held = Buffers()
    cdef Py_ssize_t count = len(chosen), i, entry
    cdef Tokens rows = held.input_tokens(tokens, 0)
    cdef const int64_t *which = <const int64_t *> held.input(chosen, INT64, count)
    cdef int64_t *counts = <int64_t *> held.output(uses, INT64, 0)
    cdef double *sums = <double *> held.output(squares, FLOAT64, len(uses))
    cdef double value
    with nogil:
        for i in range(count):
            for entry in range(rows.bounds[which[i]], rows.bounds[which[i] + 1]):
                value = value_of(&rows, entry)
                counts[rows.attributes[entry]] += value != 0
                if sums:
                    sums[rows.attributes[entry]] += value * value
