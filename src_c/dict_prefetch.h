/* Asks for a dict's table, keys and values ahead of their turn. No result depends on this.
 *
 * PyDict_Next cannot do it, since it waits for each key's hash. So this repeats the head of
 * internal/pycore_dict.h, for the versions of CPython in characters.h, and does nothing on others.
 */
#ifndef FASTCRF_DICT_PREFETCH_H
#define FASTCRF_DICT_PREFETCH_H

#include "characters.h"

typedef struct {
    Py_ssize_t references;
    uint8_t log2_size, log2_index_bytes, kind;
    uint32_t version;
    Py_ssize_t usable, entries;
} DictTable; /* then come the indices, and then two or three words for each entry */

typedef struct {
    PyObject object;
    Py_ssize_t used;
    uint64_t version;
    const DictTable *table;
} DictHead;

/* A string's header and its text often lie in two cache lines. */
INLINE void prefetch_object(const void *object) {
    PREFETCH(object);
    PREFETCH((const char *)object + 64);
}

/* These two take any object. */
INLINE void prefetch_dict_table(PyObject *dict) {
    if (!IS_LAYOUT_KNOWN || !PyDict_CheckExact(dict)) return;
    prefetch_object(((const DictHead *)dict)->table);
    prefetch_object((const char *)((const DictHead *)dict)->table + 128);
}

INLINE void prefetch_dict_items(PyObject *dict) {
    if (!IS_LAYOUT_KNOWN || !PyDict_CheckExact(dict)) return;
    const DictTable *table = ((const DictHead *)dict)->table;
    if (table->entries != ((const DictHead *)dict)->used) return; /* some were deleted */
    const char *indices = (const char *)(table + 1);
    void *const *words = (void *const *)(indices + ((size_t)1 << table->log2_index_bytes));
    for (Py_ssize_t i = 0; i < 2 * table->entries; i++)
        prefetch_object(words[i]);
}

#endif
