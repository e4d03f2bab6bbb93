"""Expands feature templates over a sequence, straight into an encoder's buffer of names.

A view is a column after some functions, such as the last three letters of the lower-cased word.
Each token's views are worked out once, and its neighbours' attributes only copy the bytes.
A prefix or a suffix shares the bytes of its source.
"""

cimport cython
from libc.string cimport memchr, memcpy

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.encoder cimport *
from fastcrf._native.encoding.regex cimport Match, Regex
from fastcrf._native.encoding.rows cimport Cell, Rows
from fastcrf._native.encoding.vocabulary cimport decode_name


cdef enum:
    COLUMN, LOWER, PREFIX, SUFFIX, SHAPE, ASCII_LOWER, TEST, MATCH

cdef enum:
    ANYWHERE, INSIDE, OUTSIDE

cdef enum:
    STRIDE = 16                 # bytes that may be read from the start of any text

FUNCTIONS = {"column": COLUMN, "lower": LOWER, "prefix": PREFIX, "suffix": SUFFIX, "shape": SHAPE,
             "ascii_lower": ASCII_LOWER, "test": TEST, "match": MATCH}
CONDITIONS = {"": ANYWHERE, "inside": INSIDE, "outside": OUTSIDE}


cdef struct View:
    # A column as it is, or a function of an earlier view.
    int function
    Py_ssize_t source           # the column, or that view
    Py_ssize_t argument         # the characters of a prefix or a suffix, or a regex's number


cdef struct Piece:
    # Some literal text, and then a view of the token `row` places on.
    Py_ssize_t start, size
    Py_ssize_t view             # -1 for none
    Py_ssize_t row
    bint is_absolute            # row 1 is then the first token, and -1 the last
    Py_ssize_t markers          # where those of its view start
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


cdef inline Cell new_cell(Growing texts, object text) except *:
    """Of a str, or of bytes, which then count as characters."""
    cdef Py_ssize_t start = texts.size
    texts.append_text(text)
    return Cell(start, texts.size - start, texts.size - start == len(text))


cdef Cell rewritten(Growing texts, Cell cell, int function) except *:
    """In lower case, or as its shape. ASCII needs no Python string for either."""
    if not cell.is_ascii and function != ASCII_LOWER:
        text = decode_name(texts.data + cell.start, cell.size)
        return new_cell(texts, text.lower() if function == LOWER else shape_of(text))
    cdef Py_ssize_t start = texts.size, size = 0, i
    cdef char *out = texts.extend(cell.size)
    cdef const char *source = texts.data + cell.start
    if function != SHAPE:
        for i in range(cell.size):
            out[i] = source[i] + (c"a" - c"A") * (c"A" <= source[i] <= c"Z")
        return Cell(start, cell.size, cell.is_ascii)
    for i in range(cell.size):
        out[size] = class_of_ascii(source[i])
        size += size < 2 or not out[size] == out[size - 1] == out[size - 2]
    return Cell(start, size, True)


cdef inline Cell shortened(const char *texts, Cell cell, const View *view) noexcept:
    """To a prefix or a suffix."""
    cdef Py_ssize_t size = min(view.argument, cell.size), characters = 0
    cdef const char *text = texts + cell.start
    if not cell.is_ascii:
        size = 0
        while size < cell.size and characters < view.argument:
            size += 1  # and count a character when the cut would not be inside one
            characters += size == cell.size or not is_continuation(
                text[size if view.function == PREFIX else cell.size - size])
    return Cell(cell.start + (cell.size - size) * (view.function == SUFFIX), size, cell.is_ascii)


cdef Cell searched(Growing texts, Cell cell, Regex regex, int function) except *:
    """The match, or whether there is one."""
    cdef Match match = regex.find(texts.data + cell.start, cell.size)
    if function == TEST:
        return new_cell(texts, "false" if match.start < 0 else "true")
    if match.start + match.size <= cell.size:
        return Cell(cell.start + max(match.start, 0), match.size, cell.is_ascii)
    # Past the text Wapiti finds a NUL, which ends the attribute's name.
    cdef Cell copy = Cell(texts.size, match.size, cell.is_ascii)
    cdef char *out = texts.extend(match.size)
    memcpy(out, texts.data + cell.start + match.start, match.size - 1)
    out[match.size - 1] = 0
    return copy


cdef inline bint is_continuation(char byte) noexcept:
    return byte & 0xC0 == 0x80


