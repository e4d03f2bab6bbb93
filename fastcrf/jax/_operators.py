"""The layer's operations on JAX arrays, with their derivatives.

Each takes float32 or float64 `emissions` (B, T, K), the `table` of `fastcrf.chain.autodiff` in
the same dtype, and `lengths` or a `mask`. They are jitted so that eager calls compile only once.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from fastcrf.chain.autodiff import Objective, chain_of
from fastcrf.jax._callback import call_host, varying_like


def _like(array: Array, axes: int | None = None, dtype: Any = None) -> jax.ShapeDtypeStruct:
    """The shape of the array's first `axes`."""
    return jax.ShapeDtypeStruct(array.shape[:axes], dtype or array.dtype)  # type: ignore[no-untyped-call]


@jax.custom_vjp
def _objective(
    emissions: Array, table: Array, tags: Array | None, lengths: Array | None, mask: Array | None
) -> Array:
    """Each sequence's loss, or its log Z if there are no tags."""

    def on_host(*inputs: Any) -> tuple[Any]:
        return (Objective(*inputs).values(),)

    return call_host(on_host, (_like(emissions, 1),), emissions, table, tags, lengths, mask)[0]


def _with_gradients(inputs: tuple[Any, ...], weights: Array | None) -> tuple[Array, ...]:
    def on_host(*arrays: Any) -> tuple[Any, ...]:
        return Objective(*arrays[:-1]).values_and_gradients(arrays[-1])

    emissions, table, *others = inputs
    results = _like(emissions, 1), _like(emissions), _like(table)
    values, by_token, by_table = call_host(on_host, results, emissions, table, *others, weights)
    # A gradient must be sharded as its input is, and a callback's results are not.
    return values, jnp.zeros_like(emissions) + by_token, jnp.zeros_like(table) + by_table


def _forward(*inputs: Any) -> tuple[Array, Any]:
    values, *gradients = _with_gradients(inputs, None)
    return values, (inputs, gradients)


def _backward(saved: Any, weights: Array) -> tuple[Array | None, ...]:
    # The table's gradient is a weighted sum over sequences. The forward pass took equal weights,
    # as a sum or a mean has. Any others need the recursions again.
    inputs, gradients = saved
    factor = weights[:1].sum()  # a batch may be empty

    def scale() -> tuple[Array, ...]:
        return tuple(factor * gradient for gradient in gradients)

    def solve_again() -> tuple[Array, ...]:
        return _with_gradients(inputs, weights)[1:]

    if len(weights) <= 1:  # as under vmap, where a cond would run both of its branches
        return *scale(), None, None, None
    return *jax.lax.cond(jnp.all(weights == factor), scale, solve_again), None, None, None


_objective.defvjp(_forward, _backward)


@jax.jit
def objective(emissions: Array, table: Array, *others: Array | None) -> Array:
    emissions = varying_like(emissions, table, *others)
    return _objective(emissions, varying_like(table, emissions), *others)


def _inference(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let `function` run under `grad`, for a metric, but refuse a loss that depends on it."""

    def forward(*inputs: Any) -> tuple[Any, None]:
        return function(*[None if each is None else each.value for each in inputs]), None

    def backward(_: None, gradients: Any) -> tuple[None, ...]:
        leaves = jax.tree.leaves(gradients)
        if all(isinstance(leaf, jax.custom_derivatives.SymbolicZero) for leaf in leaves):
            return None, None, None, None
        raise NotImplementedError(
            f"fastcrf.jax.{function.__name__} has no derivatives; use jax.lax.stop_gradient"
        )

    guarded = jax.custom_vjp(function)
    guarded.defvjp(forward, backward, symbolic_zeros=True)
    return jax.jit(guarded)


@_inference
def viterbi(
    emissions: Array, table: Array, lengths: Array | None, mask: Array | None
) -> tuple[Array, ...]:
    def on_host(emissions: Any, table: Any, lengths: Any, mask: Any) -> tuple[Any, ...]:
        return chain_of(table).viterbi(emissions, lengths=lengths, mask=mask)

    results = _like(emissions, 2, jnp.int32), _like(emissions, 1)
    return call_host(on_host, results, emissions, table, lengths, mask)


@_inference
def marginals(emissions: Array, table: Array, lengths: Array | None, mask: Array | None) -> Array:
    def on_host(emissions: Any, table: Any, lengths: Any, mask: Any) -> tuple[Any]:
        return (chain_of(table).marginals(emissions, lengths=lengths, mask=mask),)

    return call_host(on_host, (_like(emissions),), emissions, table, lengths, mask)[0]
