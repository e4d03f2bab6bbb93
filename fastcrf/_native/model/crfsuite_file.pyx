"""The two structures in CRFsuite's model files that take a loop over every item.

All numbers are little-endian uint32. A database of strings has

    head       "CQDB", size, flags, byte-order mark, count, offset of the index
    directory  256 of (offset of a hash table, its slots)
    records    (id, length with the NUL, text, NUL)
    tables     slots of (hash, offset of a record or 0); twice as many as the table has strings
    index      each id's record offset

and features are reached through lists:

    chunk      tag, size, number of offsets, each list's offset in the file, lists
    list       length, then the numbers of features
    feature    kind, source, tag, float64 weight
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastcrf._native.arrays cimport check_size


cdef enum:
    DATABASE_TAG = 0x42445143   # "CQDB"
    BYTE_ORDER_MARK = 0x62445371
    NUM_TABLES = 256
    DIRECTORY = 24
    RECORDS = DIRECTORY + 8 * NUM_TABLES
    # A string's record, two slots and index entry, without its text.
    BYTES_PER_STRING = 9 + 16 + 4
    # Tables follow the last record, so this much can be read past any string. Whole blocks are
    # hashed and copied, since a branch on each string's exact length would be mispredicted.
    SLACK = 16

# Twelve bytes from 12 - n on keep the first n of a block.
cdef const uint8_t *KEEP = (b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
                            b"\0\0\0\0\0\0\0\0\0\0\0\0")


cdef inline uint32_t word_at(const uint8_t *p) noexcept nogil:
    return p[0] | <uint32_t> p[1] << 8 | <uint32_t> p[2] << 16 | <uint32_t> p[3] << 24


cdef inline void put_word(uint8_t *p, uint32_t word) noexcept nogil:
    p[0], p[1], p[2], p[3] = word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24


cdef inline uint32_t rotated(uint32_t word, int bits) noexcept nogil:
    return word << bits | word >> (32 - bits)


cdef inline uint32_t lookup3(const uint8_t *key, uint32_t size) noexcept nogil:
    """Bob Jenkins's hash of that name, with seed 0, for a key that is not empty."""
    cdef int[6] mixing = [4, 6, 8, 16, 19, 4]
    cdef int[7] closing = [14, 11, 25, 16, 4, 14, 24]
    cdef uint32_t[3] v
    cdef int i
    v[0] = v[1] = v[2] = 0xDEADBEEFU + size
    while size > 12:
        for i in range(3):
            v[i] += word_at(key + 4 * i)
        for i in range(6):
            v[i % 3] = (v[i % 3] - v[(i + 2) % 3]) ^ rotated(v[(i + 2) % 3], mixing[i])
            v[(i + 2) % 3] += v[(i + 1) % 3]
        key += 12
        size -= 12
    for i in range(3):
        v[i] += word_at(key + 4 * i) & word_at(KEEP + 12 - size + 4 * i)
    for i in range(7):
        v[(i + 2) % 3] = (v[(i + 2) % 3] ^ v[(i + 1) % 3]) - rotated(v[(i + 1) % 3], closing[i])
    return v[2]


