"""Makes a function on the host into something that autograd and the compilers can follow."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from fastcrf._native import threads

Results = TypeVar("Results")


class Operator(Generic[Results]):
    """A custom operator, ``torch.ops.fastcrf.<name>``, with a short cut for eager calls.

    Tracers need the operator. Plain tensors go straight to the function, because the dispatcher
    costs as much as decoding a small batch, imports the compiler, and fails in `torch.func.grad`.
    """

    _differentiable: Callable[..., Results]

    def __init__(self, function: Callable[..., Results]) -> None:
        @functools.wraps(function)
        def on_torch_threads(*args: Any) -> Results:
            with threads.limited_to(torch.get_num_threads()):
                return function(*args)

        self._function = on_torch_threads
        self._operator = torch.library.custom_op(
            f"fastcrf::{function.__name__}",
            on_torch_threads,
            mutates_args=(),
            tags=(torch.Tag.cudagraph_unsafe,),  # a CUDA graph would not replay the host's work
        )

    def register(
        self,
        empty_results: Callable[..., Any],
        setup_context: Callable[..., None],
        backward: Callable[..., Any],
    ) -> None:
        """Give the results' shapes, and the two halves of an `autograd.Function`."""
        self._operator.register_fake(empty_results)
        self._operator.register_autograd(backward, setup_context=setup_context)

        def forward(*args: Any) -> Any:
            return self._function(*args)

        # `apply` inspects this on every call, which is slow unless the answer is stored.
        forward.__signature__ = inspect.signature(forward)  # type: ignore[attr-defined]
        methods = {"forward": forward, "setup_context": setup_context, "backward": backward}
        function: Any = type(
            "CRF",
            (torch.autograd.Function,),
            {name: staticmethod(method) for name, method in methods.items()},
        )
        self._differentiable = function.apply

    def __call__(self, emissions: Tensor, table: Tensor, *others: Any) -> Results:
        if _is_traced(emissions):
            results: Results = self._operator(emissions, table, *others)
            return results
        if needs_gradients(emissions, table):
            return self._differentiable(emissions, table, *others)
        return self._function(emissions, table, *others)


def needs_gradients(emissions: Tensor, table: Tensor) -> bool:
    return torch.is_grad_enabled() and (emissions.requires_grad or table.requires_grad)


def _is_traced(tensor: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or type(tensor) is not Tensor
        or tensor.is_meta
        or torch.overrides.has_torch_function((tensor,))
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    )
