"""The shapes that the frameworks' functions take: any number of batch axes, or none."""

import math
from typing import Any, Generic, TypeVar

from fastcrf.chain.arrays import ONE_MATRIX_EACH, SOFT_LABELS, check_shape

Array = TypeVar("Array")  # of any library


class BatchAxes(Generic[Array]):
    """Checks each argument's shape against the emissions', and merges its batch axes into one.

    Values are checked later, when the host has them.
    """

    def __init__(self, emissions: Any, num_tags: int) -> None:
        shape = tuple(emissions.shape)
        if len(shape) < 2 or shape[-1] != num_tags:
            raise ValueError(
                f"emissions must have shape (..., T, {num_tags}), for a chain of {num_tags} tags, "
                f"got {shape}"
            )
        self.shape, self.own_shape = shape[:-2], (*shape[-2:], num_tags)

    def emissions(self, emissions: Any) -> Any:
        return self._merged(emissions, 2, "emissions", "")

    def edges(self, edges: Any) -> Any:
        return None if edges is None else self._merged(edges, 3, "edges", ONE_MATRIX_EACH)

    def tags(self, tags: Any, are_boolean: bool, are_floats: bool) -> Any:
        if are_floats:
            is_soft = tags.ndim == len(self.shape) + 2
            reason = f"; {SOFT_LABELS}" if is_soft else f", got dtype {tags.dtype}"
            raise TypeError(f"tags must hold integers{reason}")
        if are_boolean:
            return self._merged(tags, 2, "boolean tags", "one flag for each emission")
        return self._merged(tags, 1, "tags", "one for each row of emissions")

    def kept(self, lengths: Any, mask: Any) -> Any:
        """(B,) lengths, a (B, T) mask, or None."""
        if lengths is not None and mask is not None:
            raise ValueError("pass either lengths or mask, not both")
        if mask is not None:
            return self._merged(mask, 1, "mask", "one flag for each row of emissions")
        if lengths is not None and lengths.ndim == 1 and not self.shape:
            raise ValueError(
                "lengths must be one number for one sequence (T, K). Only LinearChain takes packed "
                "sequences: here, pad them to (B, T, K)"
            )
        if lengths is not None:
            return self._merged(lengths, 0, "lengths", "one for each sequence")
        return None

    def restored(self, result: Any) -> Array:
        """With the batch axes in place of its first."""
        shape = *self.shape, *result.shape[1:]
        restored: Array = result if len(self.shape) == 1 else result.reshape(shape)
        return restored

    def nested(self, items: list[Any]) -> list[Any]:
        """Likewise, for a list with an item for each sequence."""

        def nest(first: int, shape: tuple[int, ...]) -> Any:
            if not shape:
                return items[first]
            return [nest(first + i * math.prod(shape[1:]), shape[1:]) for i in range(shape[0])]

        return list(nest(0, self.shape))

    def _merged(self, array: Any, own_axes: int, name: str, why: str) -> Any:
        """For an array that has the first `own_axes` of (T, K, K)."""
        own_shape = self.own_shape[:own_axes]
        check_shape(array, self.shape + own_shape, name, why)
        return array if len(self.shape) == 1 else array.reshape((math.prod(self.shape), *own_shape))
