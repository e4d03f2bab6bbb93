"""Cuts raw text into tokens. It knows Unicode's categories, and nothing of any language.

Every character but white space is in exactly one token.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free
from libc.stdint cimport int64_t, uint8_t, uint32_t

from fastcrf._native.encoding.growing cimport Growing

import unicodedata


cdef extern from "Python.h":
    uint32_t *PyUnicode_AsUCS4Copy(object text) except NULL  # it ends with a 0
    object PyUnicode_Substring(object text, Py_ssize_t start, Py_ssize_t end)


cdef enum:
    WORDS, CHARACTERS, SPACES

TOKENIZERS = {"words": WORDS, "characters": CHARACTERS, "spaces": SPACES}

# The kinds of character, a bit each.
cdef enum:
    SPACE = 1
    LETTER = 2
    DIGIT = 4
    MARK = 8                    # belongs to the character before it
    IDEOGRAPH = 16              # or kana: a letter of a script that has no spaces between words
    FLAG = 32                   # half of a country's flag
    SYMBOL = 64
    IN_WORD = LETTER | DIGIT | MARK

cdef enum:
    JOINER = 0x200D             # a mark that also makes one emoji of two
    LONGEST_MAILBOX = 64        # the part of an email address before the @
    TOKENS_BETWEEN_SIGNALS = 4096

cdef uint8_t[0x110000] KINDS    # 0 until the character is first met


cdef uint8_t look_up_kind(uint32_t code) except 0:
    character = chr(code)
    category = unicodedata.category(character)
    is_skin_tone, is_flag_tag = 0x1F3FB <= code <= 0x1F3FF, 0xE0020 <= code <= 0xE007F
    is_glue = character in "\N{SOFT HYPHEN}\N{WORD JOINER}\u200c\u200d"  # the zero-width joiners
    if character.isspace():
        return SPACE
    if category.startswith("M") or is_glue or is_skin_tone or is_flag_tag:
        return MARK
    if character.isdecimal():
        return DIGIT
    if character.isalnum() or character == "_":
        is_wide = unicodedata.east_asian_width(character) == "W"
        return IDEOGRAPH if is_wide and "HANGUL" not in unicodedata.name(character, "") else LETTER
    return FLAG if 0x1F1E6 <= code <= 0x1F1FF else SYMBOL


cdef inline uint32_t before(const uint32_t *at) noexcept:
    return (at - 1)[0]


cdef inline const uint32_t *past(const uint32_t *at, int kinds) noexcept:
    while KINDS[at[0]] & kinds:
        at += 1
    return at


# Each function below takes the start of a token and returns its end. The 0 after the text is a
# symbol, at which they all stop.

cdef const uint32_t *end_of_word(const uint32_t *at) noexcept:
    """Letters and digits, with their marks. A number may have inner points: 1,024.5 or 9:30."""
    while True:
        at = past(at, IN_WORD)
        if not (at[0] in b".,:" and KINDS[before(at)] == DIGIT and KINDS[at[1]] == DIGIT):
            return at
        at += 1


cdef const uint32_t *end_of_link(const uint32_t *start, const uint32_t *at) noexcept:
    """Of a web address, without the punctuation after it; or NULL. Its first word ends `at`."""
    cdef bint is_www = at - start == 3 and start[0] in b"wW" and start[1] == start[2] in b"wW"
    cdef bint is_protocol = at[0] == c":" and at[1] == c"/" and at[2] == c"/"
    if not (is_protocol or (is_www and at[0] == c".")):
        return NULL
    while KINDS[at[0]] & IN_WORD or (c" " < at[0] <= c"~" and at[0] not in b'<>"'):
        at += 1
    while KINDS[before(at)] == SYMBOL and before(at) != c"/":
        at -= 1
    return at


cdef const uint32_t *end_of_email(const uint32_t *start, const uint32_t *at) noexcept:
    """Likewise, of an email address."""
    while at[0] in b".+-" and KINDS[at[1]] & IN_WORD and at - start < LONGEST_MAILBOX:
        at = past(at + 1, IN_WORD)
    if at[0] != c"@":
        return NULL
    cdef bint has_dot = False
    at = past(at + 1, IN_WORD)
    while at[0] in b".-" and KINDS[before(at)] & IN_WORD and KINDS[at[1]] & IN_WORD:
        has_dot |= at[0] == c"."
        at = past(at + 1, IN_WORD)
    return at if has_dot else NULL


cdef const uint32_t *end_of_symbol(const uint32_t *start) noexcept:
    """One character with its marks, a whole emoji, or a run such as ... or !!!"""
    cdef const uint32_t *at = start + 1
    at += KINDS[start[0]] == KINDS[at[0]] == FLAG
    while at[0] == start[0] and at[0] in b".!?-":
        at += 1
    while before(at := past(at, MARK)) == JOINER and at[0] > 127 and KINDS[at[0]] == SYMBOL:
        at += 1
    return at


@cython.final
cdef class Tokenizer:
    """Cuts any number of texts, and keeps their tokens' offsets."""

    cdef int rule
    cdef Growing offsets

    def __cinit__(self, str name not None):
        self.rule, self.offsets = TOKENIZERS[name], Growing()

    def cut(self, text):
        """The tokens of a str."""
        cdef uint32_t *characters = PyUnicode_AsUCS4Copy(text)
        try:
            return self.cut_characters(text, characters, str.__len__(text))
        finally:
            PyMem_Free(characters)

    def take_offsets(self):
        """The int64 start and end of each token that was cut since the last call."""
        return self.offsets.take()

    cdef list cut_characters(self, object text, const uint32_t *first, Py_ssize_t length):
        cdef const uint32_t *start = first
        cdef const uint32_t *end
        cdef int64_t[2] offsets
        cdef list tokens = []
        cdef uint32_t code
        for code in first[:length + 1]:
            if not KINDS[code]:
                KINDS[code] = look_up_kind(code)
        while (start := past(start, SPACE)) < first + length:
            end = self.end_of_token(start, first + length)
            offsets[0], offsets[1] = start - first, end - first
            self.offsets.append(offsets, sizeof(offsets))
            tokens.append(PyUnicode_Substring(text, offsets[0], offsets[1]))
            if len(tokens) % TOKENS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
            start = end
        return tokens

    cdef const uint32_t *end_of_token(self, const uint32_t *start, const uint32_t *limit) noexcept:
        cdef const uint32_t *at = start + 1
        if self.rule == WORDS:
            if KINDS[start[0]] & (LETTER | DIGIT):
                at = end_of_word(start)
                return end_of_link(start, at) or end_of_email(start, at) or at
            return end_of_symbol(start)
        while self.rule == SPACES and at < limit and KINDS[at[0]] != SPACE:
            at += 1
        return at
