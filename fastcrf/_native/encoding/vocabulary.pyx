"""Attribute names as UTF-8, numbered in order of arrival, in an open-addressing hash table."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.growing cimport PADDING
from fastcrf._native.tokens cimport PREFETCH

import os


cdef extern from "<simd/compiler.h>" nogil:
    int lowest_bit(uint64_t bits)

# Numbers do not depend on the seed. It keeps a crafted corpus or model from colliding on purpose.
cdef uint64_t HASH_SEED = int.from_bytes(os.urandom(8), "little")

# Names are read in blocks of PADDING bytes. Most fit in one, so no branch depends on their sizes.
# The block that starts n bytes before the middle of this masks all but the first n bytes.
cdef char[2 * PADDING] MASKS
memset(MASKS, 0xFF, PADDING)


cdef inline uint64_t word_at(const char *name, Py_ssize_t size, int i) noexcept:
    """Word i of the first block of a name in a Growing, with zeros past the name's end."""
    cdef uint64_t word, mask
    memcpy(&word, name + 8 * i, 8)
    memcpy(&mask, MASKS + PADDING - min(size, <Py_ssize_t> PADDING) + 8 * i, 8)
    return word & mask


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept:
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 29)


cdef inline uint64_t hash_name(const char *name, Py_ssize_t size) noexcept:
    cdef uint64_t state = HASH_SEED + size
    cdef int i
    while True:
        for i in range(PADDING // 8):
            state = mix(state, word_at(name, size, i))
        if size <= PADDING:
            return mix(state, HASH_SEED)
        name, size = name + PADDING, size - PADDING


cdef inline bint is_same(const char *name, const char *other, Py_ssize_t size) noexcept:
    cdef uint64_t differences = 0
    cdef int i
    while True:
        for i in range(PADDING // 8):
            differences |= word_at(name, size, i) ^ word_at(other, size, i)
        if size <= PADDING:
            return not differences
        name, other, size = name + PADDING, other + PADDING, size - PADDING


cdef inline uint64_t mark_of(uint64_t hash) noexcept:
    return max(hash >> 56, 1U)


cdef inline int first_slot(uint64_t marks, uint64_t mark) noexcept:
    """The first with this mark, or else SLOTS. All are compared at once, a byte each."""
    cdef uint64_t ones = 0x010101010101ULL, differences = marks ^ (ones * mark)
    cdef uint64_t is_zero = (differences - ones) & ~differences & (ones << 7)  # exact to the first
    return lowest_bit(is_zero | 1ULL << 8 * SLOTS) >> 3


cdef inline bint is_full(const Bucket *bucket) noexcept:
    return bucket.marks >> 8 * (SLOTS - 1) != 0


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
        self.rebuild()

    def __dealloc__(self):
        free(self.memory)

    def __len__(self):
        return self.count

    def __reduce__(self):
        return vocabulary_from_buffers, self.buffers()

    cdef int rebuild(self) except -1:
        """Put the names in a new table, with less than half of its slots taken."""
        cdef size_t size = 4
        if self.count >= 1 << 30:
            raise ValueError("expected fewer than 2^30 distinct attributes")
        while size * SLOTS // 2 <= <size_t> self.count:
            size *= 2
        cdef char *memory = <char *> calloc(size + 1, sizeof(Bucket))
        if not memory:
            raise MemoryError
        free(self.memory)
        self.memory, self.mask = memory, size - 1
        self.buckets = <Bucket *> (memory + -<size_t> memory % sizeof(Bucket))

        cdef uint64_t[LOOKAHEAD] hashes
        cdef const int64_t *ends
        cdef const char *names = self.text.data
        cdef int32_t first = 0, count, i
        while count := min(self.count - first, <int32_t> LOOKAHEAD):
            ends = self.bounds_of(first)
            self.hash_all(names, ends, count, hashes)
            for i in range(count):
                if self.find(names + ends[i], ends[i + 1] - ends[i], hashes[i]) >= 0:
                    raise ValueError(f"attribute {first + i} repeats an earlier name")
                self.fill_slot(hashes[i], first + i)
            first += count
        return 0

    cdef inline void hash_all(self, const char *names, const int64_t *ends, int count,
                              uint64_t *hashes) noexcept:
        cdef int i
        for i in range(count):
            hashes[i] = hash_name(names + ends[i], ends[i + 1] - ends[i])
            PREFETCH(self.bucket_of(hashes[i]))

    cdef inline Bucket *bucket_of(self, uint64_t hash) noexcept:
        return self.buckets + (hash & self.mask)

    cdef inline void fill_slot(self, uint64_t hash, int32_t number) noexcept:
        cdef uint64_t at = hash
        while is_full(self.bucket_of(at)):
            at += 1
        cdef Bucket *bucket = self.bucket_of(at)
        cdef int slot = first_slot(bucket.marks, 0)
        bucket.marks |= mark_of(hash) << 8 * slot
        bucket.numbers[slot] = number

    cdef inline const int64_t *bounds_of(self, Py_ssize_t number) noexcept:
        return <const int64_t *> self.bounds.data + number

    cdef inline bint is_named(self, int32_t number, const char *name, Py_ssize_t size) noexcept:
        cdef const int64_t *bounds = self.bounds_of(number)
        return bounds[1] - bounds[0] == size and is_same(self.text.data + bounds[0], name, size)

    cdef inline int32_t guess(self, uint64_t hash) noexcept:
        """Most likely the number of the name with this hash. -1 only if there is none."""
        cdef const Bucket *bucket = self.bucket_of(hash)
        cdef int slot = first_slot(bucket.marks, mark_of(hash))
        cdef bint is_absent = (slot == SLOTS) & (not is_full(bucket))
        return bucket.numbers[min(slot, SLOTS - 1)] | -is_absent

    cdef int32_t find(self, const char *name, Py_ssize_t size, uint64_t hash) noexcept:
        """The name's number, or -1."""
        cdef uint64_t at = hash, marks
        cdef const Bucket *bucket
        cdef int slot
        while True:
            bucket = self.bucket_of(at)
            marks = bucket.marks
            while (slot := first_slot(marks, mark_of(hash))) < SLOTS:
                if self.is_named(bucket.numbers[slot], name, size):
                    return bucket.numbers[slot]
                marks ^= mark_of(hash) << 8 * slot
            if not is_full(bucket):
                return -1
            at += 1

    cdef inline int32_t number(self, const char *name, Py_ssize_t size, uint64_t hash,
                               bint grow) except -2:
        """The name's number. A new name gets the next one if `grow`, and otherwise -1."""
        cdef int32_t number = self.find(name, size, hash)
        if number >= 0 or not grow:
            return number
        self.text.append(name, size)
        cdef int64_t end = self.text.size
        self.bounds.append(&end, sizeof(int64_t))
        self.fill_slot(hash, self.count)
        self.count += 1
        if <size_t> self.count >= (self.mask + 1) * SLOTS // 2:
            self.rebuild()
        return self.count - 1

    cdef int number_all(self, const char *names, const int64_t *ends, int count, bint grow,
                        int32_t *numbers) except -1:
        """`number` for at most LOOKAHEAD names. Name i is names[ends[i]:ends[i + 1]]."""
        cdef uint64_t[LOOKAHEAD] hashes
        cdef Py_ssize_t[LOOKAHEAD] guessed
        cdef Py_ssize_t num_guessed = 0, i
        self.hash_all(names, ends, count, hashes)
        for i in range(count):  # first a guess at each number, to fetch its bounds and its name
            numbers[i] = self.guess(hashes[i])
            guessed[num_guessed] = i
            num_guessed += numbers[i] >= 0  # a branch on which are known would be mispredicted
            PREFETCH(self.bounds_of(max(numbers[i], 0)))
        for i in guessed[:num_guessed]:
            PREFETCH(self.text.data + self.bounds_of(numbers[i])[0])
            PREFETCH(self.text.data + self.bounds_of(numbers[i])[0] + PADDING - 1)
        for i in guessed[:num_guessed]:
            if not self.is_named(numbers[i], names + ends[i], ends[i + 1] - ends[i]):
                numbers[i] = self.find(names + ends[i], ends[i + 1] - ends[i], hashes[i])
        for i in range(count if grow else 0):
            if numbers[i] < 0:
                numbers[i] = self.number(names + ends[i], ends[i + 1] - ends[i], hashes[i], True)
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
        while i < self.count and not self.starts_with(i, wanted):
            i += 1
        self.ruled_out[prefix] = i
        return i < self.count

    def starting_with(self, prefixes):
        """A byte for each name: whether it starts with any of these."""
        cdef bytearray result = bytearray(self.count)
        cdef char *starts_so = result
        cdef Growing wanted = Growing()
        cdef Py_ssize_t i
        for prefix in prefixes:
            wanted.size = 0
            wanted.append_text(prefix)
            for i in range(self.count):
                starts_so[i] |= self.starts_with(i, wanted)
        return result

    cdef inline bint starts_with(self, Py_ssize_t number, Growing prefix) noexcept:
        cdef const int64_t *bounds = self.bounds_of(number)
        return bounds[1] - bounds[0] >= prefix.size and is_same(
            self.text.data + bounds[0], prefix.data, prefix.size)

    def names(self, numbers=None, str encoding="utf-8"):
        """All of them, or those with these numbers."""
        cdef const int64_t *bounds = self.bounds_of(0)
        cdef bint is_utf8 = encoding == "utf-8"
        cdef const char *name
        cdef Py_ssize_t i, size
        names = []
        for i in range(self.count) if numbers is None else numbers:
            check_size(self.count, <size_t> i + 1)
            name, size = self.text.data + bounds[i], bounds[i + 1] - bounds[i]
            if is_utf8:
                names.append(decode_name(name, size))
            else:
                names.append(str(name[:size], encoding, "backslashreplace"))
        return names

    def buffers(self):
        """All the names end to end, and their int64 bounds."""
        return (PyBytes_FromStringAndSize(self.text.data, self.text.size),
                PyBytes_FromStringAndSize(self.bounds.data, self.bounds.size))


def vocabulary_from_buffers(text, bounds):
    """The inverse of Vocabulary.buffers. It checks its input, which may come from a file."""
    cdef bytearray names = bytearray().join([text, bytes(PADDING)])
    cdef bytearray own_bounds = bytearray(bounds)
    cdef const int64_t *starts = <const int64_t *> <char *> own_bounds
    cdef Py_ssize_t count = len(own_bounds) // <Py_ssize_t> sizeof(int64_t) - 1, i
    if count < 0 or starts[0] != 0:
        raise ValueError("the bounds of the names must start at 0")
    for i in range(count):
        if not starts[i] <= starts[i + 1] <= len(names) - PADDING:
            raise ValueError(f"the name of attribute {i} lies outside the names")
    return adopt_vocabulary(names, own_bounds)


def adopt_vocabulary(bytearray text not None, bytearray bounds not None):
    """Take over names and their int64 bounds, which must rise from 0 and stay within the text."""
    cdef Vocabulary vocabulary = Vocabulary()
    cdef Py_ssize_t count = len(bounds) // sizeof(int64_t) - 1
    vocabulary.bounds.adopt(bounds, len(bounds))
    vocabulary.text.adopt(text, vocabulary.bounds_of(count)[0])
    vocabulary.text.extend(0)  # copies a text that came without padding
    vocabulary.count = <int32_t> min(count, 1 << 30)
    vocabulary.rebuild()
    return vocabulary
