"""Reads tokens in python-crfsuite's notation, with no Python string built for any attribute.

Python code runs along the way: `interpret`, signal handlers, and with them other threads. It may
change the input, so every object in use has a reference of its own, and no length is trusted.
"""

cimport cython
from cpython.dict cimport PyDict_Next, PyDict_Size
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_GetItem, PyList_Size
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int32_t

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.vocabulary cimport decode_name
from fastcrf._native.tokens cimport PREFETCH


cdef enum:
    MAX_DEPTH = 32

# Sums over a corpus of values any larger could overflow float32 gradients.
cdef double VALUE_LIMIT = 1e25
MAX_VALUE = VALUE_LIMIT


@cython.final
cdef class Encoder:
    """Collects tokens as rows of attribute numbers and values. An unknown attribute is -1.

    `interpret(value)` turns any value that is not of a plain type into one that is, or into an
    array. Arrays go to `add_vector(token, name, array)`; a token that is an array has no name.
    Either may raise TypeError or ValueError, and `place` then says where the reading stopped.
    """

    def __cinit__(self, Vocabulary vocabulary not None, bint grow, interpret):
        self.vocabulary, self.grow, self.interpret = vocabulary, grow, interpret
        self.bounds, self.attributes, self.values = Growing(), Growing(), Growing()
        self.name, self.names = Growing(), Growing()
        self.bounds.append(&self.entries, sizeof(int64_t))

    def add_tokens(self, tokens, add_vector):
        """Read dicts, or lists of names."""
        self.add_vector = add_vector
        try:
            for token in tokens:
                self.name.size = 0
                self.add_token(token)
                self.end_token()
            self.name.size = 0
        finally:
            self.add_vector = None
            self.look_up()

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
                    self.attributes.append(&attributes[i], sizeof(int32_t))
                    self.add_value(values[i])
            self.end_token()

    def place(self):
        """The token being read, counted from the first of all, and the attribute, if any."""
        return self.tokens, decode_name(self.name.data, self.name.size)

    def take(self):
        """Hand over the bounds, attributes and values. The encoder is then spent."""
        return self.bounds.take(), self.attributes.take(), self.values.take()

    cdef Tokens view(self) noexcept:
        """What `take` would give, without a copy."""
        cdef const double *values = <double *> self.values.data if self.values.size else NULL
        return Tokens(<int64_t *> self.bounds.data, <int32_t *> self.attributes.data, values)

    cdef int add_token(self, object token) except -1:
        if isinstance(token, dict):
            return self.add_dict(token, 0)
        if type(token) is list and self.add_names(token):
            return 0
        if isinstance(token, (str, bytes)):
            raise TypeError("expected a dict or a list of attribute names, got the bare string "
                            f"{token[:40]!r}")
        plain = self.interpret(token)
        if isinstance(plain, (dict, list)):
            return self.add_token(plain)
        if isinstance(plain, float):
            raise TypeError(f"expected a dict or a list of attribute names, got {token!r}")
        self.add_vector(self.tokens, None, plain)
        return 0

    cdef int add_dict(self, object mapping, int depth) except -1:
        cdef Py_ssize_t position = 0, prefix = self.name.size, size = PyDict_Size(mapping)
        cdef PyObject *borrowed_key
        cdef PyObject *borrowed_value
        if depth > MAX_DEPTH:
            raise ValueError(f"dicts nest over {<int> MAX_DEPTH} deep; does one contain itself?")
        while PyDict_Next(mapping, &position, &borrowed_key, &borrowed_value):
            key, value = <object> borrowed_key, <object> borrowed_value
            self.name.size = prefix
            if type(key) is not str and not isinstance(key, (str, bytes)):
                raise TypeError(f"keys must be strings, got {key!r}")
            self.name.append_text(key)
            self.add_item(value, depth)
        if PyDict_Size(mapping) != size:  # so that items may have been missed, or read twice
            raise RuntimeError("a token's dict changed size while it was being read")
        return 0

    cdef inline int add_item(self, object value, int depth) except -1:
        """Read the value of the key in `name`."""
        if type(value) is str or type(value) is bytes:
            self.name.extend(1)[0] = b":"
            return self.add_attribute(value, 1)
        if value is True or value is False:
            return self.add_attribute(None, value is True)
        if type(value) is float:
            return self.add_attribute(None, PyFloat_AsDouble(value))
        return self.add_other_item(value, depth)

    cdef int add_other_item(self, object value, int depth) except -1:
        if isinstance(value, float):
            return self.add_attribute(None, PyFloat_AsDouble(value))
        if type(value) is int and -2**53 < value < 2**53:
            return self.add_attribute(None, PyFloat_AsDouble(value))
        if type(value) is dict or type(value) is list:
            self.name.extend(1)[0] = b":"
            if type(value) is dict:
                return self.add_dict(value, depth + 1)
            if self.add_names(value):
                return 0
            self.name.size -= 1
        plain = self.interpret(value)
        if isinstance(plain, (str, bytes, float, dict, list)):
            return self.add_item(plain, depth)
        self.add_vector(self.tokens, decode_name(self.name.data, self.name.size), plain)
        return 0

    cdef bint add_names(self, object items) except -1:
        """Read a list of strings, or return False if it starts with something else."""
        cdef Py_ssize_t count = PyList_Size(items), i
        cdef const char *memory
        for i in range(count):  # a string's header and its text often lie in two cache lines
            memory = <const char *> PyList_GetItem(items, i)
            PREFETCH(memory)
            PREFETCH(memory + 64)
        for i in range(count):
            item = <object> PyList_GetItem(items, i)
            if type(item) is not str and not isinstance(item, (str, bytes)):
                if i == 0:
                    return False
                raise TypeError(f"a list of attribute names must hold only strings, got {item!r}")
            self.add_attribute(item, 1)
        return True

    cdef inline int add_attribute(self, object suffix, double value) except -1:
        """Add the attribute whose name is `name`, and then `suffix` if there is one."""
        if not fabs(value) <= VALUE_LIMIT:
            raise ValueError(f"values must be finite and at most {MAX_VALUE} in size, got {value}")
        if self.name.size or suffix is None:
            self.names.append(self.name.data, self.name.size)
        if suffix is not None:
            self.names.append_text(suffix)
        return self.end_attribute(value)

    cdef int look_up(self) except -1:
        """Number the names that wait."""
        cdef int count = self.num_waiting
        cdef int32_t *numbers = <int32_t *> self.attributes.extend(count * sizeof(int32_t))
        self.num_waiting = self.names.size = 0
        return self.vocabulary.number_all(self.names.data, self.ends, count, self.grow, numbers)
