"""CRFsuite's model file: a header, then five chunks that each open with a tag and their size.

    FEAT   a count, then the features
    CQDB   the labels, and in a second chunk the attributes
    LFRF   a count, an offset for each label, then lists of the transitions that leave each
    AFRF   likewise, of each attribute's features

Numbers are little-endian, and integers are uint32.
"""

import struct
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import adopt_vocabulary
from fastcrf._native.model.crfsuite_file import (
    read_feature_lists,
    read_string_database,
    string_database_size,
    write_string_database,
)
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.examples import Features, locate, ranges
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import LabelIndex
from fastcrf.model.contents import Contents, check_label_count, require

MAGIC = b"lCRF"
MAX_SIZE = 2**32 - 1

_KIND, _VERSION = b"FOMC", 100
_HEADER, _CHUNK = struct.Struct("<4sI4s9I"), struct.Struct("<4sII")
_FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("tag", "<u4"), ("weight", "<f8")])
_STATE, _TRANSITION = 0, 1


class Header(NamedTuple):
    """Under the names that CRFsuite's dump gives its fields."""

    magic: bytes
    size: int
    type: bytes
    version: int
    num_features: int  # always 0
    num_labels: int
    num_attrs: int
    off_features: int
    off_labels: int
    off_attrs: int
    off_labelrefs: int
    off_attrrefs: int