@cython.final
cdef class Expander:
    """Compiled templates. It never changes, so threads may share it.

    `views` holds (function, source, argument). `pieces` holds (text, view, row, is_absolute,
    condition, ends_name). The templates read a token's first `used` columns, of from `fewest` to
    `most`.

    Outside the sequence a view reads one of the `markers`. Their first half is for the places
    before it and the rest for those after, in order; the outermost go on for ever. Only the
    functions of Wapiti's macros apply to them.
    """

    cdef Growing views, literals, pieces, markers
    cdef list regexes
    cdef bint ends_at_nul
    cdef Py_ssize_t num_views, margin, used, fewest, most

    def __cinit__(self, list views, list pieces, list markers, list regexes, Py_ssize_t used,
                  Py_ssize_t fewest, Py_ssize_t most):
        cdef View view
        cdef Piece piece
        self.num_views, self.used, self.fewest, self.most = len(views), used, fewest, most
        self.views, self.literals, self.pieces = Growing(), Growing(), Growing()
        self.markers, self.margin, self.regexes = Growing(), len(markers) // 2, regexes
        self.ends_at_nul = any([(<Regex?> regex).overcounts for regex in regexes])
        for text in markers:
            self.add_marker(new_cell(self.literals, text))
        first_markers = []
        for view.function, view.source, view.argument in views:
            self.views.append(&view, sizeof(View))
            first = 0 if view.function == COLUMN else first_markers[view.source]
            if view.function in (ASCII_LOWER, TEST, MATCH):
                first = self.add_markers_through(&view, first)
            first_markers.append(first)
        for text, *fields in pieces:
            piece.view, piece.row, piece.is_absolute, piece.condition, piece.ends_name = fields
            piece.start = self.literals.size
            self.literals.append_text(text)
            piece.size = self.literals.size - piece.start
            piece.markers = 0 if piece.view < 0 else first_markers[piece.view]
            self.pieces.append(&piece, sizeof(Piece))
        self.literals.extend(STRIDE)

    cdef int add_marker(self, Cell cell) except -1:
        return self.markers.append(&cell, sizeof(Cell))

    cdef Py_ssize_t add_markers_through(self, const View *view, Py_ssize_t source) except -1:
        """What a view makes of those from `source` on. Returns where they start."""
        cdef Py_ssize_t first = self.markers.size // sizeof(Cell), i
        for i in range(source, source + 2 * self.margin):
            self.add_marker(self.viewed(self.literals, (<Cell *> self.markers.data)[i], view))
        return first

    cdef inline Cell viewed(self, Growing texts, Cell source, const View *view) except *:
        if view.function == PREFIX or view.function == SUFFIX:
            return shortened(texts.data, source, view)
        if view.function == TEST or view.function == MATCH:
            return searched(texts, source, self.regexes[view.argument], view.function)
        return rewritten(texts, source, view.function)

    def takes(self, Rows rows not None):
        """Whether they have a number of columns that `columns_of` would accept."""
        return self.fewest <= rows.width <= self.most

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

    def expand(self, columns, Encoder encoder not None):
        """Add a sequence: its `Rows`, or `columns_of` it and then any that lexicons made."""
        cdef Rows rows = columns if type(columns) is Rows else None
        cdef Py_ssize_t count = len(columns[0]) if rows is None else rows.count, t
        cdef Growing texts = Growing(), all_cells = Growing()
        if rows is not None:
            texts.append(rows.memory.data, rows.memory.size)
        cdef Cell *cells = <Cell *> all_cells.extend(count * self.num_views * sizeof(Cell))
        for t in range(count):
            self.fill_cells(cells + t * self.num_views, columns, rows, t, texts)
            if (t + 1) % TOKENS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
        texts.extend(STRIDE)
        for t in range(count):
            self.add_attributes(t, count, texts.data, cells, encoder)
            encoder.end_token()
        encoder.look_up()

    @cython.boundscheck(True)
    cdef int fill_cells(self, Cell *cells, object columns, Rows rows, Py_ssize_t t,
                        Growing texts) except -1:
        cdef const View *view = <const View *> self.views.data
        cdef Py_ssize_t i
        for i in range(self.num_views):
            if view.function != COLUMN:
                cells[i] = self.viewed(texts, cells[view.source], view)
            elif rows is None:
                cells[i] = new_cell(texts, (<list?> (<list?> columns)[view.source])[t])
            else:
                check_size(rows.width, view.source + 1)
                cells[i] = rows.cells_of(t)[view.source]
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
            if piece.is_absolute:
                at = count + piece.row if piece.row < 0 else piece.row - 1
            if piece.view < 0:
                pass
            elif 0 <= at < count:
                cell = cells + at * num_views + piece.view
                end = write(names, end, texts + cell.start, cell.size)
                wanted &= piece.condition != OUTSIDE
            elif piece.condition == INSIDE:
                wanted = False
            else:
                at = max(at, -self.margin) if at < 0 else min(at - count, self.margin - 1)
                cell = <const Cell *> self.markers.data + piece.markers + self.margin + at
                end = write(names, end, literals + cell.start, cell.size)
            if piece.ends_name:
                if wanted:
                    names.end_at(self.end_of_name(encoder, end) if self.ends_at_nul else end)
                    encoder.end_attribute(1)
                else:
                    names.size = encoder.ends[encoder.num_waiting]
                end, wanted = names.end(), True
            piece += 1
        return 0

    cdef char *end_of_name(self, Encoder encoder, char *end) noexcept:
        cdef char *start = encoder.names.data + encoder.ends[encoder.num_waiting]
        cdef char *nul = <char *> memchr(start, 0, end - start)
        return nul if nul else end


cdef inline char *write(Growing names, char *end, const char *text, Py_ssize_t size) except NULL:
    """Returns the new end. Most texts are short, and a copy of fixed size needs no call."""
    if size <= STRIDE and end + STRIDE <= names.data + names.capacity:
        memcpy(end, text, STRIDE)
        return end + size
    names.end_at(end)
    names.append(text, size)
    return names.end()
