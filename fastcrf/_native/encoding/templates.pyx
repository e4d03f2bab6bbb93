"""Expands feature templates over a sequence, straight into an encoder's buffer of names.

A view is a column after some functions, such as the last three letters of the lower-cased word.
Each token's views are worked out once, and its neighbours' attributes only copy the bytes.
"""

cimport cython
from libc.string cimport memcpy

from fastcrf._native.encoding.encoder cimport *
from fastcrf._native.encoding.vocabulary cimport decode_name


cdef enum:
    COLUMN, LOWER, PREFIX, SUFFIX, SHAPE

cdef enum:
    ANYWHERE, INSIDE, OUTSIDE

cdef enum:
    STRIDE = 16                 # bytes that may be read from the start of any text

FUNCTIONS = {"column": COLUMN, "lower": LOWER, "prefix": PREFIX, "suffix": SUFFIX, "shape": SHAPE}
CONDITIONS = {"": ANYWHERE, "inside": INSIDE, "outside": OUTSIDE}


cdef struct View:
    # A column as it is, or a function of an earlier view.
    int function
    Py_ssize_t source           # the column, or that view
    Py_ssize_t size             # of a prefix or a suffix, in characters


cdef struct Cell:
    # One view of one token, as UTF-8. A prefix or a suffix shares the bytes of its source.
    Py_ssize_t start, size
    bint is_ascii


cdef struct Piece:
    # Some literal text, and then a view of the token `row` places on.
    Py_ssize_t start, size
    Py_ssize_t view             # -1 for none
    Py_ssize_t row
    int condition
    bint ends_name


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


cdef inline Cell new_cell(Growing texts, str text) except *:
    cdef Py_ssize_t start = texts.size
    texts.append_text(text)
    return Cell(start, texts.size - start, texts.size - start == len(text))


cdef Cell rewritten(Growing texts, Cell cell, int function) except *:
    """In lower case, or as its shape. ASCII needs no Python string for either."""
    if not cell.is_ascii:
        text = decode_name(texts.data + cell.start, cell.size)
        return new_cell(texts, text.lower() if function == LOWER else shape_of(text))
    cdef Py_ssize_t start = texts.size, size = 0, i
    cdef char *out = texts.extend(cell.size)
    cdef const char *source = texts.data + cell.start
    if function == LOWER:
        for i in range(cell.size):
            out[i] = source[i] + (c"a" - c"A") * (c"A" <= source[i] <= c"Z")
        return Cell(start, cell.size, True)
    for i in range(cell.size):
        out[size] = class_of_ascii(source[i])
        size += size < 2 or not out[size] == out[size - 1] == out[size - 2]
    return Cell(start, size, True)


cdef inline Cell shortened(const char *texts, Cell cell, const View *view) noexcept:
    """To a prefix or a suffix."""
    cdef Py_ssize_t size = min(view.size, cell.size), characters = 0
    cdef const char *text = texts + cell.start
    if not cell.is_ascii:
        size = 0
        while size < cell.size and characters < view.size:
            size += 1  # and count a character when the cut would not be inside one
            characters += size == cell.size or not is_continuation(
                text[size if view.function == PREFIX else cell.size - size])
    return Cell(cell.start + (cell.size - size) * (view.function == SUFFIX), size, cell.is_ascii)


cdef inline bint is_continuation(char byte) noexcept:
    return byte & 0xC0 == 0x80


