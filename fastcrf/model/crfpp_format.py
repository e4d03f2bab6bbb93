"""CRF++'s model file, binary or as the text of ``crf_learn -t``.

Both have a header, the labels, the templates, each attribute's offset among the weights, and those.
In the text an empty line ends each part, and the offsets are lines. The binary form is
little-endian, with NUL after each string, a double-array trie of offsets, and float32 weights.
The cost factor is not used, as crf_test does not use it.
"""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.model.foreign_files import read_numbered_names, read_weights, spell_keys
from fastcrf.model.contents import Contents, require
from fastcrf.model.foreign import Names, Parts, blamed_on_damage, contents_from, with_unix_lines

_VERSION = 100
MAGIC = struct.pack("<I", _VERSION), b"vers"

_BINARY_HEADER = struct.Struct("<IidIII")  # version, 0, cost factor, weights, columns, trie's bytes
_TEXT_HEADER = re.compile(rb"version: (\d+)\ncost-factor: \S+\nmaxid: (\d{1,18})\nxsize: \d+\n\n")
_LINES = re.compile(rb"((?:[^\n]+\n)*+)\n")
# A trie can spell the square of its size. Real ones spell less than their size.
_MOST_TEXT_PER_BYTE = 64


def loads(data: bytes, encoding: str | None = None) -> Contents:
    with blamed_on_damage("crfpp"):
        parts = _read_binary(data) if data.startswith(MAGIC[0]) else _read_text(data)
    return contents_from(parts, encoding)


def _read_text(data: bytes) -> Parts:
    data = with_unix_lines(data)
    header = _TEXT_HEADER.match(data)
    if not header or header[1] != b"%d" % _VERSION:
        raise ValueError(f"it lacks the header of version {_VERSION}")
    labels, at = _lines(data, header.end())
    templates, at = _lines(data, at)
    at, found = read_numbered_names(data, at)
    rows = np.frombuffer(found, np.int64).reshape(-1, 3)
    rows = rows[rows[:, 0].argsort()]
    count = int(header[2])
    require(2 * count <= len(data) - at, f"it declares {count:,} weights, and has no room for them")
    at = read_weights(data, at, weights := np.empty(count))
    require(not data[at:].strip(), f"it has more than the {count:,} weights that it declares")
    with np.errstate(over="ignore"):
        rounded = weights.astype(np.float32)  # as in the binary form, with which CRF++ tags
    return _parts(labels, templates, Names(data, rows[:, 1:].copy()), rounded, rows[:, 0])


def _lines(data: bytes, at: int) -> tuple[list[bytes], int]:
    if not (found := _LINES.match(data, at)):
        raise ValueError("it ends among its labels or its templates")
    return found[1].split(b"\n")[:-1], found.end()


def _read_binary(data: bytes) -> Parts:
    require(len(data) >= _BINARY_HEADER.size, "it ends within its header")
    _, kind, _, count, _, trie_size = _BINARY_HEADER.unpack_from(data)
    require(kind == 0, f"it has the unknown type {kind}")
    labels, at = _strings(data, _BINARY_HEADER.size)
    templates, at = _strings(data, at)
    size = at + trie_size + 4 * count
    require(size == len(data), f"it declares {size:,} bytes, and has {len(data):,}")
    require(trie_size % 8 == 0, "its trie has part of a cell")

    cells = np.require(np.frombuffer(data, "<i4", trie_size // 4, at), np.int32, "A").reshape(-1, 2)
    bases, checks = cells.T
    leaves = np.flatnonzero(bases < 0).astype(np.int64)
    leaves = leaves[checks[leaves] == leaves]
    offsets = -1 - bases[leaves].astype(np.int64)
    order, spans = offsets.argsort(), np.empty((len(leaves), 2), np.int64)
    text = spell_keys(cells, leaves, _MOST_TEXT_PER_BYTE * len(data), spans)
    weights = np.require(np.frombuffer(data, "<f4", count, at + trie_size), np.float32, "A")
    return _parts(labels, templates, Names(text, spans[order]), weights, offsets[order])


def _strings(data: bytes, at: int) -> tuple[list[bytes], int]:
    end = at + 4 + int.from_bytes(data[at : at + 4], "little")
    require(end <= len(data), "it ends among its labels or its templates")
    return list(filter(None, data[at + 4 : end].split(b"\0"))), end


def _parts(
    labels: list[bytes], templates: list[bytes], attributes: Names, weights: NDArray[Any],
    offsets: NDArray[np.int64],
) -> Parts:  # fmt: skip
    require(templates, "it has no templates")
    require(not attributes.start_with(b"ub*").any(), "an attribute starts with neither U nor B")
    return Parts("crfpp", labels, templates, attributes, weights, offsets=offsets)
