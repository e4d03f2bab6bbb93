"""The layer's operations on tensors, with their shapes and derivatives.

Each takes batch-first float32 or float64 `emissions`, the `table` of `fastcrf.chain.autodiff`,
the `allowed` entries of that table, and a `mask`. It computes on the host and returns its results
on the emissions' device. Exported programs refer to these operators by name and signature, so
neither may change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastcrf.chain.autodiff import Array, Objective, chain_of
from fastcrf.torch._wrapping import Operator


def _array(tensor: Tensor | None) -> Any:
    """A view of a tensor on the CPU, or a copy of any other."""
    if tensor is None:
        return None
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _scores(table: Tensor, allowed: Tensor | None) -> Any:
    return _array(table) if allowed is None else np.where(_array(allowed), _array(table), -np.inf)


def _tensor(array: Array, emissions: Tensor) -> Tensor:
    """Tags stay int64; everything else takes the emissions' dtype."""
    tensor = torch.from_numpy(array)
    return moved(tensor, emissions, emissions.dtype if array.dtype.kind == "f" else tensor.dtype)


def moved(tensor: Tensor, beside: Tensor, dtype: torch.dtype) -> Tensor:
    """``tensor.to(beside.device, dtype)``, which is slow even when there is nothing to do."""
    if tensor.dtype == dtype and tensor.is_cpu and beside.is_cpu:
        return tensor
    return tensor.to(beside.device, dtype)


@torch.library.custom_op("fastcrf::refuse", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _refuse(gradient: Tensor, message: str) -> Tensor:
    """0 if `gradient` is, and otherwise an error.

    A backward function cannot simply raise: `torch.compile` traces it, and later feeds it zeros,
    even for a result that the loss never uses.
    """
    if gradient.any():
        raise NotImplementedError(message)
    return gradient.new_zeros(())


_refuse.register_fake(lambda gradient, message: gradient.new_empty(()))


# The loss, or log Z if there are no tags. The table's gradient is a weighted sum over sequences,
# so the forward pass can find it only if the weights are known by then. For a total they are, up
# to one factor. For separate values, the backward pass runs the recursions again.


@Operator
def objective(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    tags: Tensor | None,
) -> Tensor:  # fmt: skip
    """Each sequence's value, (B,)."""
    problem = Objective(_array(emissions), _scores(table, allowed), _array(tags), mask=_array(mask))
    return _tensor(problem.values(), emissions)


def _empty_values(emissions: Tensor, *_: Any) -> Tensor:
    return emissions.new_empty(emissions.shape[:1])


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs)


def _solve_again(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    _, by_token, by_table = total_objective(*ctx.saved_tensors, weights)
    return by_token, by_table, None, None, None


objective.register(_empty_values, _save_inputs, _solve_again)


@Operator
def total_objective(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    tags: Tensor | None, weights: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    """The values' plain sum, and their weighted sum's gradients for the emissions and table."""
    problem = Objective(_array(emissions), _scores(table, allowed), _array(tags), mask=_array(mask))
    values, by_token, by_table = problem.values_and_gradients(_array(weights))
    total = np.asarray(values.sum())
    return _tensor(total, emissions), _tensor(by_token, emissions), _tensor(by_table, emissions)


def _empty_total(emissions: Tensor, table: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    new = emissions.new_empty
    return new(()), new(emissions.shape), new(table.shape)


def _save_gradients(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    # They stay differentiable, so that a second derivative comes back here and is refused.
    # `once_differentiable` would leave it out in silence.
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[1:])


def _scale_gradients(ctx: Any, factor: Tensor | None, *second: Tensor | None) -> tuple[Any, ...]:
    for gradient in second:
        if gradient is not None:
            zero = _refuse(gradient, "the CRF has no second derivatives")
            factor = zero if factor is None else factor + zero
    gradients = [None if factor is None else factor * saved for saved in ctx.saved_tensors]
    return *gradients, None, None, None, None


total_objective.register(_empty_total, _save_gradients, _scale_gradients)


# Inference


@Operator
def viterbi(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    paths = chain_of(_scores(table, allowed)).viterbi(_array(emissions), mask=_array(mask))
    return _tensor(paths.tags, emissions), _tensor(paths.scores, emissions)


@Operator
def nbest(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None, n: int
) -> tuple[Tensor, Tensor]:
    paths = chain_of(_scores(table, allowed)).nbest(_array(emissions), n, mask=_array(mask))
    return _tensor(paths.tags, emissions), _tensor(paths.scores, emissions)


@Operator
def marginals(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None
) -> Tensor:
    chain = chain_of(_scores(table, allowed))
    return _tensor(chain.marginals(_array(emissions), mask=_array(mask)), emissions)


@Operator
def sample(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None, n: int,
    seed: Tensor,
) -> Tensor:  # fmt: skip
    chain = chain_of(_scores(table, allowed))
    return _tensor(chain.sample(_array(emissions), n, int(seed), mask=_array(mask)), emissions)


def _empty_paths(emissions: Tensor, *n: int) -> tuple[Tensor, Tensor]:
    size, length, _ = emissions.shape
    tags = emissions.new_empty((size, *n, length), dtype=torch.int64)
    return tags, emissions.new_empty((size, *n))


def _register_inference(
    operator: Operator[Any], what: str, empty_results: Callable[..., Any]
) -> None:
    """A loss that depends on the operator's last result is an error, not a constant."""

    def save_shapes(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.shapes, ctx.others = [inputs[0].shape, inputs[1].shape], len(inputs) - 2

    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        zero = _refuse(gradients[-1], f"{what} have no derivatives; detach() them")
        return *[zero.expand(shape) for shape in ctx.shapes], *[None] * ctx.others

    operator.register(empty_results, save_shapes, backward)


_register_inference(viterbi, "Viterbi scores", lambda emissions, *_: _empty_paths(emissions))
_register_inference(nbest, "n-best scores", lambda *args: _empty_paths(args[0], args[4]))
_register_inference(sample, "samples", lambda *args: _empty_paths(args[0], args[4])[0])
_register_inference(marginals, "marginals", lambda *args: args[0].new_empty(args[0].shape))