@cython.final
cdef class Expander:
    """Compiled templates. It never changes, so threads may share it.

    `views` holds (function, source, size), and `pieces` holds (text, view, row, condition,
    ends_name). The templates read a token's first `used` columns, of from `fewest` to `most`.
    """

    cdef Growing views, literals, pieces
    cdef Py_ssize_t num_views, used, fewest, most

    def __cinit__(self, list views, list pieces, Py_ssize_t used, Py_ssize_t fewest,
                  Py_ssize_t most):
        cdef View view
        cdef Piece piece
        self.num_views, self.used, self.fewest, self.most = len(views), used, fewest, most
        self.views, self.literals, self.pieces = Growing(), Growing(), Growing()
        for view.function, view.source, view.size in views:
            self.views.append(&view, sizeof(View))
        for text, piece.view, piece.row, piece.condition, piece.ends_name in pieces:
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
                self.add_to_columns(token, columns)
                count += 1
                if count % TOKENS_BETWEEN_SIGNALS == 0:
                    PyErr_CheckSignals()
        except (TypeError, ValueError):
            encoder.tokens += count
            raise
        return columns

    cdef int add_to_columns(self, object token, list columns) except -1:
        cdef Py_ssize_t i
        if type(token) is str and self.fewest == 1:
            (<list> columns[0]).append(token)
            return 0
        if isinstance(token, str):
            token = (token,)
        elif not isinstance(token, (tuple, list)):
            raise TypeError("with templates, a token must be a string or a tuple of strings, "
                            f"got {token!r:.60}")
        cdef tuple texts = tuple(token)  # first, so that the length that is checked stays true
        if not self.fewest <= len(texts) <= self.most:
            expected = self.most if len(texts) > self.most else self.fewest
            raise ValueError(f"expected a token of {expected} column{'s' * (expected != 1)}, "
                             f"got {len(texts)}: {token!r:.60}")
        for i in range(self.used):
            text = texts[i]
            if type(text) is not str:
                if not isinstance(text, str):
                    raise TypeError(f"a token's columns must be strings, got {text!r:.60}")
                text = str.__str__(text)
            (<list> columns[i]).append(text)
        return 0

    def expand(self, list columns not None, Encoder encoder not None):
        """Add a sequence, from `columns_of` it and then any columns that lexicons made."""
        cdef Py_ssize_t count = len(columns[0]), t
        cdef Growing texts = Growing(), all_cells = Growing()
        cdef Cell *cells = <Cell *> all_cells.extend(count * self.num_views * sizeof(Cell))
        for t in range(count):
            self.fill_cells(cells + t * self.num_views, columns, t, texts)
            if (t + 1) % TOKENS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
        texts.extend(STRIDE)
        for t in range(count):
            self.add_attributes(t, count, texts.data, cells, encoder)
            encoder.end_token()
        encoder.look_up()

    @cython.boundscheck(True)
    cdef int fill_cells(self, Cell *cells, list columns, Py_ssize_t t, Growing texts) except -1:
        cdef const View *view = <const View *> self.views.data
        cdef Py_ssize_t i
        for i in range(self.num_views):
            if view.function == COLUMN:
                cells[i] = new_cell(texts, (<list?> columns[view.source])[t])
            elif view.function == PREFIX or view.function == SUFFIX:
                cells[i] = shortened(texts.data, cells[view.source], view)
            else:
                cells[i] = rewritten(texts, cells[view.source], view.function)
            view += 1
        return 0

    cdef int add_attributes(self, Py_ssize_t t, Py_ssize_t count, const char *texts,
                            const Cell *cells, Encoder encoder) except -1:
        cdef Growing names = encoder.names
        cdef const Piece *piece = <const Piece *> self.pieces.data
        cdef const Piece *last = <const Piece *> (self.pieces.data + self.pieces.size)
        cdef const char *literals = self.literals.data
        cdef const Cell *cell
        cdef Py_ssize_t num_views = self.num_views, at
        cdef char *end = names.end()  # which stays in a register, as the buffer's own could not
        cdef bint wanted = True
        while piece != last:
            end = write(names, end, literals + piece.start, piece.size)
            at = t + piece.row
            if piece.view < 0:
                pass
            elif 0 <= at < count:
                cell = cells + at * num_views + piece.view
                end = write(names, end, texts + cell.start, cell.size)
                wanted &= piece.condition != OUTSIDE
            elif piece.condition == INSIDE:
                wanted = False
            else:
                end = write_edge(names, end, at if at < 0 else at - count + 1)
            if piece.ends_name:
                if wanted:
                    names.end_at(end)
                    encoder.end_attribute(1)
                else:
                    names.size = encoder.ends[encoder.num_waiting]
                end, wanted = names.end(), True
            piece += 1
        return 0


cdef inline char *write(Growing names, char *end, const char *text, Py_ssize_t size) except NULL:
    """Returns the new end. Most texts are short, and a copy of fixed size needs no call."""
    if size <= STRIDE and end + STRIDE <= names.data + names.capacity:
        memcpy(end, text, STRIDE)
        return end + size
    names.end_at(end)
    names.append(text, size)
    return names.end()


cdef char *write_edge(Growing names, char *end, Py_ssize_t distance) except NULL:
    """What CRF++ reads outside a sequence: _B-1 just before it and _B+1 just after it."""
    cdef char[STRIDE] edge
    memcpy(edge, b"_B-" if distance < 0 else b"_B+", 3)
    distance = max(distance, -distance)  # at most 99
    cdef Py_ssize_t size = 4 + (distance >= 10)
    edge[3] = <char> (c"0" + distance // 10)
    edge[size - 1] = <char> (c"0" + distance % 10)
    return write(names, end, edge, size)