def read_string_database(const uint8_t[::1] data, int64_t count):
    """The `count` strings of the database that fills `data`: end to end, and their int64 bounds.

    Nothing is trusted. Each string must be filed under its hash, which makes that a checksum.
    """
    cdef const uint8_t *base = &data[0]
    cdef int64_t size = len(data), room = size - RECORDS - count * BYTES_PER_STRING
    if room < 0 or word_at(base + 16) != count:
        raise ValueError(f"they are not the {count:,} that the header declares")
    if word_at(base + 12) != BYTE_ORDER_MARK:
        raise ValueError("the byte-order mark is wrong")
    if word_at(base + 20) + 4 * count > size:
        raise ValueError("the index is out of bounds")

    text, bounds, hashes = bytearray(room + SLACK), bytearray(8 * count + 8), bytearray(4 * count)
    cdef uint8_t *out = text
    cdef int64_t *starts = <int64_t *> <char *> bounds
    cdef uint32_t *hash_of = <uint32_t *> <char *> hashes
    cdef const uint8_t *index = base + word_at(base + 20)
    cdef int64_t i, at, length, block
    for i in range(count):
        at = word_at(index + 4 * i)
        if at + 9 > size or word_at(base + at) != i:
            raise ValueError(f"the index does not lead to string {i}")
        length = <int64_t> word_at(base + at + 4) - 1
        if not 0 <= length <= min(size - at - 9 - SLACK, room - starts[i]) or base[at + 8 + length]:
            raise ValueError(f"string {i} has the wrong length")
        for block in range(length // SLACK + 1):
            memcpy(out + starts[i] + block * SLACK, base + at + 8 + block * SLACK, SLACK)
        starts[i + 1] = starts[i] + length
        hash_of[i] = lookup3(base + at + 8, length + 1)
    check_tables(base, size, hash_of, count)
    return text, bounds


cdef int check_tables(const uint8_t *base, int64_t size, const uint32_t *hash_of,
                      int64_t count) except -1:
    """Each table must hold the (hash, record) pairs of its strings.

    Comparing sums of the pairs spares a cache miss for each slot, since none is ever followed.
    """
    cdef const uint8_t *index = base + word_at(base + 20)
    cdef int64_t[NUM_TABLES] strings
    cdef uint64_t[NUM_TABLES] sums
    cdef int64_t i, table, at, slots
    memset(strings, 0, sizeof(strings))
    memset(sums, 0, sizeof(sums))
    for i in range(count):
        strings[hash_of[i] % NUM_TABLES] += 1
        sums[hash_of[i] % NUM_TABLES] += <uint64_t> hash_of[i] * word_at(index + 4 * i)
    for table in range(NUM_TABLES):
        at, slots = word_at(base + DIRECTORY + 8 * table), word_at(base + DIRECTORY + 8 * table + 4)
        if slots != 2 * strings[table] or at + 8 * slots > size:
            raise ValueError(f"hash table {table} has the wrong size or place")
        for i in range(slots):
            sums[table] -= <uint64_t> word_at(base + at + 8 * i) * word_at(base + at + 8 * i + 4)
        if sums[table]:
            raise ValueError(f"hash table {table} does not match its strings")
    return 0


def string_database_size(int64_t count, int64_t text_size):
    return RECORDS + count * BYTES_PER_STRING + text_size


def write_string_database(bytes text not None, const int64_t[::1] bounds):
    """The inverse of read_string_database, for a database of less than 4 GiB."""
    check_size(len(bounds), 1)
    cdef int64_t count = len(bounds) - 1, i, at = RECORDS, length, table, slot
    check_size(len(text), bounds[count])
    cdef int64_t size = string_database_size(count, bounds[count]), index = size - 4 * count
    data, hashes = bytearray(size), bytearray(4 * count)
    cdef const uint8_t *source = text
    cdef uint8_t *base = data
    cdef uint32_t *hash_of = <uint32_t *> <char *> hashes
    cdef int64_t[NUM_TABLES] slots, starts

    for i, word in enumerate([DATABASE_TAG, size, 0, BYTE_ORDER_MARK, count, count and index]):
        put_word(base + 4 * i, word)
    memset(slots, 0, sizeof(slots))
    for i in range(count):
        length = bounds[i + 1] - bounds[i]
        put_word(base + index + 4 * i, at)
        put_word(base + at, i)
        put_word(base + at + 4, length + 1)
        memcpy(base + at + 8, source + bounds[i], length)
        hash_of[i] = lookup3(base + at + 8, length + 1)
        slots[hash_of[i] % NUM_TABLES] += 2
        at += 9 + length
    for table in range(NUM_TABLES):
        starts[table] = at
        put_word(base + DIRECTORY + 8 * table, at if slots[table] else 0)
        put_word(base + DIRECTORY + 8 * table + 4, slots[table])
        at += 8 * slots[table]
    for i in range(count):
        table = hash_of[i] % NUM_TABLES
        slot = hash_of[i] // NUM_TABLES % slots[table]
        while word_at(base + starts[table] + 8 * slot + 4):
            slot = (slot + 1) % slots[table]
        put_word(base + starts[table] + 8 * slot, hash_of[i])
        memcpy(base + starts[table] + 8 * slot + 4, base + index + 4 * i, 4)
    return data


def read_feature_lists(const uint8_t[::1] chunk, int64_t offset, const uint8_t[::1] records,
                       uint32_t kind, uint32_t num_tags, int64_t[::1] bounds, uint16_t[::1] tags,
                       double[::1] weights):
    """Fill the last three from the chunk at `offset`, trusting nothing.

    `bounds` has room for each source's list, and the others for every record. Returns whether each
    list has rising tags.
    """
    cdef int64_t size = len(chunk), count = len(bounds) - 1, num_features = len(records) // 20
    check_size(size, 12)
    check_size(min(len(tags), len(weights)), num_features)
    cdef const uint8_t *base = &chunk[0]
    cdef uint64_t *weight_bits = <uint64_t *> &weights[0]
    cdef int64_t source, at, i, number, previous, done = 0
    cdef const uint8_t *feature
    cdef bint rising = True

    if not count <= word_at(base + 8) <= size // 4 - 3:
        raise ValueError("there are too few or too many")
    bounds[0] = 0
    for source in range(count):
        at, previous = word_at(base + 12 + 4 * source) - offset, -1
        if not 0 <= at <= size - 4:
            raise ValueError(f"list {source} starts out of bounds")
        if word_at(base + at) > min((size - at) // 4 - 1, num_features - done):
            raise ValueError(f"list {source} is too long")
        for i in range(word_at(base + at)):
            number = word_at(base + at + 4 + 4 * i)
            if number >= num_features:
                raise ValueError(f"list {source} names a feature that does not exist")
            feature = &records[20 * number]
            if word_at(feature) != kind or word_at(feature + 4) != source:
                raise ValueError(f"list {source} names a feature that is not its own")
            if word_at(feature + 8) >= num_tags:
                raise ValueError(f"the label of feature {number} is out of range")
            rising &= word_at(feature + 8) > previous
            tags[done] = previous = word_at(feature + 8)
            weight_bits[done] = word_at(feature + 12) | <uint64_t> word_at(feature + 16) << 32
            done += 1
        bounds[source + 1] = done
    return rising
