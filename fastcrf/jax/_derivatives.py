"""The rules by which JAX differentiates the layer's operations, in forward and in reverse mode.

Each rule gives tangents as a linear function, and JAX transposes that for a backward pass.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from fastcrf.chain.autodiff import NO_MORE_DERIVATIVES
from fastcrf.jax._operators import Inputs, Results, Scores, best_paths, gradients, marginals, values
from fastcrf.jax._primitive import Primitive


def _values_jvp(inputs: Inputs, tangents: Inputs, *, quantity: str) -> tuple[Results, Results]:
    separate, with_edges = len(inputs.scores.emissions) <= 1, tangents.scores.edges is not None
    found = gradients(inputs, quantity=quantity, separate=separate, with_edges=with_edges)
    return Results(found.values), Results(
        _slopes(inputs, found.by_score, tangents.scores, quantity)
    )


def _slopes(inputs: Inputs, by_score: Scores, rates: Scores, quantity: str) -> Any:
    """How fast each sequence's value changes, given the gradients of their sum."""
    terms = []
    for gradient, rate in zip(by_score, rates, strict=True):
        if rate is None:
            continue
        if gradient.ndim == 2:  # the table's, summed over the sequences
            terms.append(_table_slopes((inputs, gradient, rate), quantity=quantity))
        else:
            products = gradient * jnp.broadcast_to(rate, gradient.shape)
            terms.append(products.sum(range(1, gradient.ndim)))
    return sum(terms[1:], terms[0])


def _hessian_times(inputs: Inputs, direction: Scores, *, separate: bool, **options: Any) -> Scores:
    if separate and direction.table is not None and direction.table.ndim == 2:
        shape = len(inputs.scores.emissions), *direction.table.shape
        direction = direction._replace(table=jnp.broadcast_to(direction.table, shape))
    found: Results = gradients(inputs._replace(direction=direction), separate=separate, **options)
    return found.by_score


def _gradients_jvp(inputs: Inputs, tangents: Inputs, **options: Any) -> tuple[Results, Results]:
    quantity, found = options["quantity"], gradients(inputs, **options)
    if not jax.tree.leaves(tangents.scores):
        return found, Results(by_score=_hessian_times(inputs, tangents.direction, **options))
    if quantity == "entropy" or jax.tree.leaves(inputs.direction):
        raise NotImplementedError(NO_MORE_DERIVATIVES)
    if tangents.scores.edges is not None and not options["with_edges"]:
        slopes = _values_jvp(inputs, tangents, quantity=quantity)[1].values
    else:
        slopes = _slopes(inputs, found.by_score, tangents.scores, quantity)
    return found, Results(slopes, by_score=_hessian_times(inputs, tangents.scores, **options))


def _gradients_transpose(inputs: Inputs, cotangents: Results, **options: Any) -> list[Array]:
    """The Hessian is symmetric."""
    options["with_edges"] = inputs.direction.edges is not None
    found = _hessian_times(inputs, cotangents.by_score, **options)
    pairs = zip(found, inputs.direction, strict=True)
    return [each for each, given in pairs if type(given) is ad.UndefinedPrimal]


def _marginals_jvp(inputs: Inputs, tangents: Inputs, *, of_pairs: bool, **_: Any) -> Any:
    """They are the gradient of log Z."""
    rates = _hessian_times(
        inputs, tangents.scores, quantity="log_partition", separate=False, with_edges=of_pairs
    )
    wanted = Scores(edges=rates.edges) if of_pairs else Scores(rates.emissions)
    return marginals(inputs, of_pairs=of_pairs, gives_nan=True), Results(by_score=wanted)


def _best_paths_jvp(inputs: Inputs, tangents: Inputs, *, n: int | None) -> tuple[Results, Results]:
    """Their scores change as those of any other given paths."""

    def scores_of(paths: Array) -> Results:
        return _values_jvp(inputs._replace(tags=paths), tangents, quantity="score")[1]

    found = best_paths(inputs, n=n)
    return found, (scores_of if n is None else jax.vmap(scores_of, 1, 1))(found.paths)


values.on_jvp = _values_jvp
gradients.on_jvp, gradients.on_transpose = _gradients_jvp, _gradients_transpose
marginals.on_jvp = _marginals_jvp
best_paths.on_jvp = _best_paths_jvp


# The table's part in the slopes, and its transpose. By definition both take each sequence's own
# gradient for the table. That is B K^2 numbers, so a plain backward pass does without them: the
# forward pass took equal weights, as a sum or a mean has, and any others need the recursions again.


def _own_tables(inputs: Inputs, quantity: str) -> Any:
    return gradients(inputs, quantity=quantity, separate=True, with_edges=False).by_score.table


def _slopes_by_definition(given: tuple[Inputs, Array, Array], *, quantity: str) -> Any:
    inputs, _, rates = given
    return (_own_tables(inputs, quantity) * rates[None]).sum((1, 2))


def _weighted_by_definition(given: tuple[Inputs, Array, Array], *, quantity: str) -> Any:
    inputs, _, weights = given
    return (_own_tables(inputs, quantity) * weights[:, None, None]).sum(0)


def _weighted(given: tuple[Inputs, Array, Array], *, quantity: str) -> Any:
    inputs, unweighted, weights = given
    solve = partial(gradients, quantity=quantity, separate=False, with_edges=False)
    return jax.lax.cond(
        jnp.all(weights == weights.max()),
        lambda: weights.max() * unweighted,
        lambda: solve(inputs._replace(weights=weights)).by_score.table,
    )


def _transposed_to(other: Primitive, given: Any, cotangent: Array, *, quantity: str) -> Any:
    return other((*given[:2], cotangent), quantity=quantity)


_table_slopes, _weighted_table = Primitive(_slopes_by_definition), Primitive(_weighted)
_table_slopes.transform_as(_slopes_by_definition)
_weighted_table.transform_as(_weighted_by_definition)
_table_slopes.on_transpose = partial(_transposed_to, _weighted_table)
_weighted_table.on_transpose = partial(_transposed_to, _table_slopes)
