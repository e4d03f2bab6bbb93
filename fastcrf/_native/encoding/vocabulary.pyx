"""Attribute names as UTF-8, numbered in order of arrival, in an open-addressing hash table."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from fastcrf._native.arrays cimport check_size
from fastcrf._native.tokens cimport PREFETCH

import os

# Numbers do not depend on the seed. It keeps a crafted corpus or model from colliding on purpose.
cdef uint64_t HASH_SEED = int.from_bytes(os.urandom(8), "little")


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept nogil:
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 29)


cdef inline uint32_t hash_name(const char *name, Py_ssize_t size) noexcept nogil:
    cdef uint64_t state = HASH_SEED + size, word = 0
    cdef Py_ssize_t at
    if size < 8:
        for at in range(size):
            word = word << 8 | <unsigned char> name[at]
        state = mix(state, word)
    else:
        # Up to 32 bytes take the same number of turns, so the loop's end is predicted.
        for at in range((size + 31) // 32 * 4):
            memcpy(&word, name + min(8 * at, size - 8), 8)
            state = mix(state, word)
    return <uint32_t> (mix(state, HASH_SEED) >> 32)


cdef str decode_name(const char *name, Py_ssize_t size):
    try:
        return PyUnicode_DecodeUTF8(name, size, "surrogatepass")
    except UnicodeDecodeError:  # it came as bytes
        return PyUnicode_DecodeUTF8(name, size, "surrogateescape")


@cython.final
cdef class Vocabulary:
    """Numbers names. Any number of threads may look names up in one that no longer grows."""

    def __cinit__(self):
        cdef int64_t zero = 0
        self.text, self.bounds, self.ruled_out = Growing(), Growing(), {}
        self.bounds.append(&zero, sizeof(int64_t))
        self.reserve(0)

    def __dealloc__(self):
        free(self.slots)

    def __len__(self):
        return self.count

    def __reduce__(self):
        return vocabulary_from_buffers, self.buffers()

    cdef int reserve(self, Py_ssize_t count) except -1:
        """Keep the table at most three quarters full with `count` names."""
        cdef size_t size = 16, old, at
        if count >= 1 << 30:
            raise ValueError("expected fewer than 2^30 distinct attributes")
        while 3 * size < 4 * <size_t> count + 4:
            size *= 2
        cdef Slot *slots = <Slot *> calloc(size, sizeof(Slot))
        if not slots:
            raise MemoryError
        for old in range(self.mask + 1 if self.slots else 0):
            if self.slots[old].ordinal:
                at = self.slots[old].hash & (size - 1)
                while slots[at].ordinal:
                    at = (at + 1) & (size - 1)
                slots[at] = self.slots[old]
        free(self.slots)
        self.slots, self.mask = slots, size - 1
        return 0

    cdef inline const int64_t *bounds_of(self, Py_ssize_t number) noexcept:
        return <const int64_t *> self.bounds.data + number

    cdef inline bint is_named(self, int32_t number, const char *name, Py_ssize_t size) noexcept:
        cdef const int64_t *bounds = self.bounds_of(number)
        return bounds[1] - bounds[0] == size and not memcmp(self.text.data + bounds[0], name, size)

    cdef inline int32_t guess(self, uint32_t hash) noexcept:
        """The number of the first name with this hash, or else 0."""
        cdef size_t at = hash & self.mask
        while self.slots[at].ordinal and self.slots[at].hash != hash:
            at = (at + 1) & self.mask
        return max(self.slots[at].ordinal - 1, 0)

    cdef inline int32_t number(self, const char *name, Py_ssize_t size, uint32_t hash,
                               bint grow) except -2:
        """The name's number. A new name gets the next one if `grow`, and otherwise -1."""
        cdef size_t at = hash & self.mask
        cdef int64_t end
        while self.slots[at].ordinal:
            if (self.slots[at].hash == hash
                    and self.is_named(self.slots[at].ordinal - 1, name, size)):
                return self.slots[at].ordinal - 1
            at = (at + 1) & self.mask
        if not grow:
            return -1
        self.text.append(name, size)
        end = self.text.size
        self.bounds.append(&end, sizeof(int64_t))
        self.count += 1
        self.slots[at] = Slot(hash, self.count)
        if 4 * <size_t> self.count > 3 * self.mask:
            self.reserve(self.count + 1)
        return self.count - 1

    cdef int number_all(self, const char *names, const Py_ssize_t *ends, int count, bint grow,
                        int32_t *numbers) except -1:
        """`number` for at most LOOKAHEAD names. Name i is names[ends[i]:ends[i + 1]]."""
        cdef uint32_t[LOOKAHEAD] hashes
        cdef Py_ssize_t size, i
        for i in range(count):
            hashes[i] = hash_name(names + ends[i], ends[i + 1] - ends[i])
            PREFETCH(self.slots + (hashes[i] & self.mask))
        for i in range(count):  # first a guess at each number, to fetch its bounds and its name
            numbers[i] = self.guess(hashes[i])
            PREFETCH(self.bounds_of(numbers[i]))
        for i in range(count):
            PREFETCH(self.text.data + self.bounds_of(numbers[i])[0])
            PREFETCH(self.text.data + self.bounds_of(numbers[i])[0] + 31)
        for i in range(count):
            size = ends[i + 1] - ends[i]
            if not (self.count and self.is_named(numbers[i], names + ends[i], size)):
                numbers[i] = self.number(names + ends[i], size, hashes[i], grow)
        return 0

    def numbers(self, names, bint grow):
        """int32 numbers for str or bytes names, as `number` gives them."""
        cdef Growing name = Growing(), out = Growing()
        cdef int32_t number
        for each in names:
            name.size = 0
            name.append_text(each)
            number = self.number(name.data, name.size, hash_name(name.data, name.size), grow)
            out.append(&number, sizeof(int32_t))
        return out.take()

    def merge(self, Vocabulary other not None, bint grow, const uint8_t[::1] is_chosen=None):
        """`numbers`, for all the names of another vocabulary, or for the chosen of its first."""
        cdef Growing out = Growing()
        cdef Py_ssize_t count = other.count if is_chosen is None else len(is_chosen), i, size
        cdef const char *name
        cdef int32_t number
        check_size(other.count, count)
        for i in range(count):
            if is_chosen is None or is_chosen[i]:
                name = other.text.data + other.bounds_of(i)[0]
                size = other.bounds_of(i)[1] - other.bounds_of(i)[0]
                number = self.number(name, size, hash_name(name, size), grow)
                out.append(&number, sizeof(int32_t))
        return out.take()

    def copy(self, is_chosen=None):
        """With all the names, or the chosen ones."""
        (result := Vocabulary()).merge(self, True, is_chosen)
        return result

    def has_prefix(self, prefix):
        """Whether any name starts so. Asked again, it goes on from where it stopped."""
        cdef Growing wanted = Growing()
        cdef Py_ssize_t i = self.ruled_out.get(prefix, 0)
        wanted.append_text(prefix)
        cdef const int64_t *bounds = self.bounds_of(0)
        while i < self.count and (bounds[i + 1] - bounds[i] < wanted.size
                                  or memcmp(self.text.data + bounds[i], wanted.data, wanted.size)):
            i += 1
        self.ruled_out[prefix] = i
        return i < self.count

    def names(self, numbers=None):
        """All of them, or those with these numbers."""
        cdef const int64_t *bounds = self.bounds_of(0)
        cdef Py_ssize_t i
        names = []
        for i in range(self.count) if numbers is None else numbers:
            check_size(self.count, <size_t> i + 1)
            names.append(decode_name(self.text.data + bounds[i], bounds[i + 1] - bounds[i]))
        return names

    def buffers(self):
        """All the names end to end, and their int64 bounds."""
        return (PyBytes_FromStringAndSize(self.text.data, self.text.size),
                PyBytes_FromStringAndSize(self.bounds.data, self.bounds.size))


