# The n best paths, in float64 with every row recentred. For n = 1 this is the careful Viterbi.
#
# Read backwards, any path is the best path with some detours: at a detour it takes a tag other
# than the best predecessor, and loses a known amount, its regret. So every path has one parent,
# itself without its earliest detour, and that parent is at least as good. Paths are taken from a
# queue in order of total regret, and each adds its children (Eppstein 1998, "Finding the k shortest
# paths"). That takes O(T K^2 + n T K) time, and O(T K + n) memory beside the results.


# The path that follows `parent` after `position`, has `tag` there, and is the best before it.
cdef struct Detour:
    double regret
    Py_ssize_t parent
    Py_ssize_t position
    int tag


# A binary heap that forgets detours which can no longer be among the `wanted` best.
cdef struct Queue:
    Detour *heap
    Py_ssize_t size
    Py_ssize_t capacity
    Py_ssize_t wanted
    double cutoff


cdef int compare_detours(const void *first, const void *second) noexcept nogil:
    """A total order, so that ties come out the same whatever n is."""
    cdef const Detour *a = <const Detour *> first
    cdef const Detour *b = <const Detour *> second
    if a.regret != b.regret:
        return -1 if a.regret < b.regret else 1
    if a.parent != b.parent:
        return -1 if a.parent < b.parent else 1
    if a.position != b.position:
        return -1 if a.position < b.position else 1
    return a.tag - b.tag


cdef void push(Queue *queue, Detour detour) noexcept nogil:
    """Detours must arrive in the order that breaks ties."""
    if queue.size == queue.capacity:
        qsort(queue.heap, queue.size, sizeof(Detour), compare_detours)  # sorted, it is a heap
        queue.size = queue.wanted
        queue.cutoff = queue.heap[queue.size - 1].regret
    cdef Py_ssize_t at = queue.size
    queue.size += 1
    while at > 0 and compare_detours(&detour, &queue.heap[(at - 1) // 2]) < 0:
        queue.heap[at] = queue.heap[(at - 1) // 2]
        at = (at - 1) // 2
    queue.heap[at] = detour


cdef Detour pop(Queue *queue) noexcept nogil:
    queue.size -= 1
    queue.wanted -= 1
    cdef Detour top = queue.heap[0], moved = queue.heap[queue.size]
    cdef Py_ssize_t at = 0, child = 1
    while child < queue.size:
        if child + 1 < queue.size:
            child += compare_detours(&queue.heap[child + 1], &queue.heap[child]) < 0
        if compare_detours(&moved, &queue.heap[child]) < 0:
            break
        queue.heap[at] = queue.heap[child]
        at, child = child, 2 * child + 1
    queue.heap[at] = moved
    return top


cdef bint recentred_best_scores(const Job *job, Lattice lattice, Transitions transitions,
                                const Prepared *chain, Worker *worker,
                                Sequence *sequence) noexcept nogil:
    """best_scores for one sequence. Fails it where its last path ends."""
    cdef int vectors = lattice.best.vectors
    cdef Py_ssize_t t
    cdef real *best = row_of(lattice.best, 0, 0)
    cdef real peak

    add_rows(best, best, chain.start, vectors)
    for t in range(sequence.length):
        best = row_of(lattice.best, 0, t)
        if t > 0:
            best_step(transitions, lattice.arriving, lattice.best, t, 1, worker)
        if (not check_shift(job, chain, sequence, t, recentre(best, vectors))
                or should_stop(worker, 4 * token_work(transitions.num_tags))):
            return False
    peak = vfirst(max_of_sums(best, chain.end, vectors))
    return check_shift(job, chain, sequence, sequence.length - 1, peak)


cdef void queue_children(Queue *queue, Lattice lattice, Transitions transitions, const real *end,
                         const Sequence *sequence, Py_ssize_t rank, Detour own) noexcept nogil:
    """Queue every detour from the path in sequence.tags that comes before its own."""
    cdef const int *tags = sequence.tags
    cdef const real *best
    cdef const real *onward
    cdef double taken, regret
    cdef Py_ssize_t t
    cdef int tag
    for t in range(own.position):
        best, onward = row_of(lattice.best, 0, t), end
        if t + 1 < sequence.length:
            onward = steps_into(transitions, t + 1, tags[t + 1])
        taken = best[tags[t]] + onward[tags[t]]
        for tag in range(transitions.num_tags):
            regret = own.regret + (taken - (best[tag] + onward[tag]))
            if regret < queue.cutoff and tag != tags[t]:
                push(queue, Detour(regret, rank, t, tag))


cdef void follow(const Job *job, Lattice lattice, Transitions transitions, Sequence *sequence,
                 Detour detour) noexcept nogil:
    """Put the detour's path in sequence.tags."""
    cdef Py_ssize_t parent = path_offset(job, sequence, detour.parent), t
    for t in range(detour.position + 1, sequence.length):
        sequence.tags[t] = <int> job.out.paths[parent + sequence.rows[t]]
    sequence.tags[detour.position] = detour.tag
    for t in range(detour.position, 0, -1):
        sequence.tags[t - 1] = predecessor(lattice, transitions, 0, t, sequence.tags[t])


cdef void nbest(const Job *job, const Prepared *chain, Worker *worker,
                Sequence *sequence) noexcept nogil:
    cdef Transitions transitions = transitions_for(job, chain, &sequence)
    cdef int vectors = vectors_for(transitions.num_tags)
    cdef Py_ssize_t n = job.out.num_paths, rank
    cdef double *scores = job.out.values + sequence.index * n
    cdef Lattice lattice
    cdef size_t own_room = room_for_transitions(transitions, job, vectors)
    cdef real *room = open_group(&lattice.group, worker, &sequence, 1, vectors, 2,
                                 own_room + 2 * n * sizeof(Detour) // sizeof(real))
    if not (room and open_transitions(&transitions, room, SCORES, job, worker)):
        return
    lattice.best, lattice.arriving = grid_of(lattice.group, 0), grid_of(lattice.group, 1)
    if not (read_emissions_less_peaks(job, sequence, lattice.best.cells)
            and recentred_best_scores(job, lattice, transitions, chain, worker, sequence)):
        return
    sequence.status = SOLVED

    cdef Queue queue = Queue(<Detour *> (room + own_room), size=0, capacity=2 * n, wanted=n - 1,
                             cutoff=INFINITY)
    cdef Detour detour = Detour(regret=0, parent=0, position=sequence.length, tag=0)
    backtrack(lattice, transitions, chain.end, &sequence, vectors)
    for rank in range(n):
        write_path(job, sequence, rank)
        scores[rank] = path_score(job, sequence, False)
        if rank > 0:  # paths that tie may round differently
            scores[rank] = min(scores[rank], scores[rank - 1])
        if not isfinite(scores[rank]):
            fail(sequence, OVERFLOW, sequence.length - 1)
            return
        if queue.wanted:
            queue_children(&queue, lattice, transitions, chain.end, sequence, rank, detour)
        if not (queue.wanted and queue.size) or should_stop(worker, 32 * lattice.best.stride):
            return
        detour = pop(&queue)
        follow(job, lattice, transitions, sequence, detour)


cdef void best_paths(const Job *job, const void *prepared, Worker *worker, Sequence **sequences,
                     int size) noexcept nogil:
    cdef uint64_t mode = flush_denormals()
    cdef int s
    for s in range(size):
        if not worker.stopped:
            nbest(job, <const Prepared *> prepared, worker, sequences[s])
    restore_denormals(mode)
