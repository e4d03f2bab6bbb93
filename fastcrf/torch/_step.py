"""An eager training step as a single node of autograd's graph.

The operators would need several: to stack the table, to reduce, to negate. On one sentence each of
those costs more than the recursions do. The forward pass here finds the gradients too, so that a
GPU waits only once, and the backward pass hands them over without a copy.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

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
    @staticmethod
    def forward(ctx: Any, request: Request, *tensors: Any) -> Tensor:
        """The tensors are the emissions, transitions, start, end, edges, mask and tags."""
        ctx.request = request
        ctx.save_for_backward(*map(savable, tensors))
        found = _solve(request, tensors)
        result: Tensor = found.pop(0)
        ctx.gradients = found
        return result

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled() or not is_plain(factor):
            by_token, by_table, by_edge = _by_operator(ctx.request, ctx.saved_tensors, factor)
        else:
            # Their new owner may write to them, so a second backward pass has to solve again.
            found, ctx.gradients = ctx.gradients or _solve(ctx.request, ctx.saved_tensors)[1:], None
            by_token, by_table, by_edge = _scale_in_place(ctx.request, found, factor)
        return None, by_token, by_table[:-2], by_table[-2], by_table[-1], by_edge, None, None


def _solve(request: Request, tensors: Sequence[Any]) -> list[Any]:
    """The result, and the gradients of its sum without the sign: emissions', table's and edges'."""
    quantity, sign, divisor, allowed = request
    emissions, *chain, edges, mask, tags, flags = to_arrays((*tensors, allowed))
    table = np.empty((len(chain[0]) + 2, len(chain[0])))
    table[:-2], table[-2], table[-1] = chain
    problem = problem_of(emissions, table, flags, edges, mask, tags)
    weight = None if divisor in (None, 1) else 1 / divisor
    with torchs_threads():
        values, found = problem.gradients(quantity, weight, separate=divisor is None)
    result = sign * values if divisor is None else np.array(sign * values.sum() / divisor)
    return to_tensors((result, *found), tensors[0])


def _scale_in_place(request: Request, found: list[Any], factor: Tensor) -> Sequence[Any]:
    if request.divisor and factor.is_cpu and factor.item() == request.sign:
        return found
    by_token, by_table, by_edge = found
    factor = request.sign * factor.view(*factor.shape, 1, 1)
    by_token *= factor
    by_table *= factor
    if by_edge is not None:
        by_edge *= factor[..., None]
    return by_token, by_table if request.divisor else by_table.sum(0), by_edge


def _by_operator(request: Request, tensors: Sequence[Any], factor: Tensor) -> Sequence[Any]:
    """The gradients, in a way that can itself be differentiated, mapped or traced."""
    emissions, *chain, edges, mask, tags = tensors
    arguments = {"emissions": emissions, "table": torch.vstack(chain), "edges": edges}
    arguments |= {"allowed": request.allowed, "mask": mask, "tags": tags}
    weights = (factor * (request.sign / (request.divisor or 1))).expand(emissions.shape[0])
    found = weighted_gradients(arguments | {"quantity": request.quantity}, weights)
    return found["emissions"], found["table"], None if edges is None else found["edges"]
