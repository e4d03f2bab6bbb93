"""Writes a file so that neither a crash nor the act of replacing it loses anything."""

import os
import shutil
from contextlib import suppress

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise now what saving would raise later, as far as that can be known."""
    name, folder = os.fspath(path), os.path.dirname(os.path.realpath(path))
    if os.path.isdir(os.path.realpath(path)) or not os.path.basename(name):
        raise IsADirectoryError(f"cannot save {name}: it is a folder")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save {name}: there is no folder {folder}")
    if os.path.exists(path) and not _may_write(path):  # renaming over it would not ask
        raise PermissionError(f"cannot save {name}: the file is read-only")
    if not (_is_stream(path) or _may_write(folder)):
        raise PermissionError(f"cannot save {name}: there is no permission to write in {folder}")


def write_atomically(path: PathLike, data: bytes) -> None:
    """Leave either the old file or the whole new one, whatever happens."""
    check_writable(path)
    if _is_stream(path):  # a pipe or a device is not replaced
        with open(path, "wb") as file:
            file.write(data)
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastcrf-{os.urandom(6).hex()}.tmp")
    # Whoever opens the draft keeps that access, so it is private until it has the old file's.
    replaces = os.path.exists(target)
    mode = 0o600 if replaces else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if replaces:
                _copy_access(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def _copy_access(old: str, new: str) -> None:
    """The owner, the group, the mode and any access list, as far as we may set them."""
    wanted = os.stat(old)
    if hasattr(os, "chown"):
        for owner, group in [(-1, wanted.st_gid), (wanted.st_uid, -1)]:  # only root may give away
            with suppress(OSError):
                os.chown(new, owner, group)
    if hasattr(os, "removexattr"):
        with suppress(OSError):  # the access list that the draft inherited from its folder
            os.removexattr(new, "system.posix_acl_access")
    with suppress(PermissionError):  # some file systems have no modes
        if os.stat(new).st_gid == wanted.st_gid:
            shutil.copystat(old, new)
        else:  # what the old group could do is not for ours, which gets what everybody had
            os.chmod(new, wanted.st_mode & 0o707 | (wanted.st_mode & 0o007) << 3)


def _may_write(path: PathLike) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)
