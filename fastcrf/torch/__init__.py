"""The CRF layer as a PyTorch module, in place of pytorch-crf's `torchcrf.CRF`."""

import itertools
from typing import Literal, NamedTuple

import numpy as np

from fastcrf._extras import needs_extra
from fastcrf._warnings import warn
from fastcrf.chain.arrays import SOFT_LABELS, check_num_tags
from fastcrf.chain.autodiff import INTEGER_EMISSIONS, allowed_table
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints

with needs_extra("torch"):
    import torch
    from torch import Tensor, nn

from fastcrf.torch import _operators
from fastcrf.torch._wrapping import is_recorded, is_transformed, needs_gradients, without_tangents

__all__ = ["CRF", "Paths"]

_Reduction = Literal["none", "sum", "mean", "token_mean"]
_Inputs = tuple[Tensor, Tensor, Tensor | None, Tensor | None]


class Paths(NamedTuple):
    """Tag sequences, with `IGNORE` at removed tokens, and their unnormalised scores."""

    tags: Tensor
    scores: Tensor


class CRF(nn.Module):
    """A linear-chain CRF over emission scores.

    Parameters
    ----------
    num_tags : int
        K.
    batch_first : bool
        Whether emissions are ``(B, T, K)`` rather than ``(T, B, K)``. The shapes below are
        batch-first; otherwise B and T change places wherever both occur.
    constraints : Constraints, optional
        Forbids paths in every method, the loss included. It is not part of the state_dict.

    Attributes
    ----------
    start_transitions, end_transitions : (K,) parameters
    transitions : (K, K) parameter
        ``transitions[i, j]`` scores tag j after tag i.

    Notes
    -----
    A mask ``(B, T)`` holds booleans, or 0 and 1 of any dtype. A token that is masked off or tagged
    -100 is removed: its neighbours become adjacent. Results are on the emissions' device, in
    float64 if the emissions or the parameters are, and otherwise in float32.

    Examples
    --------
    >>> bio = Constraints.from_scheme(["O", "B-PER", "I-PER"], "BIO")
    >>> crf = CRF(3, batch_first=True, constraints=bio)
    >>> emissions = torch.tensor([[[0.0, 1, 5], [9, 0, 0], [0, 0, 5]]], requires_grad=True)
    >>> tags = torch.tensor([[1, -100, 2]])
    >>> crf.nll(emissions, tags).backward()
    >>> crf.decode(emissions, mask=tags != -100)
    [[1, 2]]
    """

    def __init__(
        self, num_tags: int, batch_first: bool = False, *, constraints: Constraints | None = None
    ) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        check_num_tags(num_tags)
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

        self._constraints = constraints
        # Not a buffer: the host needs it, and loading from the meta device would leave it unset.
        self._allowed: Tensor | None = None
        if constraints is not None:
            self._allowed = torch.from_numpy(allowed_table(constraints, num_tags))

    @property
    def constraints(self) -> Constraints | None:
        """The constraints that the module was made with."""
        return self._constraints

    def reset_parameters(self) -> None:
        """Draw every score uniformly from -0.1 to 0.1."""
        for scores in [self.start_transitions, self.end_transitions, self.transitions]:
            nn.init.uniform_(scores, -0.1, 0.1)

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: _Reduction = "sum",
    ) -> Tensor:
        """The log-likelihood, which is minus `nll`."""
        return -self.nll(emissions, tags, mask, reduction)

    def nll(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: _Reduction = "sum",
    ) -> Tensor:
        """The loss to minimise, ``log Z - score``.

        If emissions or parameters that are not finite leave it undefined, the loss and its
        gradients are NaN. Tags that break the constraints are a ValueError.

        Parameters
        ----------
        emissions : (B, T, K) tensor
        tags : (B, T) tensor of int, or (B, T, K) tensor of bool
            A path for each sequence, or partial labels: the candidate tags at each token.
        mask : (B, T) tensor, optional
        reduction : {"sum", "mean", "token_mean", "none"}
            The sum, that sum over B or over the number of kept tokens, or ``(B,)`` losses.
        """
        inputs = self._inputs(emissions, mask)
        partial = tags.dtype == torch.bool and tags.dim() == 3
        if tags.is_floating_point() and tags.shape == emissions.shape:
            raise ValueError(f"tags have the shape of the emissions, but {SOFT_LABELS}")
        _check_first_two(emissions, tags.shape[:2] if partial else tags.shape, "tags")
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"invalid reduction: {reduction}")

        given = self._swap(tags)
        if reduction == "none":
            return _operators.objective(*inputs, given)
        if needs_gradients(*inputs[:2]):
            total = _operators.total_objective(*inputs, given, None)[0]
        else:
            total = _operators.objective(*inputs, given).sum()
        if reduction == "sum":
            return total
        if reduction == "mean":
            return total / max(given.shape[0], 1)
        kept = tags.new_ones(tags.shape[:2]) if partial else tags.long() != IGNORE
        if mask is not None:
            kept = kept.logical_and(mask.to(kept.device))
        return total / kept.sum().clamp(min=1).to(total.device)

    def log_partition(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z, the log-sum-exp of every path's score, ``(B,)``. It is differentiable."""
        return _operators.objective(*self._inputs(emissions, mask), None)

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The best path of each sequence, as a list with a tag for each kept token."""
        if is_recorded():
            raise RuntimeError(
                "decode returns Python lists, which a trace or an export would keep as constants; "
                "use viterbi, which returns tensors"
            )
        with torch.set_grad_enabled(False):  # `no_grad`, at half its cost
            best = _operators.viterbi(*without_tangents(*self._inputs(emissions, mask)))[0]
        if is_transformed():
            tags = np.array(best.tolist(), np.int64).reshape(best.shape)
        else:
            tags = best.numpy(force=True)
        kept = tags != IGNORE
        joined = tags[kept].tolist()
        bounds = itertools.accumulate(kept.sum(axis=1).tolist(), initial=0)
        return [joined[first:last] for first, last in itertools.pairwise(bounds)]

    def viterbi(self, emissions: Tensor, mask: Tensor | None = None) -> Paths:
        """The best path of each sequence: tags ``(B, T)`` and scores ``(B,)``."""
        tags, scores = _operators.viterbi(*self._inputs(emissions, mask))
        return Paths(self._swap(tags), scores)

    def nbest(self, emissions: Tensor, n: int, mask: Tensor | None = None) -> Paths:
        """The `n` best paths, best first: tags ``(B, n, T)`` and scores ``(B, n)``.

        Rows past a sequence's last path hold -100 and ``-inf``.
        """
        tags, scores = _operators.nbest(*self._inputs(emissions, mask), n)
        return Paths(self._swap(tags, 2), scores)

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """``p(y_t = j)`` at ``[b, t, j]``; 0 at removed tokens."""
        return self._swap(_operators.marginals(*self._inputs(emissions, mask)))

    def sample(
        self,
        emissions: Tensor,
        n: int,
        mask: Tensor | None = None,
        *,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """`n` independent, exact draws for each sequence, ``(B, n, T)``.

        They follow `generator` or, without one, `torch.manual_seed`.
        """
        if generator is None:
            seed = torch.randint(2**62, (), device="cpu")
        else:
            seed = torch.randint(2**62, (), device=generator.device, generator=generator)
        inputs = without_tangents(*self._inputs(emissions, mask))
        return self._swap(_operators.sample(*inputs, n, seed), 2)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}" + ("" if self._allowed is None else ", constrained")

    def _inputs(self, emissions: Tensor, mask: Tensor | None) -> _Inputs:
        """What every operator takes first."""
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.size(2) != self.num_tags:
            raise ValueError(
                f"expected last dimension of emissions is {self.num_tags}, got {emissions.size(2)}"
            )
        if mask is not None:
            _check_first_two(emissions, mask.shape, "mask")
            mask = self._swap(mask)
        if not (emissions.is_floating_point() or emissions.is_complex()):
            _warn_of_integers()
        scores: list[Tensor] = [self.transitions, self.start_transitions, self.end_transitions]
        dtype = torch.promote_types(emissions.dtype, scores[0].dtype)
        dtype = torch.promote_types(dtype, torch.float32)
        if scores[0].dtype != dtype:  # first, as autocast cannot stack the other 16-bit float
            scores = [each.to(dtype) for each in scores]
        table = _operators.moved(torch.vstack(scores), emissions, dtype)
        emissions = _operators.moved(emissions, emissions, dtype)
        return self._swap(emissions), table, self._allowed, mask

    def _swap(self, tensor: Tensor, other_axis: int = 1) -> Tensor:
        """From this module's layout to batch-first, or back."""
        return tensor if self.batch_first else tensor.transpose(0, other_axis)


def _warn_of_integers() -> None:
    warn(INTEGER_EMISSIONS)


# Have torch.compile call it while tracing. This is torch.compiler.assume_constant_result, which
# would import the compiler.
_warn_of_integers._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _check_first_two(emissions: Tensor, shape: torch.Size, name: str) -> None:
    if emissions.shape[:2] != shape:
        raise ValueError(
            f"the first two dimensions of emissions and {name} must match, "
            f"got {tuple(emissions.shape[:2])} and {tuple(shape)}"
        )
