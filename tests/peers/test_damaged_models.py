"""A damaged model of Wapiti or CRF++ gives a ValueError or a working model, in little memory."""

import re
import struct
from contextlib import suppress

import pytest

import fastcrf
from fastcrf.model import files
from tests.model.test_damaged_files import little_memory, mutated  # noqa: F401
from tests.peers.cases import SAVED

pytestmark = pytest.mark.filterwarnings("ignore:the model (was not trained on|knows)")

NAMES = ["wapiti.model", "crfpp.model", "crfpp.model.txt"]
WAPITI, BINARY, TEXT = ((SAVED / name).read_bytes() for name in NAMES)
each_file = pytest.mark.parametrize("data", [WAPITI, BINARY, TEXT], ids=NAMES)


@each_file
def test_a_cut_file_is_refused(data, rng):
    for size in [*range(4, 40), *rng.integers(40, len(data), 40), len(data) - 1]:
        with pytest.raises(ValueError, match="truncated or corrupt"):
            files.loads(data[:size])


@each_file
def test_a_mutated_file_is_refused_or_works(data, rng):
    opened = 0
    for _ in range(60):
        with suppress(ValueError):
            model = fastcrf.Model(files.loads(bytes(mutated(data, rng))))
            assert len(model.predict([[("2", "d"), ("eggs", "x")]])[0]) == 2
            opened += 1
    assert 0 < opened < 60


def changed(data, pattern, text):
    return re.sub(pattern, text, data, count=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (changed(WAPITI, rb"#2#\d+", b"#2#" + b"9" * 17), "has no room"),
        (changed(WAPITI, rb"#2#\d+", b"#2#1"), "more than the 1 weights"),
        (changed(WAPITI, rb"#rdr#\d+", b"#rdr#" + b"9" * 12), "has no room"),
        (changed(WAPITI, rb"#qrk#4", b"#qrk#" + b"9" * 12), "has no room"),
        (changed(WAPITI, rb"\n4:food", b"\n" + b"9" * 17 + b":food"), "it ends where"),
        (changed(WAPITI, rb"4:food", b"4:unit"), "unit"),
        (changed(WAPITI, rb"\d+(=\S+\n)$", rb"99999999999\1"), "belongs to no attribute"),
        (changed(WAPITI, rb"=\S+\n$", b"=nan\n"), "expected a weight on line"),
        (changed(WAPITI, rb"=\S+\n$", b"=1e999\n"), "not finite"),
        (changed(WAPITI, rb"#mdl#2", b"#mdl#7"), "unknown type"),
        (changed(TEXT, rb"maxid: \d+", b"maxid: " + b"9" * 15), "has no room"),
        (changed(TEXT, rb"\n\d+ B\n", b"\n7 B\n"), "do not account for its weights"),
        (changed(TEXT, rb"version: 100", b"version: 101"), "version 100"),
        (BINARY[:16] + struct.pack("<I", 2**32 - 1) + BINARY[20:], "it declares"),
        (BINARY[:28] + struct.pack("<I", 2**32 - 1) + BINARY[32:], "ends among its labels"),
        (BINARY + b"\0", "it declares"),
        (b"\x1f\x8b\x08\x00", "unpack it first"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_wrong_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        files.loads(data)
