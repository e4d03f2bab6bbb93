"""fastcrf's model file: an uncompressed .npz with a JSON header.

See docs/reference/model-format.md.
"""

import io
import json
import math
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import vocabulary_from_buffers
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.edges import EdgeWeights
from fastcrf.encoding.examples import Features, tag_type
from fastcrf.encoding.knowledge import Knowledge, check_named
from fastcrf.encoding.layout import FileLayout, Layout
from fastcrf.encoding.lexicon import Lexicon
from fastcrf.encoding.targets import LabelIndex
from fastcrf.encoding.templates import Syntax, check_encoding, check_syntax, expander_for
from fastcrf.encoding.tokenizer import check_tokenizer
from fastcrf.encoding.word_vectors import WordVectors
from fastcrf.model.contents import Contents, Iteration, require

if TYPE_CHECKING:
    from zipfile import ZipFile

VERSION = 2  # the newest. A model is written in the oldest that can hold it.
MAGIC = b"PK\x03\x04"

_CHAIN = ["transitions", "start", "end"]
_DTYPES = {
    "header": "|u1",
    "names": "|u1",
    "name_bounds": "<i8",
    "feature_bounds": "<i8",
    "feature_tags": "<u2",
    "weights": "<f8",
    **dict.fromkeys(_CHAIN, "<f8"),
    **{f"allowed_{name}": "|u1" for name in _CHAIN},
    # Version 2
    "bias": "<f8",
    "lexicons": "|u1",
    "vector_words": "|u1",
    "vector_word_bounds": "<i8",
    "vectors": "<f2",
    "edge_bounds": "<i8",
    "edge_tags": "<u2",
    "edge_weights": "<f8",
    "syntax": "|u1",
}


class _Unsupported(ValueError):
    """A file that is sound, but not a model that this version reads."""


def dumps(contents: Contents) -> bytes:
    chain, features, layout = contents.chain, contents.features, contents.layout
    extras = _arrays_of_version_2(contents)
    described = vars(layout) | {"file": layout.file and layout.file._asdict()}
    del described["knowledge"], described["syntax"]  # they are among the extras
    header = {
        "format": "fastcrf",
        "version": 2 if extras else 1,
        "labels": contents.labels,
        "constrained": chain.constraints is not None,
        "layout": described,
        "options": contents.options,
        "history": [step._asdict() for step in contents.history],
        **({"extras": list(extras)} if extras else {}),
    }
    names, name_bounds = contents.vocabulary.buffers()
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "names": np.frombuffer(names, np.uint8),
        "name_bounds": np.frombuffer(name_bounds, np.int64),
        "feature_bounds": features.bounds,
        "feature_tags": features.tags,
        "weights": contents.weights,
        **extras,
    }
    for name in _CHAIN:
        arrays[name] = getattr(chain, name)
        if chain.constraints is not None:
            arrays[f"allowed_{name}"] = getattr(chain.constraints, name)
    arrays = {name: np.asarray(array, _DTYPES[name]) for name, array in arrays.items()}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _arrays_of_version_2(contents: Contents) -> dict[str, Any]:
    arrays: dict[str, Any] = {} if contents.bias is None else {"bias": contents.bias}
    knowledge = contents.layout.knowledge or Knowledge()
    if knowledge.lexicons:
        lexicons = {
            name: {"tokenizer": each.tokenizer, "entries": each.entries}
            for name, each in knowledge.lexicons.items()
        }
        text = json.dumps(lexicons, ensure_ascii=False, separators=(",", ":"))
        arrays["lexicons"] = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    if knowledge.vectors:
        words, bounds = knowledge.vectors.words.buffers()
        arrays["vector_words"] = np.frombuffer(words, np.uint8)
        arrays["vector_word_bounds"] = np.frombuffer(bounds, np.int64)
        arrays["vectors"] = knowledge.vectors.rows
    if edges := contents.edges:
        arrays["edge_bounds"], arrays["edge_weights"] = edges.features.bounds, edges.weights
        arrays["edge_tags"] = np.stack(np.divmod(edges.features.tags, edges.num_tags), axis=1)
    # Earlier readers must refuse templates that they would misread, as they do an unknown array.
    if (syntax := contents.layout.syntax) != Syntax() or contents.layout.edge_prefixes.only:
        arrays["syntax"] = np.frombuffer(json.dumps(syntax._asdict()).encode(), np.uint8)
    return arrays


def recognises(file: BinaryIO) -> bool:
    """Spreadsheets, PyTorch's files and many corpora are zip archives too."""
    from zipfile import ZipFile

    try:
        with ZipFile(file) as archive:
            return _own_header(archive) is not None
    except Exception:  # zipfile, NumPy and json have many ways to say it
        return False


def loads(data: bytes) -> Contents:
    from zipfile import ZipFile  # a slow import, which most programs never need

    try:
        with ZipFile(io.BytesIO(data)) as archive:
            return _read_contents(archive)
    except (_Unsupported, MemoryError):
        raise
    except Exception as error:  # zipfile, NumPy and json have many ways to say it
        raise ValueError(f"the model is truncated or corrupt: {error}") from error


