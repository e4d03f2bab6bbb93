"""Model files, in whichever format."""

import io
import os

from fastcrf.model import crfpp_format, crfsuite_format, own_format, wapiti_format
from fastcrf.model.contents import Contents
from fastcrf.model.saving import PathLike

FORMATS = {"fastcrf": own_format, "crfsuite": crfsuite_format}
# These are only read. They do not say what encoding their text has.
FOREIGN_FORMATS = {"wapiti": wapiti_format, "crfpp": crfpp_format}

_ADVICE = {
    b"\x80": "as a pickle does; if you trust it, open it with pickle or joblib",
    b"\x1f\x8b": "as gzip's files do; unpack it first",
}


def dumps(contents: Contents, format: str) -> bytes:
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
    data: bytes = FORMATS[format].dumps(contents)
    return data


def format_of(start: bytes) -> str:
    """The format of a file that starts with these four bytes."""
    for name, format in (FORMATS | FOREIGN_FORMATS).items():
        if start.startswith(format.MAGIC):
            return name
    found = f"it starts with {start!r}" if start else "it is empty"
    found += "".join(f", {advice}" for magic, advice in _ADVICE.items() if start.startswith(magic))
    raise ValueError(
        f"this is not a fastcrf model or a CRFsuite model, nor one of Wapiti or CRF++: {found}"
    )


def loads(data: bytes, encoding: str | None = None) -> Contents:
    format = format_of(data[:4])
    contents: Contents = (
        FORMATS[format].loads(data)
        if format in FORMATS
        else FOREIGN_FORMATS[format].loads(data, encoding)
    )
    return contents


def read(path: PathLike, encoding: str | None = None) -> tuple[Contents, str]:
    """A model, and the format that it was in."""
    # With a buffer of one byte, reading the rest needs no second copy of it.
    with io.BufferedReader(io.FileIO(os.fspath(path)), 1) as file:
        try:
            format = format_of(magic := file.read(4))  # before what may be gigabytes of other data
            if file.seekable():
                file.seek(0)
                magic = b""
            return loads(magic + file.read(), encoding), format
        except ValueError as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error.__cause__


def is_foreign(path: PathLike) -> bool:
    """Whether a file starts as a model of Wapiti or CRF++ does."""
    with open(path, "rb") as file:
        start = file.read(4)
    return any(start.startswith(format.MAGIC) for format in FOREIGN_FORMATS.values())


def is_model(path: PathLike) -> bool:
    """Whether a file says that it is a model that fastcrf could have written, and so may replace.

    It may be of any version, and may yet be damaged.
    """
    with open(path, "rb") as file:
        return any(format.recognises(file) for format in FORMATS.values())
