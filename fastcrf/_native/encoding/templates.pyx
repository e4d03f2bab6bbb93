"""Expands feature templates over a sequence, straight into an encoder's buffer of names.

A view is a column after some functions, such as the last three letters of the lower-cased word.
Each token's views are worked out once, and its neighbours' attributes only copy the bytes.
"""

cimport cython
from libc.string cimport memcpy, memmove

from fastcrf._native.encoding.encoder cimport *


cdef enum:
    END, LOWER, PREFIX, SUFFIX, SHAPE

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


cdef struct Function:
    int kind                    # END after a view's last
    Py_ssize_t size             # of a prefix or a suffix


cdef inline char class_of_ascii(char character) noexcept:
    if c"A" <= character <= c"Z":
        return c"X"
    if c"a" <= character <= c"z":
        return c"x"
    return c"d" if c"0" <= character <= c"9" else character


cdef Py_UCS4 class_of(Py_UCS4 character) except? 0:
    if character < 128:
        return class_of_ascii(<char> character)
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


cdef str apply_functions(str text, const Function *function):
    cdef Py_ssize_t start
    while function.kind != END:
        if function.kind == LOWER:
            text = text.lower()
        elif function.kind == SHAPE:
            text = shape_of(text)
        elif function.size < len(text):
            start = 0 if function.kind == PREFIX else len(text) - function.size
            text = text[start:start + function.size]
        function += 1
    return text


cdef Py_ssize_t apply_to_ascii(char *text, Py_ssize_t size, const Function *function) noexcept:
    """`apply_functions` in place, with no Python string made. Returns the new size."""
    cdef Py_ssize_t i, kept
    while function.kind != END:
        if function.kind == LOWER:
            for i in range(size):
                text[i] += (c"a" - c"A") * (c"A" <= text[i] <= c"Z")
        elif function.kind == SHAPE:
            kept = 0
            for i in range(size):
                text[kept] = class_of_ascii(text[i])
                kept += kept < 2 or not text[kept] == text[kept - 1] == text[kept - 2]
            size = kept
        elif function.size < size:
            if function.kind == SUFFIX:
                memmove(text, text + size - function.size, function.size)
            size = function.size
        function += 1
    return size


@cython.final
cdef class Expander:
    """Compiled templates. It never changes, so threads may share it.

    `views` holds (column, ((function, size), ...)), and `pieces` holds (text, view, row,
    condition). The templates read a token's first `used` columns. It must have from `fewest` to
    `most`.
    """

    cdef list view_columns
    cdef Growing functions, literals, pieces
    cdef Py_ssize_t used, fewest, most

    def __cinit__(self, list views, list pieces, Py_ssize_t used, Py_ssize_t fewest,
                  Py_ssize_t most):
        cdef Function function
        cdef Piece piece
        self.used, self.fewest, self.most = used, max(fewest, used), most
        self.view_columns = [column for column, _ in views]
        self.functions, self.literals, self.pieces = Growing(), Growing(), Growing()
        for _, functions in views:
            for function.kind, function.size in (*functions, (END, 0)):
                self.functions.append(&function, sizeof(Function))
        for text, piece.view, piece.row, piece.condition in pieces:
            piece.start = self.literals.size
            self.literals.append_text(text)
            piece.size = self.literals.size - piece.start
            self.pieces.append(&piece, sizeof(Piece))
        self.literals.extend(STRIDE)

    def columns_of(self, list tokens not None, Encoder encoder not None):
        """A list of strings for each column that is used.

        After an error, the encoder's `place` is the token at fault.
        """
        cdef list columns = [[] for _ in range(self.used)]
        cdef Py_ssize_t count = 0
        try:
            for token in tokens:
                self.add_cells(token, columns)
                count += 1
                if count % TOKENS_BETWEEN_SIGNALS == 0:
                    PyErr_CheckSignals()
        except (TypeError, ValueError):
            encoder.tokens += count
            raise
        return columns

    cdef int add_cells(self, object token, list columns) except -1:
        cdef Py_ssize_t i
        if type(token) is str and self.fewest == 1:
            (<list> columns[0]).append(token)
            return 0
        if isinstance(token, str):
            token = (token,)
        elif not isinstance(token, (tuple, list)):
            raise TypeError("with templates, a token must be a string or a tuple of strings, "
                            f"got {token!r:.60}")
        cdef tuple cells = tuple(token)  # first, so that the length that is checked stays true
        if not self.fewest <= len(cells) <= self.most:
            expected = self.most if len(cells) > self.most else self.fewest
            raise ValueError(f"expected a token of {expected} column{'s' * (expected != 1)}, "
                             f"got {len(cells)}: {token!r:.60}")
        for i in range(self.used):
            text = cells[i]
            if type(text) is not str:
                if not isinstance(text, str):
                    raise TypeError(f"a token's columns must be strings, got {text!r:.60}")
                text = str.__str__(text)
            (<list> columns[i]).append(text)
        return 0

    @cython.boundscheck(True)
    def expand(self, list columns not None, Encoder encoder not None):
        """Add a sequence, from `columns_of` it and then any columns that lexicons made."""
        cdef list sources = [columns[column] for column in self.view_columns]
        cdef Growing cells = Growing(), bounds = Growing()
        cdef Py_ssize_t count = len(columns[0]), t
        cdef const Function *function
        cdef list source
        bounds.append(&cells.size, sizeof(Py_ssize_t))
        for t in range(count):
            function = <const Function *> self.functions.data
            for source in sources:
                function = add_view(cells, source[t], function)
                bounds.append(&cells.size, sizeof(Py_ssize_t))
            if (t + 1) % TOKENS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
        cells.extend(STRIDE)
        for t in range(count):
            self.add_attributes(t, count, cells.data, <const Py_ssize_t *> bounds.data, encoder)
            encoder.end_token()
        encoder.look_up()

    cdef int add_attributes(self, Py_ssize_t t, Py_ssize_t count, const char *cells,
                            const Py_ssize_t *bounds, Encoder encoder) except -1:
        cdef Growing name = encoder.names
        cdef const Piece *piece = <const Piece *> self.pieces.data
        cdef const Piece *end = <const Piece *> (self.pieces.data + self.pieces.size)
        cdef const Py_ssize_t *cell
        cdef Py_ssize_t num_views = len(self.view_columns), start = name.size, at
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


cdef const Function *add_view(Growing cells, str text, const Function *function) except NULL:
    """Returns the functions of the next view."""
    cdef Py_ssize_t start = cells.size
    cells.append_text(text)
    if cells.size - start == len(text):
        cells.size = start + apply_to_ascii(cells.data + start, cells.size - start, function)
    elif function.kind != END:
        cells.size = start
        cells.append_text(apply_functions(text, function))
    while function.kind != END:
        function += 1
    return function + 1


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
