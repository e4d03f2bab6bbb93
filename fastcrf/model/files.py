"""Reads and writes model files."""

import os

from fastcrf.model import own_format
from fastcrf.model.contents import Contents

PathLike = str | os.PathLike[str]


def read(path: PathLike) -> Contents:
    with open(os.fspath(path), "rb") as file:
        magic = file.read(4)
        try:
            if magic != own_format.MAGIC:
                found = f"it starts with {magic!r}" if magic else "it is empty"
                raise ValueError(f"this is not a fastcrf model: {found}")
            return own_format.loads(magic + file.read())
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
