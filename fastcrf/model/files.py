"""Model files, in whichever format."""

import io
import os

from fastcrf.model import crfsuite_format, own_format
from fastcrf.model.contents import Contents
from fastcrf.model.saving import PathLike

FORMATS = {"fastcrf": own_format, "crfsuite": crfsuite_format}


def dumps(contents: Contents, format: str) -> bytes:
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
    data: bytes = FORMATS[format].dumps(contents)
    return data


def format_of(magic: bytes) -> str:
    """The format of a file that starts with these four bytes."""
    for name, format in FORMATS.items():
        if magic == format.MAGIC:
            return name
    found = f"it starts with {magic!r}" if magic else "it is empty"
    if magic.startswith(b"\x80"):
        found += ", as a pickle does; if you trust it, open it with pickle or joblib"
    raise ValueError(f"this is not a fastcrf model or a CRFsuite model: {found}")


def loads(data: bytes) -> Contents:
    contents: Contents = FORMATS[format_of(data[:4])].loads(data)
    return contents


def read(path: PathLike) -> tuple[Contents, str]:
    """A model, and the format that it was in."""
    # With a buffer of one byte, reading the rest needs no second copy of it.
    with io.BufferedReader(io.FileIO(os.fspath(path)), 1) as file:
        try:
            format = format_of(magic := file.read(4))  # before what may be gigabytes of other data
            if file.seekable():
                file.seek(0)
                magic = b""
            return loads(magic + file.read()), format
        except ValueError as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error.__cause__


def is_model(path: PathLike) -> bool:
    """Whether a file says that it is a model, of any version. It may yet be damaged."""
    with open(path, "rb") as file:
        return any(format.recognises(file) for format in FORMATS.values())
