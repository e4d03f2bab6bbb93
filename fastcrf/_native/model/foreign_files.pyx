"""The long parts of Wapiti's and CRF++'s model files.

A reader starts at byte `at` of the data and returns where it stopped. The data is `bytes`, so a NUL
follows it, and nothing is read past a byte that was not expected. A name is given as a span: the
bytes of some text from spans[i, 0] to spans[i, 1].
"""

cimport cython
from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport isfinite, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.growing cimport Growing


cdef enum:
    LONGEST_KEY = 1 << 16       # of a trie; CRF++'s lines are far shorter

cdef double[23] POWERS_OF_TEN = [float(10 ** n) for n in range(23)]  # all that are exact

ctypedef fused weight_type:
    float
    double

ctypedef fused tag_type:
    uint16_t
    uint32_t


@cython.final
cdef class Cursor:
    cdef const char *data
    cdef const char *at
    cdef const char *end

    def __cinit__(self, bytes data not None, Py_ssize_t at):
        check_size(len(data), <size_t> at)
        self.data = data
        self.at, self.end = self.data + at, self.data + len(data)

    cdef int fail(self, str expected) except -1:
        if self.at >= self.end:
            raise ValueError(f"it ends where {expected} should be")
        line, found = self.data[:self.at - self.data].count(b"\n") + 1, self.at[:1]
        raise ValueError(f"expected {expected} on line {line:,}, got {found!r}")

    cdef inline bint skips(self, char character) noexcept:
        cdef bint is_there = self.at[0] == character
        self.at += is_there
        return is_there

    cdef inline int expect(self, char character) except -1:
        return 0 if self.skips(character) else self.fail(repr(chr(character)))

    cdef inline int end_line(self) except -1:
        return 0 if self.skips(c"\n") else self.fail("the end of a line")

    cdef inline int read_digits(self, uint64_t *value) noexcept:
        """Append them to a number. Returns how many there are; it overflows past 19."""
        cdef int count = 0
        while c"0" <= self.at[0] <= c"9" and count < 1000:
            value[0] = 10 * value[0] + (self.at[0] - c"0")
            self.at += 1
            count += 1
        return count

    cdef inline int64_t read_count(self) except -1:
        cdef uint64_t value = 0
        return value if 0 < self.read_digits(&value) <= 18 else self.fail("a whole number")

    cdef double read_weight(self) except? -1:
        """A decimal or a C hex float, exactly."""
        cdef const char *start = self.at
        cdef int sign = -1 if self.skips(c"-") else 1, digits, decimals = 0
        cdef uint64_t value = 0
        if self.at[0] == c"0" and self.at[1] in b"xX":
            self.at += 2
            return sign * self.read_hex()
        digits = self.read_digits(&value)
        if self.skips(c"."):
            decimals = self.read_digits(&value)
        if digits + decimals == 0:
            self.fail("a weight")
        if digits + decimals <= 19 and value <= 1ULL << 53 and self.at[0] not in b"eE":
            return sign * (value / POWERS_OF_TEN[decimals])  # one rounding of exact numbers
        return PyOS_string_to_double(start, <char **> &self.at, NULL)

    cdef double read_hex(self) except? -1:
        cdef const char *point = NULL
        cdef const char *start = self.at
        cdef uint64_t value = 0
        cdef int64_t exponent
        while self.at - start <= 15:
            if c"0" <= self.at[0] <= c"9" or c"a" <= self.at[0] | 32 <= c"f":
                value = 16 * value + (self.at[0] & 15) + 9 * (self.at[0] > c"9")
            elif self.at[0] == c"." and not point:
                point = self.at + 1
            else:
                break
            self.at += 1
        exponent = -4 * (self.at - point) if point else 0
        if not (self.skips(c"p") or self.skips(c"P")):
            self.fail("a weight's exponent")
        if self.skips(c"-"):
            exponent -= self.read_count()
        else:
            self.skips(c"+")
            exponent += self.read_count()
        return ldexp(value, <int> max(min(exponent, 9999), -9999))


def read_strings(bytes data, Py_ssize_t at, int64_t[:, ::1] spans):
    """Wapiti's lines of a size, a colon, so many bytes and a comma."""
    cdef Cursor cursor = Cursor(data, at)
    cdef int64_t size, i
    check_size(spans.shape[1], 2)
    for i in range(len(spans)):
        size = cursor.read_count()
        cursor.expect(c":")
        spans[i, 0] = cursor.at - cursor.data
        cursor.at += min(size, cursor.end - cursor.at)
        spans[i, 1] = cursor.at - cursor.data
        cursor.expect(c",")
        cursor.end_line()
    return cursor.at - cursor.data


