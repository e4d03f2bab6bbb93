"""fastcrf's model file.

Checksums stop almost every mutation of a real file. So an input that is not a zip archive is taken
for the arrays' contents, end to end, and wrapped in a sound archive.
"""

import io
import math
from collections.abc import Iterator

import numpy as np

from fastcrf.model.own_format import _DTYPES, MAGIC
from tools.fuzz.models import check_file, saved, trained

SEPARATOR = b"<next>"


def seeds() -> Iterator[bytes]:
    named = trained(constraints="BIO", start_end=True)
    text = trained([[("Ada", "N")]], [["O"]], templates="U:%x[0,0|lower]/%x[-1,*]\nB")
    knowledge = {"lexicons": {"x": ["Ada", "A. Lee"]}, "vectors": {"ada": [1, 2], "é": [3, 0]}}
    knowing = trained([[("Ada", "N"), ("é", "V")]], [["B-X", "O"]], **knowledge)
    arrays_alone = trained([np.eye(2)], [[3, 4]], edge_attributes=["1"])
    patterns = {"templates": '*%m[0,0,"^.?"]\nb', "template_syntax": "wapiti"}
    wapitis = trained([[("Ada", "N"), ("é", "V")]], [["B-X", "O"]], **patterns)
    for model in [named, text, knowing.with_bias({"O": 1}), arrays_alone, wapitis]:
        yield (file := saved(model))
        with np.load(io.BytesIO(file)) as arrays:
            yield SEPARATOR.join(bytes(arrays.get(name, b"")) for name in _DTYPES)


def check(data: bytes) -> None:
    check_file(data if data.startswith(MAGIC) else _archive(data))


def _archive(data: bytes) -> bytes:
    arrays = {}
    for (name, dtype), part in zip(_DTYPES.items(), data.split(SEPARATOR), strict=False):
        array = np.frombuffer(part, dtype, len(part) // np.dtype(dtype).itemsize)
        side = math.isqrt(len(array))
        is_matrix = name.endswith("transitions") or name == "vectors"
        arrays[name] = array[: side * side].reshape(side, side) if is_matrix else array
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
