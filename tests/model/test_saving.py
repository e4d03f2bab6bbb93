"""Who may read and write a model, before and after it is replaced."""

import os
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import fastcrf

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes and owners")
IS_ROOT = os.name == "posix" and os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs to make files of another owner")
NOBODY, TEAM = 65534, 4321

MODEL = fastcrf.train([[["a"], ["b"]]], [["A", "B"]])


@pytest.fixture
def path():
    """A saved model, in a folder that anyone may write to."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        MODEL.save(path := Path(folder, "model"))
        yield path
    os.umask(umask)


@contextmanager
def unprivileged():
    if IS_ROOT:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if IS_ROOT:
            os.seteuid(0)


def mode_of(path):
    return os.stat(path).st_mode & 0o777


def test_a_new_file_follows_the_umask(path):
    assert mode_of(path) == 0o644


def test_a_private_models_draft_is_never_open_to_others(path, monkeypatch):
    def open_and_look(*arguments, really_open=os.open):
        modes.append(mode_of(descriptor := really_open(*arguments)))
        return descriptor

    modes = []
    path.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", open_and_look)
        patch.setattr(os, "fsync", lambda descriptor: modes.append(mode_of(descriptor)))
        MODEL.save(path)
    assert [*modes, mode_of(path)] == [0o600] * 3


def test_a_read_only_file_stays_and_is_refused_before_a_fit(path):
    path.write_text("precious")
    path.chmod(0o444)
    with unprivileged():
        with pytest.raises(PermissionError, match="read-only"):
            MODEL.save(path)
        with pytest.raises(PermissionError, match="read-only"):
            fastcrf.train(None, None, checkpoint=path)
    assert path.read_text() == "precious"


def test_the_time_of_change_is_the_new_files(path):
    os.utime(path, (0, 0))
    MODEL.save(path)
    assert path.stat().st_mtime > 0


@needs_root
def test_root_keeps_the_owner_and_the_group(path):
    os.chown(path, NOBODY, TEAM)
    path.chmod(0o640)
    MODEL.save(path)
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (NOBODY, TEAM, 0o640)


@needs_root
def test_a_group_that_cannot_be_kept_hands_its_access_to_no_other(path):
    os.chown(path, NOBODY, TEAM)
    path.chmod(0o660)
    with unprivileged():
        MODEL.save(path)
    assert path.stat().st_gid != TEAM
    assert mode_of(path) == 0o600


def test_a_file_gains_no_access_from_its_folders_default_list(path):
    owner, user, group, mask, others, nobody_in_particular = 1, 2, 4, 16, 32, 2**32 - 1
    entries = [(tag, 4, nobody_in_particular) for tag in (owner, group, mask, others)]
    entries.insert(1, (user, 4, NOBODY))
    default = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    try:
        os.setxattr(path.parent, "system.posix_acl_default", default)
    except (AttributeError, OSError):
        pytest.skip("needs Linux's access lists")
    MODEL.save(fresh := path.with_name("fresh"))
    MODEL.save(path)
    assert ["system.posix_acl_access" in os.listxattr(each) for each in (fresh, path)] == [1, 0]


def test_a_name_that_ends_with_a_slash_is_a_folder(tmp_path):
    with pytest.raises(IsADirectoryError):
        MODEL.save(f"{tmp_path}/models/")
