"""Calls NumPy code from inside a JAX computation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback


def call_host(
    function: Callable[..., tuple[Any, ...]],
    results: tuple[jax.ShapeDtypeStruct, ...],
    first: jax.Array,
    *others: jax.Array | None,
) -> tuple[jax.Array, ...]:
    """``function(first, *others)`` on NumPy arrays, with its results cast to `results`."""
    rank = first.ndim

    def mapped_shape(inputs: Any) -> tuple[int, ...]:
        """Each enclosing vmap puts an axis in front of every input and output."""
        return tuple(inputs[0].shape[:-rank])

    def fill(outputs: list[Any], inputs: Any) -> None:
        arrays = [None if each is None else np.asarray(each) for each in inputs]
        for index in np.ndindex(mapped_shape(inputs)):
            values = function(*[None if each is None else each[index] for each in arrays])
            for output, value in zip(outputs, values, strict=True):
                output[index] = value

    def in_place(context: Any, outputs: Any, *inputs: Any) -> None:
        fill([np.asarray(output) for output in outputs], inputs)

    def by_copy(*inputs: Any) -> tuple[Any, ...]:
        outputs = [np.empty(mapped_shape(inputs) + each.shape, each.dtype) for each in results]
        fill(outputs, inputs)
        return tuple(outputs)

    # XLA's own buffers are an eighth of the cost of `pure_callback`, but NumPy can read them only
    # on the CPU.
    outputs: tuple[jax.Array, ...] = jax.lax.platform_dependent(
        first,
        *others,
        cpu=buffer_callback(in_place, results, vmap_method="broadcast_all"),
        default=lambda *each: jax.pure_callback(
            by_copy, results, *each, vmap_method="broadcast_all"
        ),
    )
    return tuple(varying_like(output, first) for output in outputs)


def varying_like(array: jax.Array, *others: jax.Array | None) -> jax.Array:
    """The same values, typed as differing between `shard_map`'s devices wherever `others` do.

    JAX infers this for its own operations but not for callbacks, and needs it to know which
    gradients to sum over devices. The compiler drops the additions.
    """
    for other in others:
        if other is not None:
            array = array + jnp.zeros_like(other, array.dtype, shape=())
    return array
