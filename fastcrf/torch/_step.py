"""Eager training, with a single node of autograd's graph for each call.

The operators would need several: to stack the table, to reduce, to negate. On a small batch each of
those costs more than the recursions do. A backward pass that is itself differentiated, mapped or
traced goes back to the operators.

A node's tensors are the emissions, transitions, start, end and edges, and then the mask and tags.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from fastcrf._native import isa
from fastcrf._native.chain import short_step
from fastcrf.chain.autodiff import Problem, parts_of
from fastcrf.chain.dispatch import threads_worth
from fastcrf.torch._context import is_plain, retains_graph, savable, torchs_threads
from fastcrf.torch._derivatives import marginals_gradients, weighted_gradients
from fastcrf.torch._devices import to_arrays, to_tensors
from fastcrf.torch._operators import problem_of
from fastcrf.torch._wrapping import Named, plain_apply


class Request(NamedTuple):
    """The result is ``sign * sum(values) / divisor`` or, without a divisor, ``sign * values``."""

    quantity: str
    sign: int
    divisor: int | None
    allowed: Tensor | None


def suits_a_step(quantity: str, divisor: int | None, emissions: Tensor) -> bool:
    """Whether the gradients are cheap enough to find before anything has asked for them.

    Without a divisor each sequence has its own table. Those must take neither much time, beside
    the sequence's own, nor much memory.
    """
    if divisor is not None:
        return True
    size, length, num_tags = emissions.shape
    return quantity != "entropy" and num_tags <= 2 * length and size * num_tags**2 <= 2**20


class CRFValues(torch.autograd.Function):
    """The forward pass finds the gradients too, so that a GPU waits only once. The backward pass
    hands them over without a copy."""

    @staticmethod
    def forward(ctx: Any, request: Request, *tensors: Any) -> Tensor:
        ctx.save_for_backward(*savable(tensors))
        result, ctx.gradients = _solve(request, tensors)
        ctx.request = request
        return result

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        quantity, sign, divisor, allowed = ctx.request
        if ctx.gradients is None or torch.is_grad_enabled() or not is_plain(factor):
            arguments = _for_operators(ctx.saved_tensors, allowed) | {"quantity": quantity}
            weights = (factor * (sign / (divisor or 1))).expand(arguments["emissions"].shape[0])
            return _from_operators(weighted_gradients(arguments, weights), arguments)

        found = ctx.gradients
        if retains_graph():  # their new owner may write to them
            found = [None if each is None else each.clone() for each in found]
        else:
            ctx.gradients = None
        if not _are_all(factor, sign):
            _scale_in_place(found, factor if sign > 0 else -factor)
        if not divisor:
            found[1:4] = [each.sum(0) for each in found[1:4]]
        return None, *found, None, None


class CRFMarginals(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, allowed: Tensor | None, *tensors: Any) -> Tensor:
        ctx.save_for_backward(*savable(tensors))
        ctx.allowed = allowed
        problem, _ = _on_host(tensors, allowed)
        out = problem.batch.empty_per_emission()
        with torchs_threads():
            problem.marginals(out, gives_nan=True)
        result: Tensor = to_tensors([out], tensors[0])[0]
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled() or not is_plain(gradient):
            arguments = _for_operators(ctx.saved_tensors, ctx.allowed)
            return _from_operators(marginals_gradients(arguments, gradient), arguments)
        problem, rates = _on_host(ctx.saved_tensors, ctx.allowed, gradient)
        with torchs_threads():
            by_token, by_part, by_edge = problem.gradients(
                "log_partition", None, (rates, None, None)
            )[1]
        return None, *to_tensors((by_token, *by_part, by_edge), gradient), None, None


eager_values: Callable[..., Tensor] = plain_apply(CRFValues)
eager_marginals: Callable[..., Tensor] = plain_apply(CRFMarginals)


def _solve(request: Request, tensors: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """The result, and the five scores' gradients, of its sum and without its sign."""
    quantity, sign, divisor, allowed = request
    emissions, transitions, start, end, edges, mask, tags = tensors
    size, length, num_tags = shape = tuple(emissions.shape)
    is_short = edges is None and threads_worth(size * length * num_tags, num_tags) <= 1
    if is_short and divisor and quantity == "nll" and emissions.is_cpu:
        scores = [emissions, transitions, start, end]
        found = list(map(torch.empty_like, scores))
        given = *scores, *found, tags, mask, allowed
        loss = short_step.mean_loss(isa.for_tags(num_tags), shape, given, to_dlpack, divisor)
        if loss is not None:
            return torch.scalar_tensor(sign * loss, dtype=torch.float32), [*found, None]

    problem, _ = _on_host(tensors, allowed)
    weight = None if divisor in (None, 1) else 1 / divisor
    with torchs_threads():
        values, (by_token, by_part, by_edge) = problem.gradients(
            quantity, weight, separate=divisor is None
        )
    value = sign * values if divisor is None else np.array(sign * values.sum() / divisor)
    result, *found = to_tensors((value, by_token, *by_part, by_edge), emissions)
    return result, found


def _on_host(
    tensors: Sequence[Any], allowed: Tensor | None, other: Tensor | None = None
) -> tuple[Problem, Any]:
    """And another tensor that is to travel with them."""
    emissions, *chain, edges, mask, tags, flags, array = to_arrays((*tensors, allowed, other))
    table = np.empty((len(chain[0]) + 2, len(chain[0])))
    table[:-2], table[-2], table[-1] = chain
    return problem_of(emissions, table, flags, edges, mask, tags), array


def _are_all(factors: Tensor, number: int) -> bool:
    """False on a GPU, which would have to be waited for."""
    if not factors.is_cpu:
        return False
    return factors.item() == number if factors.dim() == 0 else set(factors.tolist()) == {number}


def _scale_in_place(found: list[Any], factor: Tensor) -> None:
    """By one factor, or by each sequence's."""
    present = [each for each in found if each is not None]
    if factor.dim() == 0:
        torch._foreach_mul_(present, factor)
    else:
        torch._foreach_mul_(present, [factor.view(-1, *[1] * (x.dim() - 1)) for x in present])


def _for_operators(tensors: Sequence[Any], allowed: Tensor | None) -> Named:
    emissions, *chain, edges, mask, tags = tensors
    scores = {"emissions": emissions, "table": torch.vstack(chain), "edges": edges}
    return scores | {"allowed": allowed, "mask": mask, "tags": tags}


def _from_operators(found: Named, arguments: Named) -> tuple[Tensor | None, ...]:
    by_edge = None if arguments["edges"] is None else found["edges"]
    return None, found["emissions"], *parts_of(found["table"]), by_edge, None, None
