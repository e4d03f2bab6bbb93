"""The CRF layer as PyTorch functions, for scores that the caller owns.

They have the signatures of `fastcrf.jax`, and otherwise behave as the methods of `.torch.CRF` do.
All take the parameters below.

Parameters
----------
emissions : (..., T, K) tensor
    Sequences, with any number of batch axes, or none.
transitions : (K, K) tensor
    ``transitions[i, j]`` scores tag j after tag i.
start, end : (K,) tensors, optional
    Scores of the first and last tag; 0 by default.
lengths : (...) integers, optional
    How many tokens each sequence has.
mask : (..., T) tensor of bool, or of 0 and 1, optional
    In place of `lengths`. A token that is masked off is removed.
constraints : Constraints, optional
    Forbids paths.
edges : (..., T, K, K) tensor, optional
    ``edges[..., t, i, j]`` is added to ``transitions[i, j]`` on the step into kept token t.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from fastcrf.chain.arrays import check_shape, count_tags
from fastcrf.chain.autodiff import allowed_table
from fastcrf.chain.axes import BatchAxes
from fastcrf.chain.constraints import Constraints, check_fit
from fastcrf.torch._inputs import Inputs, Paths

__all__ = [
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


def nll(
    emissions: Tensor,
    tags: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """Each sequence's loss, ``log Z - score``, ``(...)``.

    Parameters
    ----------
    tags : (..., T) tensor of int, or (..., T, K) tensor of bool
        A path for each sequence, in which -100 removes a token, or partial labels: the candidate
        tags at each token.

    Examples
    --------
    >>> transitions = torch.zeros(2, 2, requires_grad=True)
    >>> nll(torch.zeros(2, 2), torch.tensor([0, 1]), transitions).backward()
    >>> transitions.grad.tolist()
    [[0.25, -0.75], [0.25, 0.25]]
    """
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.values("nll", given.tags(tags)))


def score(
    emissions: Tensor,
    tags: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """The unnormalised score of each given path, ``(...)``. `tags` are as in `nll`."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.values("score", given.tags(tags)))


def log_partition(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """log Z, the log-sum-exp of every path's score, ``(...)``."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.values("log_partition"))


def entropy(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """The entropy of each sequence's distribution over paths, in nats, ``(...)``."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.values("entropy"))


def marginals(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """Each token's probability of each tag, ``(..., T, K)``. It is 0 at removed tokens."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.marginals(of_pairs=False))


def pair_marginals(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """``(..., T, K, K)`` probabilities, as in `fastcrf.LinearChain.pair_marginals`."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.marginals(of_pairs=True))


def viterbi(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Paths:
    """The best path of each sequence: tags ``(..., T)`` and scores ``(...)``."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return Paths(*map(given.axes.restored, given.inputs.viterbi()))


def nbest(
    emissions: Tensor,
    n: int,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Paths:
    """The `n` best paths, best first: tags ``(..., n, T)`` and scores ``(..., n)``."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return Paths(*map(given.axes.restored, given.inputs.nbest(n)))


def sample(
    emissions: Tensor,
    n: int,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    generator: torch.Generator | None = None,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> Tensor:
    """`n` exact draws for each sequence, ``(..., n, T)``, from `generator` or the default one."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.restored(given.inputs.sample(n, generator))


def spans(
    emissions: Tensor,
    labels: Iterable[Any] | Mapping[int, Any],
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
    mask: Tensor | None = None,
    constraints: Constraints | None = None,
    edges: Tensor | None = None,
) -> list[Any]:
    """The best path's entities, as in `fastcrf.LinearChain.spans`, nested like the batch axes."""
    given = _Arguments(emissions, transitions, start, end, lengths, mask, constraints, edges)
    return given.axes.nested(given.inputs.spans(labels))


class _Arguments:
    """Those that every function has, as `Inputs` with one batch axis."""

    def __init__(
        self, emissions: Tensor, transitions: Tensor, start: Tensor | None, end: Tensor | None,
        lengths: Any, mask: Tensor | None, constraints: Constraints | None, edges: Tensor | None,
    ) -> None:  # fmt: skip
        emissions, transitions, start, end, lengths, mask, edges = map(
            _tensor, (emissions, transitions, start, end, lengths, mask, edges)
        )
        num_tags = count_tags(transitions)
        start, end = (transitions.new_zeros(num_tags) if x is None else x for x in (start, end))
        for name, scores in [("start", start), ("end", end)]:
            check_shape(scores, (num_tags,), name, "one score for each tag")
        allowed = None if constraints is None else _allowed(constraints, num_tags)
        self.axes: BatchAxes[Tensor] = BatchAxes(emissions, num_tags)
        axes, chain = self.axes, (transitions, start, end)
        self.inputs = Inputs(
            axes.emissions(emissions), chain, axes.edges(edges), allowed, axes.kept(lengths, mask)
        )

    def tags(self, tags: Tensor) -> Any:
        tags = _tensor(tags)
        return self.axes.tags(tags, tags.dtype == torch.bool, tags.is_floating_point())


def _tensor(given: Any) -> Any:
    return (
        given if given is None or isinstance(given, Tensor) else torch.tensor(given, device="cpu")
    )


def _allowed(constraints: Constraints, num_tags: int) -> Tensor:
    if not torch.compiler.is_compiling():
        return torch.from_numpy(allowed_table(constraints, num_tags))
    # From plain numbers, because an array's values would be missing from an exported program.
    check_fit(constraints, num_tags)
    return torch.tensor(list(constraints._flags), dtype=torch.bool, device="cpu").view(-1, num_tags)
