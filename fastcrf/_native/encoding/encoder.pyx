"""Reads tokens in python-crfsuite's notation, with no Python string built for any attribute.

Python code runs along the way: `interpret`, signal handlers, and with them other threads. It may
change the input, so an object is borrowed only while none can run, and no length is trusted.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Next, PyDict_Size
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_GetItem, PyList_Size
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.vocabulary cimport decode_name


cdef extern from "<dict_prefetch.h>":
    void prefetch_object(const PyObject *)
    void prefetch_dict_table(PyObject *)
    void prefetch_dict_items(PyObject *)


cdef enum:
    MAX_DEPTH = 32

# Sums over a corpus of values any larger could overflow float32 gradients.
cdef double VALUE_LIMIT = 1e25
MAX_VALUE = VALUE_LIMIT


@cython.final
cdef class Encoder:
    """Collects tokens as rows of attribute numbers and values. An unknown attribute is -1.

    `interpret(value)` turns any value that is not of a plain type into one that is, or into an
    array. Arrays go to `add_vector(token, name, array)`, if there is one; a token that is an array
    has no name. Either may raise TypeError or ValueError, and `place` then says where the reading
    stopped.
    """

    def __cinit__(self, Vocabulary vocabulary not None, bint grow, interpret):
        cdef int64_t zero = 0
        self.vocabulary, self.grow, self.interpret = vocabulary, grow, interpret
        self.bounds, self.attributes, self.values = Growing(), Growing(), Growing()
        self.names = Growing()
        self.bounds.append(&zero, sizeof(int64_t))

    def add_tokens(self, list tokens not None, add_vector):
        """Read dicts, or lists of names."""
        self.add_vector = add_vector
        try:
            self.add_sequence(tokens)
            self.look_up()
        finally:
            self.add_vector = None

    def add_rows(self, Py_ssize_t count, const int64_t[::1] bounds=None,
                 const int32_t[::1] attributes=None, const double[::1] values=None):
        """Add tokens that are numbered already, or that have no attributes."""
        cdef Py_ssize_t t, i
        if bounds is not None:
            check_size(len(bounds), count + 1)
            check_size(min(len(attributes), len(values)), bounds[count])
        for t in range(count):
            if bounds is not None:
                for i in range(bounds[t], bounds[t + 1]):
                    self.add_entries(&values[i], 1)[0] = attributes[i]
            self.end_token()

    def place(self):
        """The token being read, counted from the first of all, and the attribute, if any."""
        cdef Py_ssize_t start = self.ends[self.num_waiting]
        return self.tokens, decode_name(self.names.data + start, self.names.size - start)

    def take(self):
        """Hand over the bounds, attributes and values. The encoder is then spent."""
        return self.bounds.take(), self.attributes.take(), self.values.take()

    cdef Tokens view(self) noexcept:
        """What `take` would give, without a copy."""
        cdef const double *values = <double *> self.values.data if self.values.size else NULL
        return Tokens(<int64_t *> self.bounds.data, <int32_t *> self.attributes.data, values)

    cdef void clear(self) noexcept:
        """Drop the rows, which must have been looked up, and go on counting tokens."""
        self.bounds.size = sizeof(int64_t)
        self.attributes.size = self.values.size = 0

    cdef int add_sequence(self, object tokens) except -1:
        """Some names may still wait afterwards."""
        cdef Py_ssize_t t = 0, fetched = 0, length
        while t < (length := PyList_Size(tokens)):
            # A corpus is far larger than the cache, so tokens are asked for ahead of their turn.
            while fetched < t + 6:
                prefetch_token(tokens, fetched, length)
                fetched += 1
            token = <object> PyList_GetItem(tokens, t)
            self.add_token(token)
            self.end_token()
            t += 1
        return 0

    cdef int add_token(self, object token) except -1:
        if type(token) is dict or isinstance(token, dict):
            return self.add_dict(token, None, 0)
        if type(token) is list and starts_with_text(token):
            return self.add_names(token, None)
        if isinstance(token, (str, bytes)):
            raise TypeError("expected a dict or a list of attribute names, got the bare string "
                            f"{token[:40]!r}; to train on words, pass templates='words'")
        plain = self.interpret(token)
        if isinstance(plain, (dict, list)):
            return self.add_token(plain)
        if isinstance(plain, float):
            raise TypeError(f"expected a dict or a list of attribute names, got {token!r}")
        return self.pass_on(None, plain)

    cdef int add_dict(self, object mapping, object prefix, int depth) except -1:
        """`prefix` is the keys that lead to a nested dict, as bytes, or else None."""
        cdef Py_ssize_t position = 0, size = PyDict_Size(mapping)
        cdef PyObject *key
        cdef PyObject *value
        cdef double number
        cdef char *end
        if depth > MAX_DEPTH:
            self.names.append_text(prefix)
            raise ValueError(f"dicts nest over {<int> MAX_DEPTH} deep; does one contain itself?")
        while PyDict_Next(mapping, &position, &key, &value):
            if self.skips_false and <object> value is False and type(<object> key) is str:
                continue
            end = self.start_name(prefix)
            if not is_text(<object> key):
                refuse("keys must be strings", key)
            end = self.names.write(end, <object> key)
            if type(<object> value) is str:
                end[0] = b":"
                end, number = self.names.write(end + 1, <object> value), 1
            else:
                number = plain_number(<object> value)
            self.names.end_at(end)
            if fabs(number) <= VALUE_LIMIT:
                self.end_attribute(number)
            else:
                held = <object> value  # since Python code may run
                self.add_other_value(held, depth)
        if PyDict_Size(mapping) != size:  # so that items may have been missed, or read twice
            raise RuntimeError("a token's dict changed size while it was being read")
        return 0

    cdef int add_other_value(self, object value, int depth) except -1:
        """Read any value of the key that was written last."""
        if type(value) is str or type(value) is bytes:
            self.names.append(b":", 1)
            self.names.append_text(value)
            return self.end_attribute(1)
        if isinstance(value, float):
            number = PyFloat_AsDouble(value)
            if fabs(number) <= VALUE_LIMIT:
                return self.end_attribute(number)
            raise ValueError(f"values must be finite and at most {MAX_VALUE} in size, got {number}")
        if type(value) is dict:
            self.names.append(b":", 1)
            return self.add_dict(value, self.take_name(), depth + 1)
        if type(value) is list and starts_with_text(value):
            self.names.append(b":", 1)
            return self.add_names(value, self.take_name())
        plain = self.interpret(value)
        if isinstance(plain, (str, bytes, float, dict, list)):
            return self.add_other_value(plain, depth)
        _, name = self.place()
        self.pass_on(name, plain)
        self.take_name()
        return 0

    cdef int add_names(self, object items, object prefix) except -1:
        cdef Py_ssize_t i
        cdef PyObject *item
        cdef char *end
        for i in range(PyList_Size(items)):
            item = PyList_GetItem(items, i)
            end = self.start_name(prefix)
            if not is_text(<object> item):
                refuse("a list of attribute names must hold only strings", item)
            self.names.end_at(self.names.write(end, <object> item))
            self.end_attribute(1)
        return 0

    cdef int pass_on(self, object name, object vector) except -1:
        self.has_vectors = True
        if self.add_vector is not None:
            self.add_vector(self.tokens, name, vector)
        return 0

    cdef inline char *start_name(self, object prefix) except NULL:
        if prefix is not None:
            self.names.append_text(prefix)
        return self.names.end()

    cdef bytes take_name(self):
        """Remove the name that is being read."""
        cdef Py_ssize_t start = self.ends[self.num_waiting], size = self.names.size - start
        self.names.size = start
        return PyBytes_FromStringAndSize(self.names.data + start, size)

    cdef int look_up(self) except -1:
        """Number the names that wait."""
        cdef Py_ssize_t count = self.num_waiting
        cdef int32_t *numbers = self.add_entries(self.waiting_values, count)
        self.num_waiting = self.names.size = 0
        self.vocabulary.number_all(self.names.data, self.ends, count, self.grow, numbers)
        return PyErr_CheckSignals()

    cdef int32_t *add_entries(self, const double *values, Py_ssize_t count) except NULL:
        """Add the values, and return the room for their attributes' numbers."""
        cdef Py_ssize_t before = self.attributes.size // sizeof(int32_t)
        cdef double one = 1
        if self.values.size or not are_all_one(values, count):
            while self.values.size < before * <Py_ssize_t> sizeof(double):
                self.values.append(&one, sizeof(double))
            self.values.append(values, count * sizeof(double))
        return <int32_t *> self.attributes.extend(count * sizeof(int32_t))


