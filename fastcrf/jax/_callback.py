"""Calls NumPy code from inside a JAX computation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback


def call_host(fill: Callable[[Any, Any], None], inputs: Any, shapes: Any) -> Any:
    """Have ``fill(inputs, outputs)`` write arrays of these shapes. All three are trees."""

    def in_place(context: Any, outputs: Any, inputs: Any) -> None:
        fill(*jax.tree.map(np.asarray, (inputs, outputs)))

    def by_copy(inputs: Any) -> Any:
        outputs = jax.tree.map(lambda each: np.empty(each.shape, each.dtype), shapes)
        fill(jax.tree.map(np.asarray, inputs), outputs)
        return outputs

    # XLA's own buffers are an eighth of the cost of `pure_callback`, but NumPy can read them only
    # on the CPU.
    return jax.lax.platform_dependent(
        inputs,
        cpu=buffer_callback(in_place, shapes),
        default=lambda inputs: jax.pure_callback(by_copy, shapes, inputs),
    )


def varying_like(array: jax.Array, others: Any) -> jax.Array:
    """The same values, typed as differing between `shard_map`'s devices wherever `others` do.

    JAX infers this for its own operations but not for callbacks, and needs it to know which
    gradients to sum over devices. The compiler drops the additions.
    """
    for other in jax.tree.leaves(others):
        array = array + jnp.zeros_like(other, array.dtype, shape=())
    return array


def gathered(array: jax.Array) -> jax.Array:
    """Whole on each device, as a callback takes it. If its type says so, gradients find their way
    back to the shards."""
    sharding = jax.typeof(array).sharding
    if not any(sharding.spec):
        return array
    whole: jax.Array = jax.sharding.reshard(array, sharding.update(spec=jax.P()))  # type: ignore[no-untyped-call]
    return whole
