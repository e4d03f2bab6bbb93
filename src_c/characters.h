/* Reads the characters of a str where they lie, and writes them as UTF-8.
 *
 * The limited API has no way to read them. It can copy them out, which for a short attribute costs
 * more than looking the attribute up, or give their UTF-8, which stays in the user's string for as
 * long as that lives. But the layout of a str is fixed for all releases of one version of CPython,
 * whose own macros compile it into other extensions. So this repeats cpython/unicodeobject.h for
 * the versions that were compared with it, and declines on any other.
 */
#ifndef FASTCRF_CHARACTERS_H
#define FASTCRF_CHARACTERS_H

#include <Python.h>
#include <stdint.h>
#include <string.h>

#include "simd/compiler.h"

#if defined(PYPY_VERSION) || defined(GRAALVM_PYTHON) || defined(Py_GIL_DISABLED)
#define IS_LAYOUT_KNOWN 0
#else
#define IS_LAYOUT_KNOWN (Py_Version < 0x030F0000) /* from 3.11 to 3.14 */
#endif

typedef struct {
    PyObject object;
    Py_ssize_t length;
    Py_hash_t hash;
    struct {
        unsigned interned : 2, width : 3, is_compact : 1, is_ascii : 1;
    } state;
} StrHead;

typedef struct {
    const void *data; /* NULL where they cannot be read in place */
    Py_ssize_t length;
    int width; /* of a character, in bytes */
    int is_ascii;
} Characters;

/* For any object. */
INLINE Characters characters_of(PyObject *text) {
    if (!IS_LAYOUT_KNOWN || !(PyUnicode_CheckExact(text) || PyUnicode_Check(text)))
        return (Characters){NULL};
    /* After the head come a pointer and a length for the UTF-8, unless the str is compact ASCII.
     * Python 3.11 has the same for wide characters, and that pointer in any case. Then come the
     * characters, or in a str that is not compact, such as one of a subclass, a pointer to them. */
    const StrHead *head = (const StrHead *)text;
    const int has_wide = Py_Version < 0x030C0000;
    void *const *rest = (void *const *)(head + 1);
    if (head->state.is_compact && head->state.is_ascii)
        return (Characters){rest + has_wide, head->length, 1, 1};
    rest += 2 + 2 * has_wide;
    const void *data = head->state.is_compact ? (const void *)rest : *rest;
    return (Characters){data, head->length, head->state.width, head->state.is_ascii};
}

/* For piece <= size < 4 * piece: four moves, which overlap as much as they must. */
INLINE void copy_pieces(char *out, const char *text, size_t size, size_t piece) {
    const size_t last = size - piece, second = size / (2 * piece) * piece, third = last - second;
    memcpy(out, text, piece);
    memcpy(out + second, text + second, piece);
    memcpy(out + third, text + third, piece);
    memcpy(out + last, text + last, piece);
}

/* memcpy would be a call, and would branch on more sizes, which words have at random. */
INLINE char *copy_text(char *out, const char *text, size_t size) {
    if (4 <= size && size < 16) copy_pieces(out, text, size, 4);
    else if (1 <= size && size < 4) copy_pieces(out, text, size, 1);
    else if (16 <= size && size < 32) copy_pieces(out, text, size, 8);
    else memcpy(out, text, size);
    return out + size;
}

/* A lone surrogate is written like any other character, as by "surrogatepass". */
INLINE char *write_character(char *out, uint32_t code) {
    if (code < 0x80) {
        *out++ = code;
        return out;
    }
    if (code < 0x800) {
        *out++ = 0xC0 | code >> 6;
    } else {
        if (code < 0x10000) {
            *out++ = 0xE0 | code >> 12;
        } else {
            *out++ = 0xF0 | code >> 18;
            *out++ = 0x80 | (code >> 12 & 0x3F);
        }
        *out++ = 0x80 | (code >> 6 & 0x3F);
    }
    *out++ = 0x80 | (code & 0x3F);
    return out;
}

/* Returns the end of what it wrote, which is at most four bytes for a character. */
INLINE char *write_utf8(char *out, Characters text) {
    if (text.is_ascii) return copy_text(out, text.data, text.length);
#define WRITE_ALL(type)                          \
    for (Py_ssize_t i = 0; i < text.length; i++) \
        out = write_character(out, ((const type *)text.data)[i])
    if (text.width == 2) WRITE_ALL(uint16_t);
    else if (text.width == 1) WRITE_ALL(uint8_t);
    else WRITE_ALL(uint32_t);
#undef WRITE_ALL
    return out;
}

#endif
