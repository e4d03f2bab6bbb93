"""The CRF layer as JAX functions. All work under `jit` and `vmap`.

Every function takes these:

emissions : (..., T, K) array
    Sequences, with any number of batch axes, or none.
transitions : (K, K) array
    ``transitions[i, j]`` scores tag j after tag i.
start, end : (K,) arrays, optional
    Scores of the first and last tag; 0 by default.
lengths : (...) array of int, optional
mask : (..., T) array of bool, or of 0 and 1, optional
    Pass at most one of these two. A token that is masked off is removed: its neighbours become
    adjacent.
constraints : Constraints, optional
    Forbids paths. Under `jit`, close over it or make it a static argument.

Results are float64 if any score is, and otherwise float32.
"""

import math
from typing import Any, NamedTuple

from fastcrf._extras import needs_extra
from fastcrf._warnings import warn
from fastcrf.chain.arrays import SOFT_LABELS, check_shape, count_tags
from fastcrf.chain.autodiff import INTEGER_EMISSIONS, allowed_table
from fastcrf.chain.constraints import Constraints

with needs_extra("jax"):
    import jax.numpy as jnp
    from jax import Array
    from jax.typing import ArrayLike

from fastcrf.jax import _operators

__all__ = ["Paths", "log_partition", "marginals", "nll", "viterbi"]


class Paths(NamedTuple):
    """Tag sequences, with `IGNORE` at removed tokens, and their unnormalised scores."""

    tags: Array
    scores: Array


def nll(
    emissions: ArrayLike,
    tags: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
) -> Array:
    """Each sequence's loss, ``log Z - score``, ``(...)``. It works under `grad`.

    If scores that are not finite leave it undefined, the loss and its gradients are NaN.

    Parameters
    ----------
    tags : (..., T) array of int, or (..., T, K) array of bool
        A path for each sequence, in which -100 removes a token, or partial labels: the candidate
        tags at each token.

    Examples
    --------
    >>> import jax
    >>> emissions, tags = jnp.zeros((2, 2)), jnp.array([0, 1])
    >>> print(jax.grad(nll, argnums=2)(emissions, tags, jnp.zeros((2, 2))))
    [[ 0.25 -0.75]
     [ 0.25  0.25]]
    """
    batch = _Inputs(emissions, transitions, start, end, lengths, mask, constraints)
    given = jnp.asarray(tags)
    if given.dtype == bool:
        given = batch.flat(given, 2, "boolean tags", "one flag for each emission")
    elif given.shape == batch.shape and jnp.issubdtype(given.dtype, jnp.floating):
        raise TypeError(f"tags must hold integers; {SOFT_LABELS}")
    else:
        given = batch.flat(_integers(given, "tags"), 1, "tags", "one for each row of emissions")
    return batch.shaped(_operators.objective(*batch.scores, given, *batch.kept))


def log_partition(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
) -> Array:
    """log Z, the log-sum-exp of every path's score, ``(...)``. It works under `grad`.

    Examples
    --------
    >>> log_z = log_partition(jnp.zeros((2, 3, 2)), jnp.zeros((2, 2)), lengths=jnp.array([3, 1]))
    >>> print(jnp.exp(log_z).round())
    [8. 2.]
    """
    batch = _Inputs(emissions, transitions, start, end, lengths, mask, constraints)
    return batch.shaped(_operators.objective(*batch.scores, None, *batch.kept))


def viterbi(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
) -> Paths:
    """The best path of each sequence: int32 tags ``(..., T)`` and scores ``(...)``.

    Examples
    --------
    >>> print(viterbi(jnp.array([[2.0, 0.0], [0.0, 1.0]]), 2 * jnp.eye(2)).tags)
    [0 0]
    """
    batch = _Inputs(emissions, transitions, start, end, lengths, mask, constraints)
    return Paths(*map(batch.shaped, _operators.viterbi(*batch.scores, *batch.kept)))


def marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
) -> Array:
    """``p(y_t = j)`` at ``[..., t, j]``; 0 at removed tokens.

    Examples
    --------
    >>> print(marginals(jnp.zeros((2, 2)), jnp.zeros((2, 2)), lengths=1))
    [[0.5 0.5]
     [0.  0. ]]
    """
    batch = _Inputs(emissions, transitions, start, end, lengths, mask, constraints)
    return batch.shaped(_operators.marginals(*batch.scores, *batch.kept))


class _Inputs:
    """Arguments with one batch axis. Shapes are checked here, and values when the host has them."""

    def __init__(
        self, emissions: Any, transitions: Any, start: Any, end: Any, lengths: Any, mask: Any,
        constraints: Constraints | None,
    ) -> None:  # fmt: skip
        emissions, table = jnp.asarray(emissions), _table(transitions, start, end, constraints)
        num_tags = table.shape[1]
        if emissions.ndim < 2 or emissions.shape[-1] != num_tags:
            raise ValueError(
                f"emissions must have shape (..., T, {num_tags}), for a chain of {num_tags} tags, "
                f"got {emissions.shape}"
            )
        if not jnp.issubdtype(emissions.dtype, jnp.inexact):
            warn(INTEGER_EMISSIONS)
        self.shape = emissions.shape
        dtype = jnp.result_type(emissions, table, jnp.float32)
        self.scores = self.flat(emissions.astype(dtype), 2, "emissions", ""), table.astype(dtype)

        if lengths is not None and mask is not None:
            raise ValueError("pass either lengths or mask, not both")
        if lengths is not None:
            lengths = self.flat(
                _integers(lengths, "lengths"), 0, "lengths", "one for each sequence"
            )
        if mask is not None:
            mask = self.flat(jnp.asarray(mask), 1, "mask", "one flag for each row of emissions")
        self.kept = lengths, mask

    def flat(self, array: Any, own_axes: int, name: str, why: str) -> Array:
        """Merge the batch axes of an array that has the first `own_axes` of (T, K)."""
        batch_shape, own_shape = self.shape[:-2], self.shape[-2:][:own_axes]
        check_shape(array, batch_shape + own_shape, name, why)
        return jnp.reshape(array, (math.prod(batch_shape), *own_shape))

    def shaped(self, result: Array) -> Array:
        return result.reshape(self.shape[:-2] + result.shape[1:])


def _table(transitions: Any, start: Any, end: Any, constraints: Constraints | None) -> Array:
    rows: list[Any] = [jnp.asarray(transitions)]
    num_tags = count_tags(rows[0])
    for name, given in [("start", start), ("end", end)]:
        rows.append(jnp.zeros(num_tags, rows[0].dtype) if given is None else jnp.asarray(given))
        check_shape(rows[-1], (num_tags,), name, "one score for each tag")
    if constraints is None:
        return jnp.vstack(rows)
    return jnp.where(allowed_table(constraints, num_tags), jnp.vstack(rows), -jnp.inf)


def _integers(value: Any, name: str) -> Array:
    array = jnp.asarray(value)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise TypeError(f"{name} must hold integers, got dtype {array.dtype}")
    return array
