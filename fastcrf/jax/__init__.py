"""The CRF layer as JAX functions. All but `spans` work under `jit`, `vmap` and `grad`.

All take the parameters below. Results are float64 if any score is, and otherwise float32.

Parameters
----------
emissions : (..., T, K) array
    Sequences, with any number of batch axes, or none.
transitions : (K, K) array
    ``transitions[i, j]`` scores tag j after tag i.
start, end : (K,) arrays, optional
    Scores of the first and last tag; 0 by default.
lengths : (...) array of int, optional
    How many tokens each sequence has.
mask : (..., T) array of bool, or of 0 and 1, optional
    In place of `lengths`. A token that is masked off is removed: its neighbours become adjacent.
constraints : Constraints, optional
    Forbids paths. Under `jit`, close over it or make it a static argument.
edges : (..., T, K, K) array, optional
    ``edges[..., t, i, j]`` is added to ``transitions[i, j]`` on the step into kept token t.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fastcrf._extras import needs_extra
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.linear_chain import path_count

with needs_extra("jax"):
    from jax import Array
    from jax.typing import ArrayLike

from fastcrf.jax._arguments import Arguments

__all__ = [
    "Paths",
    "entropy",
    "log_partition",
    "marginals",
    "nbest",
    "nll",
    "pair_marginals",
    "sample",
    "score",
    "spans",
    "viterbi",
]


class Paths(NamedTuple):
    """Tag sequences and their scores, as a named tuple.

    Attributes
    ----------
    tags : array of int
        With -100 at removed tokens.
    scores : array
        Each path's unnormalised score.
    """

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
    edges: ArrayLike | None = None,
) -> Array:
    """Each sequence's loss, ``log Z - score``, ``(...)``.

    If scores that are not finite leave it undefined, the loss and its gradients are NaN.

    Parameters
    ----------
    tags : (..., T) array of int, or (..., T, K) array of bool
        A path for each sequence, in which -100 removes a token, or partial labels: the candidate
        tags at each token.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> emissions, tags = jnp.zeros((2, 2)), jnp.array([0, 1])
    >>> print(jax.grad(nll, argnums=2)(emissions, tags, jnp.zeros((2, 2))))
    [[ 0.25 -0.75]
     [ 0.25  0.25]]
    """
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.with_tags(tags).values("nll")


def score(
    emissions: ArrayLike,
    tags: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """The unnormalised score of each given path, ``(...)``. `tags` are as in `nll`."""
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.with_tags(tags).values("score")


def log_partition(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """log Z, the log-sum-exp of every path's score, ``(...)``.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> log_z = log_partition(jnp.zeros((2, 3, 2)), jnp.zeros((2, 2)), lengths=jnp.array([3, 1]))
    >>> print(jnp.exp(log_z).round())
    [8. 2.]
    """
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.values("log_partition")


def entropy(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """The entropy of each sequence's distribution over paths, in nats, ``(...)``."""
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.values("entropy")


def marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """Each token's probability of each tag, ``(..., T, K)``. It is 0 at removed tokens.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> print(marginals(jnp.zeros((2, 2)), jnp.zeros((2, 2)), lengths=1))
    [[0.5 0.5]
     [0.  0. ]]
    """
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.marginals(of_pairs=False)


def pair_marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """``(..., T, K, K)`` probabilities, as in `fastcrf.LinearChain.pair_marginals`."""
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.marginals(of_pairs=True)


def viterbi(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Paths:
    """The best path of each sequence: int32 tags ``(..., T)`` and scores ``(...)``.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> print(viterbi(jnp.array([[2.0, 0.0], [0.0, 1.0]]), 2 * jnp.eye(2)).tags)
    [0 0]
    """
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return Paths(*given.best_paths(None))


def nbest(
    emissions: ArrayLike,
    n: int,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Paths:
    """The `n` best paths, best first: int32 tags ``(..., n, T)`` and scores ``(..., n)``.

    Rows past a sequence's last path hold -100 and ``-inf``. Under `jit`, `n` is static.
    """
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return Paths(*given.best_paths(path_count(n)))


def sample(
    emissions: ArrayLike,
    n: int,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    key: Array,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> Array:
    """`n` exact draws for each sequence, int32 ``(..., n, T)``, that follow a random `key`."""
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.sample(path_count(n), key)


def spans(
    emissions: ArrayLike,
    labels: Iterable[Any] | Mapping[int, Any],
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    constraints: Constraints | None = None,
    edges: ArrayLike | None = None,
) -> list[Any]:
    """The best path's entities, as in `fastcrf.LinearChain.spans`, nested like the batch axes."""
    given = Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.spans(labels)
