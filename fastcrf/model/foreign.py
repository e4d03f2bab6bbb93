"""What the models of Wapiti and CRF++ have in common.

Each attribute owns a run of one long vector of weights: K if its name starts with u or U, K x K
with b or B, and both with *. Everything is bytes, in the encoding of the training files.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.encoding.vocabulary import adopt_vocabulary
from fastcrf._native.model.foreign_files import join_spans, pick_weights
from fastcrf._warnings import warn
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.edges import EdgeWeights
from fastcrf.encoding.examples import Features, tag_type
from fastcrf.encoding.layout import FileLayout, Layout
from fastcrf.encoding.macros import MAX_COLUMNS
from fastcrf.encoding.targets import LabelIndex
from fastcrf.encoding.templates import Syntax, check_encoding, columns_used
from fastcrf.model.contents import Contents, check_label_count, require

_NEVER_IN_UTF8 = re.compile(rb"[\xc0\xc1\xf5-\xff]")


class Names(NamedTuple):
    """Name i is ``text[spans[i, 0]:spans[i, 1]]``."""

    text: bytes | bytearray
    spans: NDArray[np.int64]

    def as_list(self) -> list[bytes]:
        return [bytes(self.text[start:end]) for start, end in self.spans.tolist()]

    def start_with(self, letters: bytes) -> NDArray[np.bool_]:
        starts, ends = self.spans.T
        require((starts < ends).all(), "an attribute has no name")
        return np.isin(np.frombuffer(self.text, np.uint8)[starts], list(letters), kind="table")

    def find(self, name: bytes) -> list[int]:
        starts, ends = self.spans.T
        alike = np.flatnonzero((ends - starts == len(name)) & self.start_with(name[:1]))
        return [at for at in alike.tolist() if self.text[starts[at] : ends[at]] == name]


class Parts(NamedTuple):
    """Of a file, as its reader found them."""

    syntax: str
    labels: list[bytes]
    templates: list[bytes]
    attributes: Names  # in the order of their weights
    weights: NDArray[np.floating[Any]]
    places: NDArray[np.int64] | None = None  # of the weights, rising, unless all are listed
    offsets: NDArray[np.int64] | None = None  # of the attributes' runs, if the file gives them


def with_unix_lines(data: bytes) -> bytes:
    """A model that was written on Windows, or checked out there, has its line ends."""
    is_windows = data[: data.find(b"\n")].endswith(b"\r")
    return data.replace(b"\r\n", b"\n") if is_windows else data


@contextmanager
def blamed_on_damage(syntax: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        program = Syntax(syntax).program
        raise ValueError(f"the {program} model is truncated or corrupt: {error}") from None


def contents_from(parts: Parts, encoding: str | None) -> Contents:
    syntax = Syntax(parts.syntax, is_foreign=True, encoding=_encoding_of(parts, encoding))
    check_label_count(len(parts.labels))
    layout = _layout([_decoded(line, syntax) for line in parts.templates], syntax)
    with blamed_on_damage(parts.syntax):
        return _contents(parts, layout)


def _contents(parts: Parts, layout: Layout) -> Contents:
    count, names, syntax = len(parts.labels), parts.attributes, layout.syntax
    has_states, has_edges = names.start_with(b"uU*"), names.start_with(b"bB*")
    require((has_states | has_edges).all(), "an attribute does not start as a template does")
    offsets = bounds_of(has_states * count + has_edges * count**2)
    if parts.places is None:
        is_right = offsets[-1] == len(parts.weights) and np.array_equal(
            offsets[:-1], np.asarray(parts.offsets)
        )
        require(is_right, "its attributes do not account for its weights")
    else:
        require((np.diff(parts.places) > 0).all(), "its weights are out of order")
        require(parts.places.max(initial=-1) < offsets[-1], "a weight belongs to no attribute")

    labels = list(LabelIndex(_decoded(label, syntax) for label in parts.labels))

    edge_offsets = np.where(has_edges, offsets[:-1] + has_states * count, -1)
    transitions = np.zeros(count**2)
    bare_lines = layout.parsed.transition_lines if layout.templates else []
    for line, times in Counter(bare_lines).items():
        for at in names.find(syntax.encoded(line)):
            features, weights = _picked(parts, edge_offsets[at : at + 1], count**2)
            transitions[features.tags] += times * weights
            edge_offsets[at] = -1
    chain = LinearChain(transitions.reshape(count, count))

    features, weights = _picked(parts, np.where(has_states, offsets[:-1], -1), count)
    of_edges, edge_weights = _picked(parts, edge_offsets, count**2)
    is_used = (features.sizes() > 0) | (of_edges.sizes() > 0)
    vocabulary = adopt_vocabulary(*join_spans(names.text, names.spans[is_used]))
    edges = EdgeWeights(of_edges.among(is_used), edge_weights, count) if len(edge_weights) else None
    return Contents(
        labels, vocabulary, features.among(is_used), weights, chain, layout, edges=edges
    )


def _picked(
    parts: Parts, firsts: NDArray[np.int64], width: int
) -> tuple[Features, NDArray[np.float64]]:
    """The features of the attributes whose runs of `width` weights start there, and not at -1."""
    room = min(len(parts.weights), int(np.count_nonzero(firsts >= 0)) * width) + 1
    bounds, tags = np.empty(len(firsts) + 1, np.int64), np.empty(room, tag_type(width))
    weights = np.empty(room)
    pick_weights(parts.weights, parts.places, firsts, width, bounds, tags, weights)
    return Features(bounds, tags[: bounds[-1]], width), weights[: bounds[-1]]


def _layout(templates: list[str], syntax: Syntax) -> Layout:
    file = FileLayout("whitespace", encoding=syntax.encoding, unusual=True, tokenizer="words")
    if not templates:  # Wapiti then takes each column for an attribute
        return Layout(named=True, file=file, syntax=syntax, edge_attributes=("*", "b"))
    require(not any("\n" in line for line in templates), "a template has several lines")
    layout = Layout(templates="\n".join(templates) + "\n", file=file, syntax=syntax)
    layout.token_columns = columns_used(layout.parsed, MAX_COLUMNS)
    return layout


def _decoded(text: bytes, syntax: Syntax) -> str:
    return text.decode(syntax.encoding, "surrogateescape")


def _encoding_of(parts: Parts, given: str | None) -> str:
    """The file does not say. What is `given` is for a model that is not UTF-8."""
    text, (names, spans) = b"\n".join([*parts.labels, *parts.templates]), parts.attributes
    if text.isascii() and names.isascii():
        return "utf-8"
    if (text := text + join_spans(names, _uncut(parts))[0]).isascii():
        text = bytes(join_spans(names, spans)[0])
        is_utf8 = not _NEVER_IN_UTF8.search(text)
    else:
        is_utf8 = _is_mostly_utf8(text)
    encoding = "utf-8" if is_utf8 or given is None else check_encoding(given)
    if not is_utf8 and encoding == "utf-8":
        warn(
            "the model was not trained on UTF-8, so it will know no token that is not ASCII; name "
            "the encoding of its training files with encoding= or --encoding (a model that "
            "fastcrf convert --encoding saves will take files in any encoding)"
        )
    return encoding


def _uncut(parts: Parts) -> NDArray[np.int64]:
    """The spans of the attributes that no %m made, since a match may cut a character in two."""
    names, spans = parts.attributes
    lines = [line for line in parts.templates if b"%" in line]
    cutting = [line.partition(b"%")[0] for line in lines if b"%m" in line.lower()]
    if not cutting:
        return spans
    others = tuple(line.partition(b"%")[0] for line in lines if b"%m" not in line.lower())
    starting_with = adopt_vocabulary(*join_spans(names, spans)).starting_with
    may_be_cut = starting_with(start for start in cutting if start.startswith(others))
    is_uncut = np.frombuffer(starting_with(others), bool) & ~np.frombuffer(may_be_cut, bool)
    return spans.compress(is_uncut, axis=0)


def _is_mostly_utf8(text: bytes) -> bool:
    """A corpus may have a stray byte. Of other encodings, up to a third passes by chance."""
    valid = text.decode(errors="ignore").encode()
    ascii_size = len(text.decode("ascii", "ignore"))
    return 2 * (len(valid) - ascii_size) >= len(text) - ascii_size
