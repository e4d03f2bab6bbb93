"""Expands feature templates over a sequence, straight into an encoder's buffer of names.

A view is a column after some functions, such as the last three letters of the lower-cased word.
Each token's views are worked out once, and its neighbours' attributes only copy the bytes.
"""

cimport cython
from libc.string cimport memcpy

from fastcrf._native.encoding.encoder cimport *


cdef enum:
    LOWER, PREFIX, SUFFIX, SHAPE

cdef enum:
    ANYWHERE, INSIDE, OUTSIDE

cdef enum:
    STRIDE = 16                 # bytes that may be read from the start of any text

FUNCTIONS = {"lower": LOWER, "prefix": PREFIX, "suffix": SUFFIX, "shape": SHAPE}
CONDITIONS = {"": ANYWHERE, "inside": INSIDE, "outside": OUTSIDE}


cdef struct Piece:
    # Some literal text, and then a view of the token `row` places on, or the end of the template.
    Py_ssize_t start, size
    Py_ssize_t view             # -1 at the end
    Py_ssize_t row
    int condition


cdef Py_UCS4 class_of(Py_UCS4 character) except? 0:
    if character < 128:
        if "A" <= character <= "Z":
            return "X"
        if "a" <= character <= "z":
            return "x"
        return <Py_UCS4> "d" if "0" <= character <= "9" else character
    cdef object text = chr(character)
    if text.isupper() or text.istitle():
        return "X"
    if text.islower():
        return "x"
    if text.isnumeric():
        return <Py_UCS4> "d" if text.isdecimal() else <Py_UCS4> "n"
    return <Py_UCS4> "c" if text.isalpha() else character


cdef str shape_of(str text):
    """Each character's class, with no class more than twice in a row: McCain-08 is XxXxx-dd."""
    cdef list shape = []
    cdef Py_UCS4 character, last = 0
    cdef Py_ssize_t run = 0
    for character in text:
        character = class_of(character)
        run = run + 1 if character == last else 1
        last = character
        if run <= 2:
            shape.append(character)
    return "".join(shape)


cdef str apply_functions(str text, tuple functions):
    cdef int function
    cdef Py_ssize_t size
    for function, size in functions:
        if function == LOWER:
            text = text.lower()
        elif function == SHAPE:
            text = shape_of(text)
        elif size < len(text):
            text = text[:size] if function == PREFIX else text[len(text) - size:]
    return text


@cython.final
cdef class Expander:
    """Compiled templates. It never changes, so threads may share it.

    `views` holds (column, ((function, size), ...)), and `pieces` holds (text, view, row,
    condition). A token must have from `fewest` to `most` columns.
    """

    cdef list views
    cdef Growing literals, pieces
    cdef Py_ssize_t fewest, most

    def __cinit__(self, list views, list pieces, Py_ssize_t fewest, Py_ssize_t most):
        cdef Piece piece
        self.views, self.fewest, self.most = views, fewest, most
        self.literals, self.pieces = Growing(), Growing()
        for text, piece.view, piece.row, piece.condition in pieces:
            piece.start = self.literals.size
            self.literals.append_text(text)
            piece.size = self.literals.size - piece.start
            self.pieces.append(&piece, sizeof(Piece))
        self.literals.extend(STRIDE)

    def expand(self, list tokens, Encoder encoder not None):
        """Add a sequence. After an error, the encoder's `place` is the token at fault."""
        cdef Growing cells = Growing(), bounds = Growing()
        cdef Py_ssize_t count = 0, t
        bounds.append(&cells.size, sizeof(Py_ssize_t))
        try:
            for token in tokens:
                self.add_views(token, cells, bounds)
                count += 1
                if count % TOKENS_BETWEEN_SIGNALS == 0:
                    PyErr_CheckSignals()
        except (TypeError, ValueError):
            encoder.tokens += count
            raise
        cells.extend(STRIDE)
        for t in range(count):
            self.add_attributes(t, count, cells.data, <const Py_ssize_t *> bounds.data, encoder)
            encoder.end_token()
        encoder.look_up()

    cdef int add_views(self, object token, Growing cells, Growing bounds) except -1:
        cdef tuple columns = self.columns_of(token), functions
        cdef Py_ssize_t column
        for column, functions in self.views:
            text = columns[column]
            if type(text) is not str:
                if not isinstance(text, str):
                    raise TypeError(f"a token's columns must be strings, got {text!r:.60}")
                text = str.__str__(text)
            cells.append_text(apply_functions(text, functions) if functions else text)
            bounds.append(&cells.size, sizeof(Py_ssize_t))
        return 0

    cdef tuple columns_of(self, object token):
        if isinstance(token, str):
            token = (token,)
        elif not isinstance(token, (tuple, list)):
            raise TypeError("with templates, a token must be a string or a tuple of strings, "
                            f"got {token!r:.60}")
        cdef tuple columns = tuple(token)  # first, so that the length that is checked stays true
        if not self.fewest <= len(columns) <= self.most:
            expected = self.most if len(columns) > self.most else self.fewest
            raise ValueError(f"expected a token of {expected} column{'s' * (expected != 1)}, "
                             f"got {len(columns)}: {token!r:.60}")
        return columns

    cdef int add_attributes(self, Py_ssize_t t, Py_ssize_t count, const char *cells,
                            const Py_ssize_t *bounds, Encoder encoder) except -1:
        cdef Growing name = encoder.names
        cdef const Piece *piece = <const Piece *> self.pieces.data
        cdef const Piece *end = <const Piece *> (self.pieces.data + self.pieces.size)
        cdef const Py_ssize_t *cell
        cdef Py_ssize_t num_views = len(self.views), start = name.size, at
        cdef bint wanted = True
        while piece != end:
            append_padded(name, self.literals.data + piece.start, piece.size)
            at = t + piece.row
            if piece.view < 0:
                if wanted:
                    encoder.end_attribute(1)
                else:
                    name.size = start
                start, wanted = name.size, True
            elif 0 <= at < count:
                cell = bounds + at * num_views + piece.view
                append_padded(name, cells + cell[0], cell[1] - cell[0])
                wanted &= piece.condition != OUTSIDE
            elif piece.condition == INSIDE:
                wanted = False
            else:
                append_edge(name, at if at < 0 else at - count + 1)
            piece += 1
        return 0


cdef inline int append_padded(Growing name, const char *text, Py_ssize_t size) except -1:
    """Most texts are short, and a copy of fixed size needs no call and no branch on theirs."""
    if size > STRIDE:
        return name.append(text, size)
    memcpy(name.extend(STRIDE), text, STRIDE)
    name.size -= STRIDE - size
    return 0


cdef int append_edge(Growing name, Py_ssize_t distance) except -1:
    """What CRF++ reads outside a sequence: _B-1 just before it and _B+1 just after it."""
    name.append(b"_B-" if distance < 0 else b"_B+", 3)
    distance = max(distance, -distance)  # at most 99
    if distance >= 10:
        name.extend(1)[0] = <char> (ord("0") + distance // 10)
    name.extend(1)[0] = <char> (ord("0") + distance % 10)
    return 0
