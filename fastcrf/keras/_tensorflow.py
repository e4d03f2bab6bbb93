"""The native layer's loss and Viterbi as TensorFlow operations, which call back into Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fastcrf.chain.autodiff import Array, Problem, allowed_table, table_of
from fastcrf.chain.constraints import Constraints


def nll(
    emissions: Any, tags: Any, *chain: Any, mask: Any, constraints: Constraints | None
) -> Any:  # fmt: skip
    @tf.custom_gradient
    def losses(emissions: Any, table: Any) -> tuple[Any, Callable[[Any], Any]]:
        def gradients(weights: Any) -> Any:
            found = _on_host(_gradients, [emissions, table, mask, tags, weights], [dtype, dtype])
            return tf.ensure_shape(found[0], emissions.shape), tf.ensure_shape(
                found[1], table.shape
            )

        (values,) = _on_host(_losses, [emissions, table, mask, tags], [dtype])
        return tf.ensure_shape(values, emissions.shape[:1]), gradients

    dtype = emissions.dtype
    return losses(emissions, _table(chain, constraints))


def viterbi(emissions: Any, *chain: Any, mask: Any, constraints: Constraints | None) -> list[Any]:
    """A list of the tags alone."""
    (tags,) = _on_host(_best_tags, [emissions, _table(chain, constraints), mask], [tf.int64])
    return [tf.ensure_shape(tags, emissions.shape[:2])]


def _table(chain: tuple[Any, ...], constraints: Constraints | None) -> Any:
    transitions, start, end = chain
    table = tf.concat([transitions, [start, end]], 0)
    if constraints is None:
        return table
    return tf.where(allowed_table(constraints, table.shape[1]), table, -np.inf)


def _on_host(function: Callable[..., list[Array]], inputs: list[Any], dtypes: list[Any]) -> Any:
    if tf.inside_function():  # or a SavedModel would be written, and fail in any other process
        tf.compat.v1.get_default_graph().mark_as_unsaveable(
            "The CRF's loss needs fastcrf, so it cannot be exported. Export its tags."
        )

    def with_types(*arrays: Array) -> list[Array]:
        pairs = zip(function(*arrays), dtypes, strict=True)
        return [each.astype(dtype.as_numpy_dtype, copy=False) for each, dtype in pairs]

    return tf.nest.flatten(tf.numpy_function(with_types, inputs, dtypes, stateful=False))


def _losses(emissions: Array, table: Array, mask: Array, tags: Array) -> list[Array]:
    return [Problem(emissions, table, None, mask, tags).values("nll")]


def _gradients(
    emissions: Array, table: Array, mask: Array, tags: Array, weights: Array
) -> list[Array]:
    by_token, by_part, _ = Problem(emissions, table, None, mask, tags).gradients("nll", weights)[1]
    return [by_token, table_of(by_part)]


def _best_tags(emissions: Array, table: Array, mask: Array) -> list[Array]:
    return [Problem(emissions, table, None, mask).best_paths(None).tags]
