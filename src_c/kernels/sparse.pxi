# Steps whose cost follows the transitions that have a score. Only transitions.pxi and prepare.pxi
# call these.
#
# Most transitions of a model with many tags score 0, and so share one factor b. Then
#
#     out[j] = sum_i x[i] E[i, j] = b sum_i x[i] + sum of x[i] (E[i, j] - b) over the other i
#
# But a factor far below b, such as the 0 of a forbidden step, would cancel against the first term
# and leave only its rounding error. Call that factor a hole. So x is summed as a tree, and out[j]
# takes just the subtrees that have no hole, and each hole's own term. No sum then loses more than a
# few bits, and the recursions' proof of exactness holds as it does for a dense matrix.

cdef enum:
    # With fewer tags, a dense step costs less than turning the rows would.
    SPARSE_FROM = 64
    # A factor is a hole if it is this many times smaller than b. More trades accuracy for speed.
    HOLE_DEPTH = 8
    MAX_LEVELS = 8              # of the tree, enough for MAX_TAGS


# The sums of a step in one direction. Their columns are x, then out, then the tree's inner nodes.
cdef struct Sparse:
    short_sum *sums
    Py_ssize_t count


cdef inline size_t room_for_columns(int vectors) noexcept nogil:
    return 3 * vectors * LANES * ABREAST


cdef void sparse_step(const Sparse *step, real *out, const real *x, Py_ssize_t stride, int rows,
                      int K, real *columns) noexcept nogil:
    """out[r, j] = sum_i x[r, i] E[i, j]"""
    cdef int vectors = vectors_for(K), width = vectors * LANES
    memset(columns + (width + K) * ABREAST, 0, (width - K) * ABREAST * sizeof(real))
    rows_to_columns(columns, x, stride, rows, vectors)
    work_out_sums(columns, step.sums, step.count)
    columns_to_rows(out, stride, rows, columns + width * ABREAST, vectors)


cdef Py_ssize_t most_sums(int K) noexcept nogil:
    """With more, a sparse step would take over three quarters of a dense step's cycles.

    That is for a GROUP, since a call may not have the sequences to fill a larger one.
    """
    cdef Py_ssize_t dense = GROUP * K * vectors_for(K) // 2, turning = 4 * K * PARTS
    cdef Py_ssize_t each_sum = 3 + 2 * PARTS
    return (3 * dense // 4 - turning) // each_sum if K >= SPARSE_FROM else 0


# Writing the sums


cdef struct Writer:
    Sparse *step
    Py_ssize_t most             # sums that there is room for; any more are only counted
    int target                  # of the sum being written
    int terms                   # that the target has so far

    int K
    real usual                  # b
    uint16_t leaves[MAX_TAGS]   # the tag at each leaf of the tree
    int first_node[MAX_LEVELS]  # the column of each level's first node, from level 1 up
    int height

    # One target's factors, and the leaves at which they are not b, in rising order.
    const real *factors
    uint16_t unusual[MAX_TAGS]


cdef bint write_sparse(Sparse *step, const real *by_target, const real *by_source,
                       Py_ssize_t stride, int K, real usual) noexcept nogil:
    """From the matrix of factors and its transpose. Returns whether that beats a dense step."""
    cdef Writer w
    cdef int count, leaf, j
    w.step, w.most, w.K, w.usual, step.count = step, most_sums(K), K, usual, 0
    if not (w.most and order_leaves(&w, by_source, stride)):
        return False
    write_tree(&w)
    for j in range(K):
        w.factors, count = by_target + j * stride, 0
        for leaf in range(K):
            w.unusual[count] = leaf
            count += w.factors[w.leaves[leaf]] != usual
        start_sum(&w, vectors_for(K) * LANES + j)
        write_subtree(&w, w.height, 0, 0, count)
        if w.terms == 0:
            add_term(&w, 0, 0)
        if step.count > w.most:
            return False
    return True


cdef bint order_leaves(Writer *w, const real *by_source, Py_ssize_t stride) noexcept nogil:
    """By their number of forbidden steps, so that a tag scheme's holes fill whole subtrees.

    Returns False as soon as the factors that need a term of their own are too many.
    """
    cdef uint16_t[MAX_TAGS] forbidden
    cdef int[MAX_TAGS + 2] place
    cdef int K = w.K, zeros, others, i, j
    cdef Py_ssize_t terms = 0
    cdef real usual = w.usual, factor
    memset(place, 0, (K + 2) * sizeof(int))
    for i in range(K):
        zeros = others = 0
        for j in range(K):
            factor = by_source[i * stride + j]
            zeros += factor == 0
            others += (factor != 0) & (factor != usual)
        forbidden[i], terms = zeros, terms + others
        place[zeros + 1] += 1
        if terms > TERMS * w.most:
            return False
    for i in range(K):
        place[i + 1] += place[i]
    for i in range(K):
        w.leaves[place[forbidden[i]]] = i
        place[forbidden[i]] += 1
    return True


cdef void write_tree(Writer *w) noexcept nogil:
    """Node n of a level is the sum of TERMS nodes of the level below, from n * TERMS on."""
    cdef int below = w.K, column = 2 * vectors_for(w.K) * LANES, child
    w.height = 0
    while below > 1:
        w.height += 1
        w.first_node[w.height] = column
        for child in range(below):
            if child % TERMS == 0:
                start_sum(w, column)
                column += 1
            add_term(w, column_of(w, w.height - 1, child), 1)
        below = column - w.first_node[w.height]


cdef inline int column_of(const Writer *w, int level, int node) noexcept nogil:
    return w.first_node[level] + node if level else w.leaves[node]


cdef void write_subtree(Writer *w, int level, int node, int first, int last) noexcept nogil:
    """The terms for the leaves under a node, of which unusual[first:last] have other factors."""
    cdef int span = 1, holes = 0, child, split, i
    cdef real base = w.usual
    for i in range(level):
        span *= TERMS
    for i in range(first, last):
        holes += HOLE_DEPTH * w.factors[w.leaves[w.unusual[i]]] < w.usual

    if last - first >= min(span, w.K - node * span):  # no leaf has the usual factor
        base = 0
    elif holes == 0:
        add_term(w, column_of(w, level, node), base)
    else:
        for child in range(node * TERMS, (node + 1) * TERMS):
            split = first
            while split < last and w.unusual[split] < (child + 1) * (span // TERMS):
                split += 1
            write_subtree(w, level - 1, child, first, split)
            first = split
        return
    for i in range(first, last):
        if w.factors[w.leaves[w.unusual[i]]] != base:
            add_term(w, w.leaves[w.unusual[i]], w.factors[w.leaves[w.unusual[i]]] - base)


cdef inline void start_sum(Writer *w, int target) noexcept nogil:
    w.target, w.terms = target, 0


cdef void add_term(Writer *w, int source, real coefficient) noexcept nogil:
    cdef int k = w.terms % TERMS
    w.step.count += k == 0
    cdef short_sum *last = w.step.sums + min(w.step.count, w.most) - 1
    if k == 0:
        memset(last, 0, sizeof(short_sum))
        last.target, last.goes_on = w.target, w.terms > 0
    last.sources[k], last.coefficients[k] = source, coefficient
    w.terms += 1
