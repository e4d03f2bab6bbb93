"""Encoded sequences, and the features that score them."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._native import isa, threads
from fastcrf._native.encoding import sums
from fastcrf._native.products import matrix_product
from fastcrf.chain.arrays import bounds_of
from fastcrf.chain.dispatch import WORK_PER_THREAD

# Multiply-adds that tokens are scored in at a time: Ctrl-C is noticed only between two calls.
WORK_PER_CALL = 1 << 28
# A chunk of rows stays in the cache, unless that would leave too few for a fast matrix product.
CHUNK_CELLS, LEAST_CHUNK = 1 << 15, 256


class Tokens(NamedTuple):
    """Token t has the attributes and values from ``bounds[t]`` to ``bounds[t + 1]``."""

    bounds: NDArray[np.int64]
    attributes: NDArray[np.int32]  # -1 where unknown
    values: NDArray[np.float64] | None  # None if all are 1

    def all_values(self) -> NDArray[np.float64]:
        return np.ones(len(self.attributes)) if self.values is None else self.values

    def at(self, chosen: NDArray[np.int64]) -> "Tokens":
        sizes = self.bounds[chosen + 1] - self.bounds[chosen]
        entries = ranges(self.bounds[chosen], sizes)
        values = None if self.values is None else self.values[entries]
        return Tokens(bounds_of(sizes), self.attributes[entries], values)

    @classmethod
    def joined(cls, parts: Sequence["Tokens"]) -> "Tokens":
        """One or more, end to end."""
        sizes = np.concatenate([part.bounds[1:] - part.bounds[:-1] for part in parts])
        has_values = any(part.values is not None for part in parts)
        values = np.concatenate([part.all_values() for part in parts]) if has_values else None
        return cls(bounds_of(sizes), np.concatenate([part.attributes for part in parts]), values)


class Examples(NamedTuple):
    """Packed sequences. A token has its row of `tokens` and its row of `dense`."""

    lengths: NDArray[np.int64]
    tokens: Tokens
    dense: NDArray[np.floating[Any]]  # (N, D)
    dense_attributes: NDArray[np.int32]  # (D,)

    def parts(self, tokens: int) -> Iterator[tuple[slice, "Examples"]]:
        """Runs of whole sequences, of about so many tokens, with their rows."""
        (bounds, attributes, values), starts = self.tokens, bounds_of(self.lengths)
        cuts = starts.searchsorted(np.arange(0, starts[-1], max(tokens, 1)))
        for first, last in pairwise(np.unique([*cuts, len(self.lengths)]).tolist()):
            rows = slice(starts[first], starts[last])
            own = Tokens(bounds[rows.start : rows.stop + 1], attributes, values)
            yield (
                rows,
                Examples(self.lengths[first:last], own, self.dense[rows], self.dense_attributes),
            )

    def entries(self, *, without: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The token, attribute and value of each value that is not 0, but for some attributes."""
        (bounds, attributes, _), values = self.tokens, self.tokens.all_values()
        kept = np.flatnonzero((values != 0) & ~np.isin(attributes, without))
        rows = np.arange(len(self.dense)).repeat(np.diff(bounds))[kept]
        columns = np.flatnonzero(~np.isin(self.dense_attributes, without))
        dense = self.dense[:, columns]
        more_rows, places = np.nonzero(dense)
        return (
            np.r_[rows, more_rows],
            np.r_[attributes[kept], self.dense_attributes[columns[places]]],
            np.r_[values[kept], dense[more_rows, places]],
        )

    def matrices(
        self, attributes: NDArray[Any], chosen: NDArray[np.int64], width: int = 0
    ) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """For each chunk of the chosen tokens, their values of some distinct attributes.

        A chunk is small enough for rows of `width` numbers too.
        """
        columns = np.full(attributes.max(initial=-1) + 1, -1, np.int32)
        columns[attributes] = np.arange(len(attributes))
        _, targets, found = np.intersect1d(attributes, self.dense_attributes, return_indices=True)
        sources, is_dense = np.zeros(len(attributes), np.intp), np.zeros(len(attributes))
        sources[targets], is_dense[targets] = found, 1
        for chunk in chunks(len(chosen), max(len(attributes), self.dense.shape[1], width)):
            tokens = chosen[chunk]
            if len(targets):
                values = self.dense.take(tokens, axis=0).take(sources, axis=1) * is_dense
            else:
                values = np.zeros((len(tokens), len(attributes)))
            sums.sum_by_token(self.tokens, tokens, columns, values)
            yield chunk, values

    def matrix(self, attributes: NDArray[Any], chosen: NDArray[np.int64]) -> NDArray[np.float64]:
        """The `matrices` as one."""
        return np.vstack([values for _, values in self.matrices(attributes, chosen)])


