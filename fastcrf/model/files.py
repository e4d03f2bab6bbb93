"""Reads and writes model files."""

import io
import os

from fastcrf.model import crfsuite_format, own_format
from fastcrf.model.contents import Contents

PathLike = str | os.PathLike[str]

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


def check_writable(path: PathLike) -> None:
    """Raise now what saving would raise later, as far as that can be known."""
    name, folder = os.fspath(path), os.path.dirname(os.path.realpath(path))
    if os.path.isdir(os.path.realpath(path)):
        raise IsADirectoryError(f"cannot save {name}: it is a folder")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save {name}: there is no folder {folder}")
    if not os.access(path if _is_stream(path) else folder, os.W_OK):
        raise PermissionError(f"cannot save {name}: there is no permission to write in {folder}")


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def write_atomically(path: PathLike, data: bytes) -> None:
    """Leave either the old file or the whole new one, whatever happens."""
    check_writable(path)
    if _is_stream(path):  # a pipe or a device is not replaced
        with open(path, "wb") as file:
            file.write(data)
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastcrf-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            os.chmod(draft, os.stat(target).st_mode)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