def read_numbered_names(bytes data, Py_ssize_t at):
    """CRF++'s lines of a number, a space and a name, up to an empty one.

    Also returns int64 triples of the number and the span.
    """
    cdef Cursor cursor = Cursor(data, at)
    cdef Growing rows = Growing()
    cdef int64_t[3] row
    cdef const char *line_end
    while not cursor.skips(c"\n"):
        row[0] = cursor.read_count()
        cursor.expect(c" ")
        row[1] = cursor.at - cursor.data
        line_end = <const char *> memchr(cursor.at, c"\n", cursor.end - cursor.at)
        cursor.at = line_end if line_end else cursor.end
        row[2] = cursor.at - cursor.data
        cursor.end_line()
        rows.append(row, sizeof(row))
    return cursor.at - cursor.data, rows.take()


def read_weights(bytes data, Py_ssize_t at, double[::1] weights, int64_t[::1] places=None):
    """One a line; if they have `places`, each after its place and an equals sign."""
    cdef Cursor cursor = Cursor(data, at)
    cdef Py_ssize_t i
    check_size(len(weights) if places is None else len(places), len(weights))
    for i in range(len(weights)):
        if places is not None:
            places[i] = cursor.read_count()
            cursor.expect(c"=")
        weights[i] = cursor.read_weight()
        cursor.end_line()
    return cursor.at - cursor.data


def spell_keys(const int32_t[:, ::1] cells, const int64_t[::1] leaves, Py_ssize_t most_bytes,
               int64_t[:, ::1] spans):
    """The text of the keys that end at some cells of a double-array trie, filling their spans.

    A node is a cell with a positive base. Its child by byte c is cell base + c + 1, and cell base
    is its leaf; both have that base for their check. So a key can be followed back to cell 0.
    """
    cdef Py_ssize_t count = len(cells), cell, size, i
    cdef Growing text = Growing(), room = Growing()
    cdef char *end = room.extend(LONGEST_KEY) + LONGEST_KEY
    cdef bytearray owner_bytes = bytearray(4 * count)
    cdef uint32_t *owners = <uint32_t *> <char *> owner_bytes  # 1 + the node with each base
    cdef int64_t check
    check_size(min(cells.shape[1], spans.shape[1]), 2)
    check_size(len(spans), len(leaves))
    for cell in range(count):
        if 0 < cells[cell, 0] < count:
            owners[cells[cell, 0]] = cell + 1
    for i in range(len(leaves)):
        check_size(count, <uint64_t> leaves[i] + 1)
        cell, size = <Py_ssize_t> owners[leaves[i]] - 1, 0
        while cell != 0:
            check = cells[cell, 1] if cell > 0 else 0
            if not (0 < check < cell <= check + 256 and size < LONGEST_KEY):
                raise ValueError("its trie has a key that does not start at the root")
            size += 1
            end[-size] = <char> (cell - check - 1)
            cell = <Py_ssize_t> owners[check] - 1
        spans[i, 0], spans[i, 1] = text.size, text.size + size
        text.append(end - size, size)
        if text.size > most_bytes:
            raise ValueError("its trie spells far more than its size can account for")
    return text.take()


def join_spans(const uint8_t[::1] text, const int64_t[:, ::1] spans):
    """The names end to end, and their int64 bounds."""
    cdef Growing joined = Growing(), bounds = Growing()
    cdef int64_t end = 0, i
    check_size(spans.shape[1], 2)
    bounds.append(&end, sizeof(end))
    for i in range(len(spans)):
        check_size(len(text), spans[i, 1])
        check_size(spans[i, 1], <uint64_t> spans[i, 0])
        memcpy(joined.extend(spans[i, 1] - spans[i, 0]), &text[0] + spans[i, 0],
               spans[i, 1] - spans[i, 0])
        end = joined.size
        bounds.append(&end, sizeof(end))
    return joined.take(), bounds.take()


def pick_weights(const weight_type[::1] weights, const int64_t[::1] places,
                 const int64_t[::1] firsts, Py_ssize_t width, int64_t[::1] bounds,
                 tag_type[::1] tags, double[::1] picked):
    """Fill the `bounds`, `tags` and weights of features with those that are not 0.

    Attribute a has `width` places from firsts[a] on, or none if that is -1. Both `firsts` and
    `places` rise; with no `places`, every one has a weight.
    """
    cdef Py_ssize_t count = 0, i = 0, a
    cdef int64_t tag
    check_size(len(bounds), len(firsts) + 1)
    check_size(len(weights) if places is None else len(places), len(weights))
    cdef Py_ssize_t room = min(len(tags), len(picked))
    bounds[0] = 0
    for a in range(len(firsts)):
        if firsts[a] >= 0:
            if places is None:
                i = max(i, firsts[a])
            while i < len(weights):
                tag = (i if places is None else places[i]) - firsts[a]
                if tag >= width:
                    break
                if not isfinite(weights[i]):
                    raise ValueError("a weight is not finite")
                check_size(room, count + 1)
                tags[count], picked[count] = tag, weights[i]
                count += tag >= 0 and weights[i] != 0
                i += 1
        bounds[a + 1] = count