class Features(NamedTuple):
    """Attribute a pairs with the rising tags from ``bounds[a]`` to ``bounds[a + 1]``."""

    bounds: NDArray[np.int64]
    tags: NDArray[Any]  # of `tag_type`
    num_tags: int

    @classmethod
    def from_keys(cls, keys: NDArray[np.int64], num_attributes: int, num_tags: int) -> "Features":
        """From the sorted values of ``attribute * num_tags + tag``."""
        attributes, tags = np.divmod(keys, num_tags)
        sizes = np.bincount(attributes, minlength=num_attributes)
        return cls(bounds_of(sizes), tags.astype(tag_type(num_tags)), num_tags)

    def sizes(self) -> NDArray[np.int64]:
        """How many each attribute has."""
        return np.diff(self.bounds)

    def among(self, is_kept: NDArray[np.bool_]) -> "Features":
        """Numbered as the kept attributes are. The others must have no features."""
        return self._replace(bounds=np.r_[self.bounds[:-1][is_kept], self.bounds[-1]])

    def attributes(self) -> NDArray[np.int64]:
        """Each feature's attribute."""
        return self.repeat(np.arange(len(self.bounds) - 1, dtype=np.int64))

    def keys(self) -> NDArray[np.int64]:
        """The inverse of `from_keys`."""
        keys = self.attributes()
        keys *= self.num_tags
        keys += self.tags
        return keys

    def repeat(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each attribute's value, once for each of its features."""
        return values.repeat(self.sizes())

    def of(self, attributes: NDArray[Any]) -> NDArray[np.int64]:
        """The features of each of these attributes in turn."""
        starts = self.bounds[attributes]
        return ranges(starts, self.bounds[attributes + 1] - starts)


def tag_type(num_tags: int) -> type[np.unsignedinteger[Any]]:
    """Only the pairs of more than 256 tags need 32 bits."""
    return np.uint16 if num_tags <= 1 << 16 else np.uint32


def emissions_of(
    examples: Examples, features: Features, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Packed (N, K) scores."""
    (bounds, attributes, values), (count, columns) = examples.tokens, examples.dense.shape
    scores = (np.empty if columns else np.zeros)((count, features.num_tags))
    if columns:
        matrix = np.zeros((columns, features.num_tags))
        one_each = Tokens(np.arange(columns + 1, dtype=np.int64), examples.dense_attributes, None)
        sums.score_tokens(one_each, features, weights, matrix)
    work = features.num_tags * (len(attributes) + count * columns)
    parts = min(threads.get_num_threads(), work // WORK_PER_THREAD) if work > WORK_PER_THREAD else 1
    step = max(-(-count // max(work // WORK_PER_CALL + 1, parts)), 1)
    if columns:  # the rows are copied as float64, which should not leave the cache
        step = min(step, max(2 * CHUNK_CELLS // columns, LEAST_CHUNK))
    firsts = list(range(0, count, step))

    def score_part(part: int) -> None:
        for first in islice(firsts, part, None, parts):
            rows = scores[first : first + step]
            if columns:
                dense = np.ascontiguousarray(examples.dense[first : first + step], np.float64)
                rows[:] = matrix_product(isa.kernels, dense, matrix)
            sums.score_tokens(Tokens(bounds[first:], attributes, values), features, weights, rows)

    threads.run_parts(score_part, parts, cancel=firsts.clear)
    return scores


def ranges(starts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int64]:
    """The concatenation of ``range(start, start + size)``."""
    bounds = bounds_of(sizes)
    result: NDArray[np.int64] = np.repeat(starts - bounds[:-1], sizes)
    result += np.arange(bounds[-1])
    return result


def chunks(rows: int, width: int) -> list[slice]:
    """Slices that cover so many rows of that width. Even no rows make one."""
    size = chunk_size(width)
    return [slice(first, first + size) for first in range(0, max(rows, 1), size)]


def chunk_size(width: int) -> int:
    return max(CHUNK_CELLS // max(width, 1), LEAST_CHUNK)


def locate(lengths: Any, row: int) -> tuple[int, int]:
    """The sequence that holds a packed row, and the row's position in it."""
    bounds = bounds_of(np.asarray(lengths, np.int64))
    sequence = int(bounds.searchsorted(row, side="right")) - 1
    return sequence, row - int(bounds[sequence])
