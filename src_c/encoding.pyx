"""Turns attribute names into numbers, and scores and counts the result.

Each array's type and size are checked. That the indices in one are in range is up to the caller.
"""

cimport cython
from cpython.buffer cimport (PyBUF_FORMAT, PyBUF_ND, PyBUF_WRITABLE, PyBuffer_Release,
                             PyObject_GetBuffer)
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from cpython.bytes cimport PyBytes_AsStringAndSize, PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Next, PyDict_Size
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_GetItem, PyList_Size
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from sparse cimport *

import os

include "buffers.pxi"
include "data/growing.pxi"
include "data/vocabulary.pxi"
include "data/encoder.pxi"
include "data/templates.pxi"
include "data/sums.pxi"
include "model/adoption.pxi"
