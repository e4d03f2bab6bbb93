"""The layer's operations on JAX arrays, and how `vmap` folds into their batch.

_derivatives.py has their other rules.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fastcrf.chain.autodiff import Problem, part_shapes, table_of
from fastcrf.jax._callback import call_host, gathered, varying_like
from fastcrf.jax._primitive import Primitive


class Scores(NamedTuple):
    """A number for each score. They share one dtype, float32 or float64."""

    emissions: Any = None  # (B, T, K)
    table: Any = None  # that of `fastcrf.chain.autodiff`, or with `separate` one for each sequence
    edges: Any = None  # (B, T, K, K)


class Inputs(NamedTuple):
    """Whatever an operation does not take is None."""

    scores: Scores
    kept: Any = None  # (B,) lengths, or a (B, T) mask
    tags: Any = None
    weights: Any = None  # (B,)
    direction: Scores = Scores()
    random_bits: Any = None  # (B, n, T, 2) uint32


class Results(NamedTuple):
    """Likewise."""

    values: Any = None
    paths: Any = None
    by_score: Scores = Scores()


def _on_host(shapes: Callable[..., Results]) -> Callable[[Callable[..., None]], Primitive]:
    """Decorates ``fill(problem, inputs, out, **options)``, which writes results on NumPy arrays.

    ``shapes(B, T, K, **options)`` lists theirs. A table is written as its three parts and joined
    here: the caller splits it again, and XLA then drops both steps, with their copies.
    """

    def decorate(fill: Callable[..., None]) -> Primitive:
        @wraps(fill)
        def compute(inputs: Inputs, **options: Any) -> Results:
            def on_host(inputs: Inputs, out: Results) -> None:
                fill(Problem(*inputs.scores, inputs.kept, inputs.tags), inputs, out, **options)

            wanted = _typed(shapes(*inputs.scores.emissions.shape, **options), inputs)
            found = call_host(on_host, inputs, wanted)
            if found.by_score.table is not None:
                table = table_of(found.by_score.table, jnp.concatenate)
                found = found._replace(by_score=found.by_score._replace(table=table))
            results: Results = jax.tree.map(
                lambda x: varying_like(x, inputs.scores.emissions), found
            )
            return results

        primitive = Primitive(compute)
        primitive.on_vmap = partial(_fold, primitive)
        return primitive

    return decorate


def _typed(shapes: Results, inputs: Inputs) -> Results:
    def typed(shape: list[int] | None, dtype: Any = inputs.scores.emissions.dtype) -> Any:
        return None if shape is None else jax.ShapeDtypeStruct(shape, dtype)  # type: ignore[no-untyped-call]

    by_score = jax.tree.map(typed, shapes.by_score, is_leaf=lambda each: isinstance(each, list))
    return Results(typed(shapes.values), typed(shapes.paths, jnp.int32), by_score)


def _fold(operation: Primitive, inputs: Inputs, axes: Inputs, **options: Any) -> Any:
    """The rule for `vmap`: one call on all the elements' sequences, if they share their table."""
    tree: Any
    leaves, tree = jax.tree.flatten(inputs)
    pairs = list(zip(map(gathered, leaves), tree.flatten_up_to(axes), strict=True))
    count = next(leaf.shape[axis] for leaf, axis in pairs if axis is not None)
    stacked = tree.unflatten(
        jnp.broadcast_to(leaf, (count, *leaf.shape))
        if axis is None
        else jnp.moveaxis(leaf, axis, 0)
        for leaf, axis in pairs
    )
    if axes.scores.table is not None:
        return jax.lax.map(partial(operation, **options), stacked)

    # Each element has its own sum of tables, so it takes one for each sequence to tell them apart.
    size, direction = stacked.scores.emissions.shape[1], stacked.direction
    sums_tables = options.get("separate") is False
    if sums_tables:
        options["separate"] = True
        if direction.table is not None:
            direction = direction._replace(table=direction.table[:, None].repeat(size, axis=1))
    stacked = stacked._replace(scores=stacked.scores._replace(table=None), direction=direction)
    merged = jax.tree.map(lambda each: each.reshape(count * size, *each.shape[2:]), stacked)
    merged = merged._replace(scores=merged.scores._replace(table=inputs.scores.table))
    values, paths, by_score = jax.tree.map(
        lambda each: each.reshape(count, size, *each.shape[1:]), operation(merged, **options)
    )
    if sums_tables:
        by_score = by_score._replace(table=by_score.table.sum(axis=1))
    return Results(values, paths, by_score)


@_on_host(lambda B, T, K, quantity: Results([B]))
def values(problem: Problem, inputs: Inputs, out: Results, *, quantity: str) -> None:
    out.values[...] = problem.values(quantity)


def _gradient_shapes(B: int, T: int, K: int, separate: bool, with_edges: bool, **_: Any) -> Results:
    parts = part_shapes(K, B if separate else None)
    return Results([B], None, Scores([B, T, K], parts, [B, T, K, K] if with_edges else None))


@_on_host(_gradient_shapes)
def gradients(
    problem: Problem, inputs: Inputs, out: Results, *, quantity: str, separate: bool, **_: Any
) -> None:
    """`Problem.gradients`. Given a direction, it is linear in that."""
    direction = None if all(each is None for each in inputs.direction) else inputs.direction
    out.values[...] = problem.gradients(
        quantity, inputs.weights, direction, separate=separate, out=out.by_score
    )[0]


def _marginal_shapes(B: int, T: int, K: int, of_pairs: bool, **_: Any) -> Results:
    return Results(by_score=Scores(edges=[B, T, K, K]) if of_pairs else Scores([B, T, K]))


@_on_host(_marginal_shapes)
def marginals(
    problem: Problem, inputs: Inputs, out: Results, *, of_pairs: bool, gives_nan: bool
) -> None:
    problem.marginals(out.by_score.edges if of_pairs else out.by_score.emissions, gives_nan)


@_on_host(lambda B, T, K, n: Results([B], [B, T]) if n is None else Results([B, n], [B, n, T]))
def best_paths(problem: Problem, inputs: Inputs, out: Results, *, n: int | None) -> None:
    out.paths[...], out.values[...] = problem.best_paths(n)


@_on_host(lambda B, T, K, n: Results(paths=[B, n, T]))
def sample(problem: Problem, inputs: Inputs, out: Results, *, n: int) -> None:
    high, low = np.moveaxis(inputs.random_bits, -1, 0)  # JAX may have no 64-bit types
    out.paths[...] = problem.sample((high + (low >> 11) * 2.0**-21) * 2.0**-32)
