"""Wapiti's model file, which is text. A string is a line of its size, a colon, it and a comma.

#mdl#TYPE#N     0 is maxent, 1 MEMM and 2 CRF; old files lack TYPE#
#rdr#P/C/A      then P strings, the patterns; A is 1 for --me, and old files lack /A
#qrk#K          then K strings, the labels
#qrk#O          then O strings, the attributes
N lines of place=weight, for the weights that are not 0
"""

import re

import numpy as np

from fastcrf._native.model.foreign_files import read_strings, read_weights
from fastcrf.model.contents import Contents, require
from fastcrf.model.foreign import Names, Parts, blamed_on_damage, contents_from, with_unix_lines

MAGIC = b"#mdl"

_HEADER = re.compile(rb"#mdl#(?:(\d)#)?(\d{1,18})\n#rdr#(\d{1,18})/\d+(?:/(\d))?\n")
_COUNT = re.compile(rb"#qrk#(\d{1,18})\n")
_SHORTEST_LINE = 4  # of strings or of weights


def loads(data: bytes, encoding: str | None = None) -> Contents:
    data = with_unix_lines(data)
    if not (header := _HEADER.match(data)):
        raise ValueError("the Wapiti model is truncated or corrupt within its header")
    kind, num_weights, num_patterns, is_maxent_input = header.groups()
    require(kind != b"1", "this Wapiti model is a MEMM, which is not supported; train a CRF")
    require(kind in (None, b"0", b"2"), "this Wapiti model is of an unknown type")
    require(
        is_maxent_input in (None, b"0"),
        "this Wapiti model is a maxent classifier of single lines (--me), which is not supported",
    )
    with blamed_on_damage("wapiti"):
        patterns, at = _strings(data, header.end(), int(num_patterns))
        labels, at = _counted_strings(data, at, "labels")
        attributes, at = _counted_strings(data, at, "attributes")
        count = _checked(int(num_weights), data, at)
        weights, places = np.empty(count), np.empty(count, np.int64)
        at = read_weights(data, at, weights, places)
        require(not data[at:].strip(), f"it has more than the {count:,} weights that it declares")
    parts = Parts("wapiti", labels.as_list(), patterns.as_list(), attributes, weights, places)
    return contents_from(parts, encoding)


def _counted_strings(data: bytes, at: int, name: str) -> tuple[Names, int]:
    if not (found := _COUNT.match(data, at)):
        raise ValueError(f"the count of its {name} is not where it should be")
    return _strings(data, found.end(), int(found[1]))


def _strings(data: bytes, at: int, count: int) -> tuple[Names, int]:
    spans = np.empty((_checked(count, data, at), 2), np.int64)
    return Names(data, spans), read_strings(data, at, spans)


def _checked(count: int, data: bytes, at: int) -> int:
    fits = count * _SHORTEST_LINE <= len(data) - at
    require(fits, f"it declares {count:,} lines, and has no room for them")
    return count
