"""Reads lines of a word and its numbers, several times faster than NumPy's `loadtxt` does."""

from libc.math cimport NAN, isnan, pow
from libc.stdint cimport int64_t

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.growing cimport Growing


cdef enum:
    MOST_DIGITS = 18            # that an int64 is sure to hold

cdef double[MOST_DIGITS + 1] POWERS_OF_TEN = [10.0 ** n for n in range(MOST_DIGITS + 1)]


def read_rows(list lines not None, double[:, ::1] out not None):
    """Fill a row for each line, and return the words. It is None for a line that is not plain."""
    cdef Growing text = Growing()
    cdef list words = []
    cdef Py_ssize_t size
    check_size(len(out), len(lines))
    for line in lines:
        text.size = size = 0
        text.append_text(line)
        text.append(b"", 1)
        while text.data[size] and not is_gap(text.data[size]):
            size += 1
        is_plain = read_numbers(text.data + size, &out[len(words), 0], out.shape[1])
        words.append(text.data[:size].decode("utf-8") if is_plain else None)
    return words


cdef inline bint is_gap(char character) noexcept:
    return character == c" " or character == c"\t"


cdef bint read_numbers(const char *at, double *out, Py_ssize_t count) noexcept:
    """Whether the text is just so many, each after a gap."""
    cdef Py_ssize_t i
    for i in range(count):
        if not is_gap(at[0]):
            return False
        while is_gap(at[0]):
            at += 1
        out[i] = read_number(&at)
        if isnan(out[i]):
            return False
    return at[0] == 0


cdef inline double read_number(const char **place) noexcept:
    """Move past one such as -0.25 or 1e-05, or give NaN. Its last bit may be rounded wrongly."""
    cdef int64_t whole = 0, fraction = 0, exponent = 0
    cdef int sign = read_sign(place), digits = read_digits(place, &whole), decimals = 0
    if place[0][0] == c".":
        place[0] += 1
        decimals = read_digits(place, &fraction)
    if digits + decimals == 0 or max(digits, decimals) > MOST_DIGITS:
        return NAN
    cdef double number = sign * (whole + fraction / POWERS_OF_TEN[decimals])
    if place[0][0] not in b"eE":
        return number
    place[0] += 1
    sign = read_sign(place)
    digits = read_digits(place, &exponent)
    return number * pow(10, sign * exponent) if 0 < digits <= 2 else NAN


cdef inline int read_sign(const char **place) noexcept:
    cdef bint is_negative = place[0][0] == c"-"
    place[0] += is_negative | (place[0][0] == c"+")
    return 1 - 2 * is_negative


cdef inline int read_digits(const char **place, int64_t *value) noexcept:
    """Returns how many there are, or more than MOST_DIGITS."""
    cdef int count = 0
    while c"0" <= place[0][count] <= c"9":
        if count == MOST_DIGITS:
            return count + 1
        value[0] = 10 * value[0] + (place[0][count] - c"0")
        count += 1
    place[0] += count
    return count
