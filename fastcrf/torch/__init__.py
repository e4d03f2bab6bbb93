"""The CRF layer as a PyTorch module, in place of pytorch-crf's `torchcrf.CRF`."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from fastcrf._extras import needs_extra
from fastcrf.chain.arrays import ONE_MATRIX_EACH, SOFT_LABELS, check_num_tags, check_shape
from fastcrf.chain.autodiff import allowed_table
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints

with needs_extra("torch"):
    import torch
    from torch import Tensor, nn

from fastcrf.torch import functional
from fastcrf.torch._exporter import join_the_exporter, onnx_translations
from fastcrf.torch._inputs import Inputs, Paths

__all__ = ["CRF", "Paths", "functional", "onnx_translations"]

_Reduction = Literal["none", "sum", "mean", "token_mean"]

join_the_exporter()


class CRF(nn.Module):
    """A linear-chain CRF over emission scores.

    Parameters
    ----------
    num_tags : int
        The number of tags, K.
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
    float64 if any score is, and otherwise in float32.

    Every method takes `edges` ``(B, T, K, K)``. On the step into kept token t,
    ``edges[b, t, i, j]`` is added to ``transitions[i, j]``.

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
        *,
        edges: Tensor | None = None,
    ) -> Tensor:
        """The log-likelihood, which is minus `nll`. Calling the module gives this."""
        if type(self).nll is CRF.nll:  # negating on the host saves a node of the graph
            return self._loss(emissions, tags, mask, reduction, edges, -1)
        if edges is None:  # which a subclass's own `nll` need not know of
            return -self.nll(emissions, tags, mask, reduction)
        return -self.nll(emissions, tags, mask, reduction, edges=edges)

    def nll(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: _Reduction = "sum",
        *,
        edges: Tensor | None = None,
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
        return self._loss(emissions, tags, mask, reduction, edges, 1)

    def score(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        *,
        edges: Tensor | None = None,
    ) -> Tensor:
        """The unnormalised score of each given path, ``(B,)``. `tags` are as in `nll`."""
        return self._inputs(emissions, mask, edges).values("score", self._tags(emissions, tags))

    def log_partition(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Tensor:
        """log Z, the log-sum-exp of every path's score, ``(B,)``."""
        return self._inputs(emissions, mask, edges).values("log_partition")

    def entropy(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Tensor:
        """The entropy of each sequence's distribution over paths, in nats, ``(B,)``."""
        return self._inputs(emissions, mask, edges).values("entropy")

    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> list[list[int]]:
        """The best path of each sequence, as a list with a tag for each kept token."""
        return self._inputs(emissions, mask, edges).decode()

    def viterbi(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Paths:
        """The best path of each sequence, as `Paths`: tags ``(B, T)`` and scores ``(B,)``."""
        tags, scores = self._inputs(emissions, mask, edges).viterbi()
        return Paths(self._swap(tags), scores)

    def nbest(
        self, emissions: Tensor, n: int, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Paths:
        """The `n` best paths, best first: tags ``(B, n, T)`` and scores ``(B, n)``.

        Rows past a sequence's last path hold -100 and ``-inf``.
        """
        tags, scores = self._inputs(emissions, mask, edges).nbest(n)
        return Paths(self._swap(tags, 2), scores)

    def marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Tensor:
        """Each token's probability of each tag, ``(B, T, K)``. It is 0 at removed tokens."""
        return self._swap(self._inputs(emissions, mask, edges).marginals(of_pairs=False))

    def pair_marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, edges: Tensor | None = None
    ) -> Tensor:
        """``(B, T, K, K)`` probabilities, as in `fastcrf.LinearChain.pair_marginals`."""
        return self._swap(self._inputs(emissions, mask, edges).marginals(of_pairs=True))

    def sample(
        self,
        emissions: Tensor,
        n: int,
        mask: Tensor | None = None,
        *,
        generator: torch.Generator | None = None,
        edges: Tensor | None = None,
    ) -> Tensor:
        """`n` independent, exact draws for each sequence, ``(B, n, T)``.

        They follow `generator` or, without one, `torch.manual_seed`.
        """
        return self._swap(self._inputs(emissions, mask, edges).sample(n, generator), 2)

    def spans(
        self,
        emissions: Tensor,
        labels: Iterable[Any] | Mapping[int, Any],
        mask: Tensor | None = None,
        *,
        edges: Tensor | None = None,
    ) -> list[Any]:
        """The best path's entities, as in `fastcrf.LinearChain.spans`, for each sequence."""
        return self._inputs(emissions, mask, edges).spans(labels)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}" + ("" if self._allowed is None else ", constrained")

    def _loss(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None, reduction: _Reduction,
        edges: Tensor | None, sign: int,
    ) -> Tensor:  # fmt: skip
        inputs, given = self._inputs(emissions, mask, edges), self._tags(emissions, tags)
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"invalid reduction: {reduction}")
        if reduction == "none":
            return inputs.values("nll", given, sign)
        divisor = max(given.shape[0], 1) if reduction == "mean" else 1
        total = inputs.values("nll", given, sign, divisor)
        if reduction != "token_mean":
            return total
        kept = tags.new_ones(tags.shape[:2]) if tags.dim() == 3 else tags.long() != IGNORE
        if mask is not None:
            kept = kept.logical_and(mask.to(kept.device))
        return total / kept.sum().clamp(min=1).to(total.device)

    def _inputs(self, emissions: Tensor, mask: Tensor | None, edges: Tensor | None) -> Inputs:
        shape = emissions.shape
        if len(shape) != 3:
            raise ValueError(f"emissions must have dimension of 3, got {len(shape)}")
        if shape[2] != self.num_tags:
            raise ValueError(
                f"expected last dimension of emissions is {self.num_tags}, got {shape[2]}"
            )
        if mask is not None and mask.shape != (shape[0], shape[1]):
            raise _mismatch(shape, mask.shape, "mask")
        if edges is not None:
            check_shape(edges, (*shape, self.num_tags), "edges", ONE_MATRIX_EACH)
        if not self.batch_first:
            emissions = self._swap(emissions)
            mask, edges = (None if each is None else self._swap(each) for each in (mask, edges))
        chain = self.transitions, self.start_transitions, self.end_transitions
        return Inputs(emissions, chain, edges, self._allowed, mask)

    def _tags(self, emissions: Tensor, tags: Tensor) -> Tensor:
        shape, wanted = tags.shape, emissions.shape
        if len(shape) == 3 and tags.dtype == torch.bool:
            shape = torch.Size(shape[:2])
        elif len(shape) == 3 and tags.is_floating_point() and shape == wanted:
            raise ValueError(f"tags have the shape of the emissions, but {SOFT_LABELS}")
        if shape != (wanted[0], wanted[1]):
            raise _mismatch(wanted, shape, "tags")
        return self._swap(tags)

    def _swap(self, tensor: Tensor, other_axis: int = 1) -> Tensor:
        """From this module's layout to batch-first, or back."""
        return tensor if self.batch_first else tensor.transpose(0, other_axis)


def _mismatch(of_emissions: torch.Size, shape: torch.Size, name: str) -> ValueError:
    return ValueError(
        f"the first two dimensions of emissions and {name} must match, "
        f"got {tuple(of_emissions[:2])} and {tuple(shape)}"
    )
