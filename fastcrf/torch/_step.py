"""An eager training step as a single node of autograd's graph.

The operators would need several: to stack the table, to reduce, to negate. On one sentence each of
those costs more than the recursions do. The forward pass here finds the gradients too, so that a
GPU waits only once, and the backward pass hands them over without a copy.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from fastcrf._native import isa
from fastcrf._native.chain import short_step
from fastcrf.chain.autodiff import parts_of
from fastcrf.chain.dispatch import is_short
from fastcrf.torch._context import is_plain, savable, torchs_threads
from fastcrf.torch._derivatives import weighted_gradients
from fastcrf.torch._devices import to_arrays, to_tensors
from fastcrf.torch._operators import problem_of


class Request(NamedTuple):
    """The result is ``sign * sum(values) / divisor`` or, without a divisor, ``sign * values``."""

    quantity: str
    sign: int
    divisor: int | None
    allowed: Tensor | None


def suits_a_step(quantity: str, divisor: int | None, emissions: Tensor) -> bool:
    """Whether the gradients are cheap enough to find before anything has asked for them.

    Without a divisor each sequence has its own table, which must not dwarf its emissions.
    """
    if divisor is not None:
        return True
    _, length, num_tags = emissions.shape
    return quantity != "entropy" and num_tags <= 2 * length


class Step(torch.autograd.Function):
    """Its tensors are the emissions, transitions, start, end and edges; then the mask and tags."""

    @staticmethod
    def forward(ctx: Any, request: Request, *tensors: Any) -> Tensor:
        ctx.save_for_backward(*savable(tensors))
        result, ctx.gradients = _solve(request, tensors)
        ctx.request = request
        return result

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        request = ctx.request
        if torch.is_grad_enabled() or not is_plain(factor):
            return None, *_by_operator(request, ctx.saved_tensors, factor), None, None
        # Their new owner may write to them, so a second backward pass has to solve again.
        found, ctx.gradients = ctx.gradients or _solve(request, ctx.saved_tensors)[1], None
        if not (request.divisor and factor.is_cpu and factor.item() == request.sign):
            found = _scaled_in_place(found, factor if request.sign > 0 else -factor)
        return None, *found, None, None


# `Step.apply`, without the Python around it that prepares for transforms.
take_step: Callable[..., Tensor] = super(torch.autograd.Function, Step).apply


def _solve(request: Request, tensors: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """The result, and the five scores' gradients, of its sum and without its sign."""
    quantity, sign, divisor, allowed = request
    emissions, transitions, start, end, edges, mask, tags = tensors
    shape = tuple(emissions.shape)
    if divisor and quantity == "nll" and edges is None and emissions.is_cpu and is_short(*shape):
        scores = [emissions, transitions, start, end]
        found = list(map(torch.empty_like, scores))
        given = *scores, *found, tags, mask, allowed
        loss = short_step.mean_loss(isa.for_tags(shape[2]), shape, given, to_dlpack, divisor)
        if loss is not None:
            return torch.scalar_tensor(sign * loss, dtype=torch.float32), [*found, None]

    by_token, *chain, edges, mask, tags, flags = to_arrays((*tensors, allowed))
    table = np.empty((shape[2] + 2, shape[2]))
    table[:-2], table[-2], table[-1] = chain
    problem = problem_of(by_token, table, flags, edges, mask, tags)
    weight = None if divisor in (None, 1) else 1 / divisor
    with torchs_threads():
        values, (by_token, by_table, by_edge) = problem.gradients(
            quantity, weight, separate=divisor is None
        )
    value = sign * values if divisor is None else np.array(sign * values.sum() / divisor)
    result, *found = to_tensors((value, by_token, *parts_of(by_table), by_edge), emissions)
    return result, found


def _scaled_in_place(found: list[Any], factor: Tensor) -> list[Any]:
    """By one factor or by each sequence's. The chain's gradients then have to be summed."""
    present = [each for each in found if each is not None]
    if factor.dim() == 0:
        torch._foreach_mul_(present, factor)
        return found
    torch._foreach_mul_(present, [factor.view(-1, *[1] * (each.dim() - 1)) for each in present])
    return [found[0], *(each.sum(0) for each in found[1:4]), found[4]]


def _by_operator(request: Request, tensors: Sequence[Any], factor: Tensor) -> Sequence[Any]:
    """The gradients, in a way that can itself be differentiated, mapped or traced."""
    emissions, *chain, edges, mask, tags = tensors
    arguments = {"emissions": emissions, "table": torch.vstack(chain), "edges": edges}
    arguments |= {"allowed": request.allowed, "mask": mask, "tags": tags}
    weights = (factor * (request.sign / (request.divisor or 1))).expand(emissions.shape[0])
    found = weighted_gradients(arguments | {"quantity": request.quantity}, weights)
    return found["emissions"], *parts_of(found["table"]), None if edges is None else found["edges"]