def recognises(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(12)
    return start[:4] == MAGIC and start[8:] == _KIND


def loads(data: bytes) -> Contents:
    require(len(data) >= _HEADER.size, "the model is truncated within its header")
    header = Header(*_HEADER.unpack_from(data))
    require(
        (header.type, header.version) == (_KIND, _VERSION),
        f"this CRFsuite model has the unknown type {header.type!r} or version {header.version}",
    )
    require(
        len(data) >= header.size,
        f"the model is truncated: it has {len(data):,} of its {header.size:,} bytes",
    )
    check_label_count(header.num_labels)
    try:
        return _read_contents(memoryview(data)[: header.size], header)
    except ValueError as error:
        raise ValueError(f"the model is corrupt: {error}") from None


def _read_contents(data: memoryview, header: Header) -> Contents:
    num_tags, num_attributes = header.num_labels, header.num_attrs
    text, bounds = _read_strings(data, header.off_labels, num_tags, "labels")
    names = [text[a:b] for a, b in pairwise(np.frombuffer(bounds, np.int64))]
    labels = list(LabelIndex(name.decode(errors="surrogateescape") for name in names))
    vocabulary = adopt_vocabulary(
        *_read_strings(data, header.off_attrs, num_attributes, "attributes")
    )

    chunk, count = _read_chunk(data, header.off_features, b"FEAT")
    require(len(chunk) == _CHUNK.size + count * _FEATURE.itemsize, "FEAT has the wrong count")
    records = chunk[_CHUNK.size :]
    moves, move_weights = _read_lists(data, header, records, _TRANSITION)
    states, weights = _read_lists(data, header, records, _STATE)
    require(len(move_weights) + len(weights) == count, "a feature is in no list")
    require(np.isfinite(move_weights).all(), "a weight is not finite")

    transitions = np.zeros((num_tags, num_tags))
    transitions[moves.attributes(), moves.tags] = move_weights
    chain = LinearChain(transitions)
    return Contents(labels, vocabulary, states, weights, chain, Layout(named=True)).check()


def _read_chunk(data: memoryview, offset: int, tag: bytes) -> tuple[memoryview, int]:
    """A chunk, and the number that follows its size."""
    require(offset + _CHUNK.size <= len(data), f"{tag.decode()} starts out of bounds")
    found, size, count = _CHUNK.unpack_from(data, offset)
    require(found == tag, f"{tag.decode()} is not where the header says")
    require(_CHUNK.size <= size <= len(data) - offset, f"{tag.decode()} ends out of bounds")
    return data[offset : offset + size], count


def _read_strings(data: memoryview, offset: int, count: int, name: str) -> tuple[Any, Any]:
    try:
        return read_string_database(_read_chunk(data, offset, b"CQDB")[0], count)
    except ValueError as error:
        raise ValueError(f"in the {name}, {error}") from None


def _read_lists(
    data: memoryview, header: Header, records: memoryview, kind: int
) -> tuple[Features, NDArray[np.float64]]:
    """The features of one kind, whose sources are attributes or labels, and their weights."""
    if kind == _STATE:
        tag, offset, count = b"AFRF", header.off_attrrefs, header.num_attrs
    else:
        tag, offset, count = b"LFRF", header.off_labelrefs, header.num_labels
    chunk, num_tags = _read_chunk(data, offset, tag)[0], header.num_labels
    room = len(records) // _FEATURE.itemsize
    bounds, tags, weights = np.empty(count + 1, np.int64), np.empty(room, np.uint16), np.empty(room)
    try:
        rising = read_feature_lists(chunk, offset, records, kind, num_tags, bounds, tags, weights)
    except ValueError as error:
        raise ValueError(f"in the lists of {tag.decode()}, {error}") from None
    features, weights = Features(bounds, tags[: bounds[-1]], num_tags), weights[: bounds[-1]]
    if rising:
        return features, weights
    keys, order = np.unique(features.attributes() * num_tags + features.tags, return_index=True)
    require(len(keys) == len(weights), f"{tag.decode()} has a feature twice")
    return Features.from_keys(keys, count, num_tags), weights[order]


def obstacle(contents: Contents) -> str | None:
    """Why the format cannot hold a model, if it cannot."""
    chain, (text, bounds) = contents.chain, contents.vocabulary.buffers()
    if contents.layout.templates is not None:
        return "it has feature templates"
    if contents.edges:
        return "it has edge features"
    if chain.constraints is not None:
        return "it has constraints"
    if contents.bias is not None:
        return "it has a bias"
    if chain.start.any() or chain.end.any():
        return "it has start and end weights"
    for label in contents.labels:
        if not isinstance(label, str):
            return f"the label {label!r} is not a string"
        if "\0" in label or _encoded(label) is None:
            return f"the label {label!r} has a NUL or a lone surrogate"
    if (nul := text.find(0)) >= 0:
        number, _ = locate(np.diff(np.frombuffer(bounds, np.int64)), nul)
        return f"the attribute {contents.names([number])[0]!r} has a NUL"
    if plan(contents).size > MAX_SIZE:
        return "it would take more than 4 GiB"
    return None


def _encoded(label: Any) -> bytes | None:
    try:
        return str.encode(label, errors="surrogateescape")
    except UnicodeEncodeError:
        return None


def plan(contents: Contents) -> Header:
    """The header that `dumps` gives a model."""
    text_size = len(contents.vocabulary.buffers()[0])
    num_tags, num_attributes = len(contents.labels), len(contents.vocabulary)
    states, moves = len(contents.weights), int(np.count_nonzero(contents.chain.transitions))
    label_size = sum(len(_encoded(label) or b"") for label in contents.labels)
    labels = _HEADER.size + _CHUNK.size + _FEATURE.itemsize * (states + moves)
    attributes = labels + string_database_size(num_tags, label_size)
    label_lists = (attributes + string_database_size(num_attributes, text_size) + 3) & ~3
    attribute_lists = label_lists + _CHUNK.size + 4 * (2 * num_tags + 2 + moves)
    size = attribute_lists + _CHUNK.size + 4 * (2 * num_attributes + states)
    offsets = _HEADER.size, labels, attributes, label_lists, attribute_lists
    return Header(MAGIC, size, _KIND, _VERSION, 0, num_tags, num_attributes, *offsets)


def dumps(contents: Contents) -> bytes:
    """The bytes that CRFsuite itself writes for these weights."""
    if reason := obstacle(contents):
        raise ValueError(f"CRFsuite's format cannot hold this model: {reason}")
    features, transitions = contents.features, contents.chain.transitions
    text, bounds = contents.vocabulary.buffers()
    header, (sources, tags) = plan(contents), transitions.nonzero()

    records = np.empty(len(features.tags) + len(tags), _FEATURE)
    states, moves = np.split(records, [len(features.tags)])
    states["kind"], states["source"] = _STATE, features.attributes()
    states["tag"], states["weight"] = features.tags, contents.weights
    moves["kind"], moves["source"] = _TRANSITION, sources
    moves["tag"], moves["weight"] = tags, transitions[sources, tags]

    labels = [_encoded(label) or b"" for label in contents.labels]
    label_bounds = bounds_of(np.array(list(map(len, labels))))
    leaving = np.count_nonzero(transitions, axis=1)
    parts: list[bytes | bytearray] = [
        _HEADER.pack(*header),
        _CHUNK.pack(b"FEAT", _CHUNK.size + records.nbytes, len(records)),
        records.tobytes(),
        write_string_database(b"".join(labels), label_bounds),
        write_string_database(text, np.frombuffer(bounds, np.int64)),
    ]
    parts += [
        bytes(header.off_labelrefs - sum(map(len, parts))),
        _lists(b"LFRF", header.off_labelrefs, leaving, first_id=len(states), spare=2),
        _lists(b"AFRF", header.off_attrrefs, features.sizes(), first_id=0, spare=0),
    ]
    return b"".join(parts)


def _lists(tag: bytes, offset: int, sizes: NDArray[Any], *, first_id: int, spare: int) -> bytes:
    """A chunk of lists of consecutive ids. CRFsuite leaves `spare` offsets of 0 after theirs."""
    count, bounds = len(sizes) + spare, bounds_of(sizes + 1)
    words, starts = np.zeros(count + bounds[-1], "<u4"), count + bounds[:-1]
    words[: len(sizes)] = offset + _CHUNK.size + 4 * starts
    words[starts] = sizes
    words[ranges(starts + 1, sizes)] = first_id + np.arange(sizes.sum())
    return _CHUNK.pack(tag, _CHUNK.size + words.nbytes, count) + words.tobytes()