def _read_contents(archive: "ZipFile") -> Contents:
    header = _read_header(archive)
    labels = list(LabelIndex(header["labels"]))
    constraints = None
    if header["constrained"]:
        constraints = Constraints(*(_read(archive, f"allowed_{name}") for name in _CHAIN))
    chain = LinearChain(*(_read(archive, name) for name in _CHAIN), constraints=constraints)

    flat = ["names", "name_bounds", "feature_bounds", "feature_tags", "weights"]
    names, name_bounds, bounds, tags, weights = (_read(archive, name).ravel() for name in flat)
    vocabulary = vocabulary_from_buffers(names, name_bounds)
    features = Features(bounds, tags, len(labels))

    extras = {name: _read(archive, name) for name in header.get("extras", ())}
    layout = _read_layout(header["layout"], _read_knowledge(extras), _read_syntax(extras))
    history = [Iteration(**step) for step in header["history"]]
    options = dict(header["options"])
    return Contents(
        labels, vocabulary, features, weights, chain, layout, options, history, extras.get("bias"),
        _read_edges(extras, len(labels)),
    ).check()  # fmt: skip


def _read_edges(arrays: dict[str, NDArray[Any]], num_tags: int) -> EdgeWeights | None:
    if "edge_bounds" not in arrays:
        return None
    before, after = arrays["edge_tags"].reshape(-1, 2).T.astype(tag_type(num_tags**2))
    require((arrays["edge_tags"] < num_tags).all(), "an edge feature's label is out of range")
    features = Features(arrays["edge_bounds"].ravel(), before * num_tags + after, num_tags**2)
    return EdgeWeights(features, arrays["edge_weights"].ravel(), num_tags)


def _read_syntax(arrays: dict[str, NDArray[Any]]) -> Syntax:
    if "syntax" not in arrays:
        return Syntax()
    given = json.loads(arrays["syntax"].tobytes())
    encoding = check_encoding(given["encoding"])
    return Syntax(check_syntax(given["name"]), bool(given["is_foreign"]), encoding)


def _read_knowledge(arrays: dict[str, NDArray[Any]]) -> Knowledge | None:
    lexicons, vectors = {}, None
    if "lexicons" in arrays:
        for name, given in json.loads(arrays["lexicons"].tobytes()).items():
            lexicons[name] = Lexicon(given["entries"], check_tokenizer(given["tokenizer"])).check()
    if "vectors" in arrays:
        words = vocabulary_from_buffers(arrays["vector_words"], arrays["vector_word_bounds"])
        vectors = WordVectors(words, arrays["vectors"]).check()
    return Knowledge(lexicons, vectors) if lexicons or vectors else None


def _read_layout(given: dict[str, Any], knowledge: Knowledge | None, syntax: Syntax) -> Layout:
    layout = Layout(
        bool(given["named"]),
        None if given["columns"] is None else int(given["columns"]),
        {name: int(size) for name, size in given["vectors"].items()},
        None if given["frame_columns"] is None else list(map(str, given["frame_columns"])),
        syntax=syntax,
        edge_attributes=tuple(map(str, given.get("edge_attributes", ()))),
    )
    require(min([layout.columns or 0, *layout.vectors.values()]) >= 0, "a size is negative")
    if given.get("templates") is not None:
        layout.templates, layout.token_columns = given["templates"], int(given["token_columns"])
        expander_for(layout.parsed, layout.token_columns, False)  # which checks them
        layout.tokenizer, layout.knowledge = _tokenizer_or_none(given.get("tokenizer")), knowledge
        check_named(layout.parsed, knowledge)
    if (file := given.get("file")) is not None:
        layout.file = FileLayout(
            str(file["format"]),
            tuple(map(str, file["columns"])),
            tuple(map(str, file["label"])),
            None if file["width"] is None else int(file["width"]),
            bool(file["segment"]),
            bool(file["characters"]),
            # Models of earlier releases lack the keys from here on.
            tuple(map(str, file.get("header", ()))),
            _text_or_none(file.get("sequence")),
            _text_or_none(file.get("comment")),
            _text_or_none(file.get("separator")),
            str(file.get("encoding", "utf-8")),
            tuple(map(str, file.get("label_names", ()))),
            bool(file.get("unusual")),
            _tokenizer_or_none(file.get("tokenizer")),
        )
    return layout


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(value)


def _tokenizer_or_none(value: object) -> str | None:
    return None if value is None else check_tokenizer(value)


def _own_header(archive: "ZipFile") -> dict[str, Any] | None:
    header = None
    if "header.npy" in archive.namelist():
        header = json.loads(_read(archive, "header").tobytes())
    return header if isinstance(header, dict) and header.get("format") == "fastcrf" else None


def _read_header(archive: "ZipFile") -> dict[str, Any]:
    if (header := _own_header(archive)) is None:
        raise _Unsupported("this is a zip archive, but not a fastcrf model")
    if header["version"] > VERSION:
        raise _Unsupported(
            f"the model has the newer format version {header['version']}, and this fastcrf reads "
            f"up to {VERSION}; upgrade fastcrf"
        )
    require(header["version"] >= 1, "there is no such format version")
    return header


def _read(archive: "ZipFile", name: str) -> NDArray[Any]:
    """One array. Unlike numpy.load, this allocates no more than the file really holds."""
    member = archive.getinfo(f"{name}.npy")
    require(member.compress_type == 0, f"{name} is compressed")
    data = archive.read(member)
    stream = io.BytesIO(data)
    require(np.lib.format.read_magic(stream) == (1, 0), f"{name} has an unknown .npy version")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype == _DTYPES[name] and not fortran_order, f"{name} has the wrong type")
    size = len(data) - stream.tell()
    require(size == math.prod(shape) * dtype.itemsize, f"{name} lacks the size that it declares")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
    return np.require(array, dtype.newbyteorder("="), "A")
