# A whole vocabulary at once, for opening a large model.


def adopt_vocabulary(bytearray text not None, bytearray bounds not None):
    """Take over names and their int64 bounds, which must rise from 0 and stay within the text."""
    cdef Vocabulary vocabulary = Vocabulary()
    cdef Py_ssize_t count = len(bounds) // sizeof(int64_t) - 1, batch, first, i, size
    cdef uint32_t[LOOKAHEAD] hashes
    cdef size_t at
    vocabulary.reserve(count)
    adopt(vocabulary.bounds, bounds, len(bounds))
    cdef const int64_t *edges = vocabulary.bounds_of(0)
    adopt(vocabulary.text, text, edges[count])
    cdef const char *names = vocabulary.text.data
    cdef Slot *slots = vocabulary.slots
    cdef size_t mask = vocabulary.mask

    for batch in range((count + LOOKAHEAD - 1) // LOOKAHEAD):
        first = batch * LOOKAHEAD
        for i in range(first, min(first + LOOKAHEAD, count)):
            hashes[i - first] = hash_name(names + edges[i], edges[i + 1] - edges[i])
            PREFETCH(slots + (hashes[i - first] & mask))
        for i in range(first, min(first + LOOKAHEAD, count)):
            at, size = hashes[i - first] & mask, edges[i + 1] - edges[i]
            while slots[at].successor:
                if slots[at].hash == hashes[i - first] and vocabulary.number(
                        names + edges[i], size, slots[at].hash, False) >= 0:
                    raise ValueError(f"attribute {i} repeats an earlier name")
                at = (at + 1) & mask
            slots[at] = Slot(hashes[i - first], <int32_t> i + 1)
    vocabulary.count = <int32_t> count
    return vocabulary


cdef int adopt(Growing growing, bytearray storage, Py_ssize_t size) except -1:
    growing.storage, growing.size = storage, size
    return growing.resize(len(storage))