cdef inline int prefetch_token(object tokens, Py_ssize_t t, Py_ssize_t length) except -1:
    """Token t itself, and of earlier ones what has come within reach since they were asked for."""
    cdef Py_ssize_t i
    cdef PyObject *token
    if t < length:
        prefetch_object(PyList_GetItem(tokens, t))
    if 0 <= t - 2 < length:
        prefetch_dict_table(PyList_GetItem(tokens, t - 2))
    if 0 <= t - 4 < length:
        token = PyList_GetItem(tokens, t - 4)
        prefetch_dict_items(token)
        for i in range(PyList_Size(<object> token) if type(<object> token) is list else 0):
            prefetch_object(PyList_GetItem(<object> token, i))
    return 0


cdef inline bint is_text(object value) noexcept:
    return type(value) is str or isinstance(value, (str, bytes))


cdef inline bint starts_with_text(object items) except -1:
    """Whether a list is one of names, and not a vector."""
    return PyList_Size(items) == 0 or is_text(<object> PyList_GetItem(items, 0))


cdef inline double plain_number(object value) except? -1:
    """The value of a bool, a float or an int of 64 bits, and NaN for anything else."""
    cdef long long integer
    cdef int overflows = 0
    if (value is True) | (value is False):
        return value is True
    if type(value) is float:
        return PyFloat_AsDouble(value)
    if type(value) is not int:
        return NAN
    integer = PyLong_AsLongLongAndOverflow(value, &overflows)
    return NAN if overflows else <double> integer


cdef inline bint are_all_one(const double *values, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i] != 1:
            return False
    return True


cdef int refuse(str rule, PyObject *borrowed) except -1:
    held = <object> borrowed
    raise TypeError(f"{rule}, got {held!r}")
