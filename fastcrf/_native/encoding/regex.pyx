"""Wapiti's regular expressions: a row of atoms, each of which matches one byte, or has ? or *.

Wapiti backtracks, which can take exponential time. This finds the same match in atoms x bytes
steps. Going back through the text, it works out what atoms k, k + 1, ... give at each place.
"""

cimport cython

from fastcrf._native.arrays cimport check_size

MAX_ATOMS = MOST_ATOMS


# Of trying some atoms at some place.
cdef struct Attempt:
    bint succeeds
    Py_ssize_t size             # of the match, or else how far the failure got


@cython.final
cdef class Regex:
    """Atom k matches byte b if tables[256 * k + b]. repeats[k] is ?, * or a space.

    When the greedy way past a ? fails, Wapiti leaves that failure in the size of its match. Its
    models have learnt from such matches, so for them a regex `overcounts` likewise.
    """

    def __cinit__(self, bytes tables not None, bytes repeats not None, *, bint at_start,
                  bint at_end, bint overcounts):
        check_size(MOST_ATOMS, len(repeats))
        check_size(len(tables), 256 * len(repeats))
        self.tables, self.repeats = tables, repeats
        self.at_start, self.at_end, self.overcounts = at_start, at_end, overcounts

    def search(self, bytes text not None):
        """The start and the size of the leftmost match, or None."""
        cdef Match match = self.find(text, len(text))
        return None if match.start < 0 else (match.start, match.size)

    cdef Match find(self, const char *text, Py_ssize_t size) noexcept:
        """If it `overcounts`, the match may end one byte past the text."""
        cdef const char *tables = self.tables
        cdef const char *repeats = self.repeats
        cdef Py_ssize_t count = len(self.repeats), at, k
        cdef Attempt[2][MOST_ATOMS + 1] rows
        cdef Attempt *here
        cdef const Attempt *later   # at the next byte
        cdef Match match = Match(-1, 0)
        for at in range(size, -1, -1):
            here, later = rows[at & 1], rows[~at & 1]
            here[count] = Attempt(at == size or not self.at_end, 0)
            for k in range(count - 1, -1, -1):
                is_hit = at < size and tables[256 * k + <unsigned char> text[at]]
                here[k] = attempt(repeats[k], is_hit, here + k, later + k, self.overcounts)
                here[k].size = min(here[k].size, size - at + 1)
            if here[0].succeeds and (at == 0 or not self.at_start):
                match = Match(at, here[0].size)
        return match


cdef inline Attempt attempt(char repeat, bint is_hit, const Attempt *here, const Attempt *later,
                            bint overcounts) noexcept:
    """Index 0 of `here` and `later` is for this atom, and 1 for the next."""
    if repeat == c"*":  # lazy
        if here[1].succeeds:
            return here[1]
        return Attempt(later[0].succeeds, 1 + later[0].size) if is_hit else Attempt(False, 1)
    if repeat != c"?" or (is_hit and later[1].succeeds):
        return Attempt(later[1].succeeds, 1 + later[1].size) if is_hit else Attempt(False, 1)
    return Attempt(here[1].succeeds, here[1].size + (later[1].size if is_hit and overcounts else 0))
