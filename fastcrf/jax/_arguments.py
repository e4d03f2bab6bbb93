"""From what callers pass to what the operations take, and back."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fastcrf._warnings import warn
from fastcrf.chain.arrays import check_shape, count_tags
from fastcrf.chain.autodiff import INTEGER_EMISSIONS, Problem, allowed_table
from fastcrf.chain.axes import BatchAxes
from fastcrf.chain.constraints import Constraints
from fastcrf.jax import _derivatives, _operators  # noqa: F401 - the first gives the second its rules
from fastcrf.jax._callback import gathered, varying_like
from fastcrf.jax._operators import Inputs, Results, Scores
from fastcrf.jax._primitive import Primitive


class Arguments:
    """Those that every function has, with one batch axis. Results get the caller's axes back."""

    def __init__(
        self, emissions: Any, transitions: Any, start: Any, end: Any, lengths: Any, mask: Any,
        constraints: Constraints | None, edges: Any,
    ) -> None:  # fmt: skip
        emissions, table = jnp.asarray(emissions), _table(transitions, start, end, constraints)
        self.axes = axes = BatchAxes[Array](emissions, table.shape[1])
        if not jnp.issubdtype(emissions.dtype, jnp.inexact):
            warn(INTEGER_EMISSIONS)
        edges, mask = (None if each is None else jnp.asarray(each) for each in (edges, mask))
        lengths = None if lengths is None else _checked_lengths(lengths)
        scores = Scores(axes.emissions(emissions), table, axes.edges(edges))
        dtype = jnp.result_type(*jax.tree.leaves(scores), jnp.float32)
        scores = jax.tree.map(lambda each: each.astype(dtype), scores)
        self.inputs = Inputs(scores, axes.kept(lengths, mask))

    def with_tags(self, tags: Any) -> "Arguments":
        given = jnp.asarray(tags)
        given = self.axes.tags(given, given.dtype == bool, jnp.issubdtype(given.dtype, jnp.inexact))
        self.inputs = self.inputs._replace(tags=given)
        return self

    def values(self, quantity: str) -> Array:
        return self.axes.restored(self._apply(_operators.values, quantity=quantity).values)

    def marginals(self, of_pairs: bool) -> Array:
        found = self._apply(_operators.marginals, of_pairs=of_pairs, gives_nan=False).by_score
        return self.axes.restored(found.edges if of_pairs else found.emissions)

    def best_paths(self, n: int | None) -> tuple[Array, Array]:
        found = self._apply(_operators.best_paths, n=n)
        return self.axes.restored(found.paths), self.axes.restored(found.values)

    def sample(self, n: int, key: Array) -> Array:
        size, length, _ = self.inputs.scores.emissions.shape
        bits = jax.random.bits(key, (size, n, length, 2), jnp.uint32)
        self.inputs = jax.lax.stop_gradient(self.inputs)._replace(random_bits=bits)
        return self.axes.restored(self._apply(_operators.sample, n=n).paths)

    def spans(self, labels: Any) -> list[Any]:
        try:
            (emissions, table, edges), kept = jax.tree.map(
                np.asarray, jax.lax.stop_gradient(self.inputs[:2])
            )
        except jax.errors.TracerArrayConversionError:
            raise RuntimeError(
                "spans returns Python lists, so it cannot run under jit or vmap; call it outside, "
                "or use viterbi"
            ) from None
        return self.axes.nested(Problem(emissions, table, edges, kept).spans(labels))

    def _apply(self, operation: Primitive, **options: Any) -> Results:
        results: Results = _apply(self.inputs, operation, tuple(options.items()))
        return results


@partial(jax.jit, static_argnums=(1, 2))  # so that eager calls compile only once
def _apply(inputs: Inputs, operation: Primitive, options: tuple[tuple[str, Any], ...]) -> Any:
    inputs = jax.tree.map(gathered, inputs)
    scores = jax.tree.map(lambda each: varying_like(each, inputs), inputs.scores)
    return operation(jax.lax.stop_gradient(inputs)._replace(scores=scores), **dict(options))


def _table(transitions: Any, start: Any, end: Any, constraints: Constraints | None) -> Array:
    rows: list[Any] = [jnp.asarray(transitions)]
    num_tags = count_tags(rows[0])
    for name, given in [("start", start), ("end", end)]:
        rows.append(jnp.zeros(num_tags, rows[0].dtype) if given is None else jnp.asarray(given))
        check_shape(rows[-1], (num_tags,), name, "one score for each tag")
    if constraints is None:
        return jnp.vstack(rows)
    return jnp.where(allowed_table(constraints, num_tags), jnp.vstack(rows), -jnp.inf)


def _checked_lengths(value: Any) -> Array:
    array = jnp.asarray(value)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise TypeError(f"lengths must hold integers, got dtype {array.dtype}")
    return array
