# Points the fields of C structs at contiguous arrays, after checking each one's type and size.
#
# This takes a fraction of the time of a typed memoryview, which matters to a call on one sentence.
# The caller must keep the array alive. That the indices in an array are in range is up to it too.

from cpython.buffer cimport (PyBUF_FORMAT, PyBUF_ND, PyBUF_WRITABLE, PyBuffer_Release,
                             PyObject_GetBuffer)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t


cdef extern from "Python.h":
    const int PY_LITTLE_ENDIAN

ctypedef fused number:
    float
    double
    int32_t
    int64_t
    uint8_t                     # also a boolean
    uint16_t
    uint32_t


cdef inline int check_size(Py_ssize_t size, int64_t least) except -1:
    if size < least:
        raise ValueError(f"expected an array of at least {least} items, got {size}")
    return 0


cdef inline Py_ssize_t point_at(number **field, object array, int64_t least, int flags) except -1:
    cdef Py_buffer view
    if array is None:
        field[0] = NULL
        return 0
    PyObject_GetBuffer(array, &view, flags | PyBUF_FORMAT | PyBUF_ND)
    cdef const char *code = view.format  # of the struct module
    code += code[0] in b"@=" or code[0] == (c"<" if PY_LITTLE_ENDIAN else c">")
    cdef bint matches = view.itemsize == sizeof(number)
    if number is float or number is double:
        matches &= code[0] in b"fd"
    elif number is int32_t or number is int64_t:
        matches &= code[0] in b"ilq"
    else:
        matches &= code[0] in b"?BHIL"
    cdef Py_ssize_t size = view.len // sizeof(number)
    field[0] = <number *> view.buf
    PyBuffer_Release(&view)
    if not matches:
        raise TypeError(f"an array of {getattr(array, 'dtype', 'bytes')} is of the wrong type here")
    check_size(size, least)
    return size


cdef inline Py_ssize_t read_from(const number **field, object array, int64_t least) except -1:
    """Point at an array of at least so many items, and return how many it has. None is NULL."""
    return point_at(<number **> field, array, least, 0)


cdef inline Py_ssize_t write_to(number **field, object array, int64_t least) except -1:
    return point_at(field, array, least, PyBUF_WRITABLE)


cdef inline void *reals(object array, bint is_double, int64_t least, int flags) except? NULL:
    """For a field that is float or double, as only its kernel knows."""
    cdef float *singles = NULL
    cdef double *doubles = NULL
    if is_double:
        point_at(&doubles, array, least, flags)
        return doubles
    point_at(&singles, array, least, flags)
    return singles