def vocabulary_from_buffers(text, bounds):
    """The inverse of Vocabulary.buffers. It checks its input, which may come from a file."""
    cdef bytearray names = bytearray(text), edges = bytearray(bounds)
    cdef const int64_t *edge = <const int64_t *> <char *> edges
    cdef Py_ssize_t count = len(edges) // <Py_ssize_t> sizeof(int64_t) - 1, size = len(names), i
    if count < 0 or edge[0] != 0:
        raise ValueError("the bounds of the names must start at 0")
    for i in range(count):
        if not edge[i] <= edge[i + 1] <= size:
            raise ValueError(f"the name of attribute {i} lies outside the names")
    return adopt_vocabulary(names, edges)


def adopt_vocabulary(bytearray text not None, bytearray bounds not None):
    """Take over names and their int64 bounds, which must rise from 0 and stay within the text."""
    cdef Vocabulary vocabulary = Vocabulary()
    cdef Py_ssize_t count = len(bounds) // sizeof(int64_t) - 1, batch, first, i, size
    cdef uint32_t[LOOKAHEAD] hashes
    cdef size_t at
    vocabulary.reserve(count)
    vocabulary.bounds.adopt(bounds, len(bounds))
    cdef const int64_t *edges = vocabulary.bounds_of(0)
    vocabulary.text.adopt(text, edges[count])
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
            while slots[at].ordinal:
                if slots[at].hash == hashes[i - first] and vocabulary.number(
                        names + edges[i], size, slots[at].hash, False) >= 0:
                    raise ValueError(f"attribute {i} repeats an earlier name")
                at = (at + 1) & mask
            slots[at] = Slot(hashes[i - first], <int32_t> i + 1)
    vocabulary.count = <int32_t> count
    return vocabulary
