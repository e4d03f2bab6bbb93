"""Parts rows into cells, and makes strings of only those that are read."""

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from fastcrf._native.encoding.growing cimport Characters, characters_of, write_utf8
from fastcrf._native.encoding.rows cimport Cell, Rows


# These skip the counting of references, which under the limited API is a call each time.
cdef extern from "<Python.h>":
    PyObject *PyList_GetItem(object items, Py_ssize_t at)
    PyObject *PyTuple_GetItem(object items, Py_ssize_t at)
    int PyList_SetItem(PyObject *items, Py_ssize_t at, PyObject *stolen) except -1
    Py_ssize_t PyUnicode_GetLength(PyObject *text) except -1
    uint32_t PyUnicode_ReadChar(PyObject *text, Py_ssize_t at)
    PyObject *PyUnicode_Substring(object text, Py_ssize_t start, Py_ssize_t end) except NULL
    Py_ssize_t PyUnicode_Tailmatch(object text, PyObject *part, Py_ssize_t start, Py_ssize_t end,
                                   int direction) except -1

cdef enum:
    MOST_COLUMNS = 1024
    SPACE = 32
    TAB = 9


def columns_of(list lines, str separator, Py_ssize_t width, chosen, tuple not_rows,
               bint as_rows=False):
    """The chosen columns of rows that a tab or else any run of spaces and tabs parts.

    None unless each line has `width` cells, starts with none of `not_rows`, and has no chosen cell
    that is empty or padded. With `as_rows` they come as one column, whose items are whole tokens.
    """
    cdef Py_ssize_t[MOST_COLUMNS] starts, ends, indices
    cdef Py_ssize_t count = len(chosen), prefixes = len(not_rows), row, at, start, end
    cdef bint at_tabs = separator == "\t"
    cdef Characters text
    if width > MOST_COLUMNS or count > MOST_COLUMNS:
        return None
    for at in range(count):
        indices[at] = chosen[at]
        if not 0 <= indices[at] < width:
            raise IndexError("a chosen column is past the row")
    cdef Rows rows = Rows(len(lines), count) if as_rows else None
    columns = [rows] if as_rows else [[None] * len(lines) for _ in range(count)]
    for row, line in enumerate(lines):
        text = characters_of(line)
        if not text.data or find_cells(text, at_tabs, width, starts, ends) != width:
            return None
        for at in range(prefixes):
            if PyUnicode_Tailmatch(line, PyTuple_GetItem(not_rows, at), 0, text.length, -1):
                return None
        for at in range(count):
            start, end = starts[indices[at]], ends[indices[at]]
            if start == end or code_at(text, start) == SPACE or code_at(text, end - 1) == SPACE:
                return None
            if as_rows:
                put_cell(rows, row, at, text, start, end)
            else:
                PyList_SetItem(PyList_GetItem(columns, at), row,
                               PyUnicode_Substring(line, start, end))
    return columns


def blank_places(list lines):
    """The indices of the empty ones."""
    return [at for at in range(len(lines))
            if PyUnicode_GetLength(PyList_GetItem(lines, at)) == 0]


def are_padded(list lines):
    """Whether any ends with a space or a tab."""
    cdef Py_ssize_t at, length
    cdef PyObject *line
    for at in range(len(lines)):
        line = PyList_GetItem(lines, at)
        length = PyUnicode_GetLength(line)
        if length and PyUnicode_ReadChar(line, length - 1) in (SPACE, TAB):
            return True
    return False


cdef inline int put_cell(Rows rows, Py_ssize_t row, Py_ssize_t column, Characters text,
                         Py_ssize_t start, Py_ssize_t end) except -1:
    cdef Py_ssize_t first = rows.memory.size, size
    text.data, text.length = <const char *> text.data + start * text.width, end - start
    rows.memory.end_at(write_utf8(rows.memory.extend(4 * text.length + 1), text))
    size = rows.memory.size - first
    rows.cells_of(row)[column] = Cell(first, size, size == text.length)
    return 0


cdef inline Py_ssize_t find_cells(Characters text, bint at_tabs, Py_ssize_t most,
                                  Py_ssize_t *starts, Py_ssize_t *ends) noexcept:
    """How many there are, or -1 if over `most`."""
    cdef Py_ssize_t count = 0, start = 0, at
    cdef uint32_t code
    for at in range(text.length + 1):
        code = code_at(text, at) if at < text.length else TAB
        if code == TAB or (code == SPACE and not at_tabs):
            if at_tabs or at > start:
                if count == most:
                    return -1
                starts[count], ends[count] = start, at
                count += 1
            start = at + 1
    return count


cdef inline uint32_t code_at(Characters text, Py_ssize_t at) noexcept:
    if text.width == 1:
        return (<const uint8_t *> text.data)[at]
    if text.width == 2:
        return (<const uint16_t *> text.data)[at]
    return (<const uint32_t *> text.data)[at]
