"""Makes a function on the host into something that autograd and the compilers can follow."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fastcrf._native import cores, threads

Results = TypeVar("Results")

_library = torch.library.Library("fastcrf", "FRAGMENT")  # type: ignore[no-untyped-call]


class Operator(Generic[Results]):
    """A custom operator, ``torch.ops.fastcrf.<name>``, with a short cut for eager calls.

    Tracers need the operator. Plain tensors go straight to the function, because the dispatcher
    costs as much as decoding a small batch, and imports the compiler.

    An operator alone knows neither `torch.func` nor forward mode, whose tangents it would drop in
    silence. So every way in hands the first to an `autograd.Function`, and refuses the second.
    """

    _differentiable: Callable[..., Results]

    def __init__(self, function: Callable[..., Results]) -> None:
        def on_host(*args: Any) -> Results:
            with threads.limited_to(cores.within_quota(torch.get_num_threads())):
                return function(*args)

        @functools.wraps(function)
        def in_a_graph(*args: Any) -> Results:
            # Looking for a tangent takes a view, which a compiled graph may have turned off.
            with torch._C._SetExcludeDispatchKeyGuard(torch.DispatchKey.ADInplaceOrView, False):
                _refuse_tangents(*args[:2])
            return on_host(*args)

        self._name, self._function = function.__name__, on_host
        self._operator = torch.library.custom_op(
            f"fastcrf::{self._name}",
            in_a_graph,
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
            return (self._operator if _is_traced(args[0]) else self._function)(*args)

        # `apply` inspects this on every call, which is slow unless the answer is stored.
        forward.__signature__ = inspect.signature(forward)  # type: ignore[attr-defined]
        methods = {
            "forward": forward,
            "setup_context": setup_context,
            "backward": backward,
            "jvp": _no_forward_mode,
            "vmap": self._one_by_one,
        }
        function: Any = type(
            "CRF",
            (torch.autograd.Function,),
            {name: staticmethod(method) for name, method in methods.items()},
        )
        self._differentiable = function.apply
        # The dispatcher tries this key first whenever a transform of torch.func is at work.
        key = "FuncTorchDynamicLayerFrontMode"
        _library.impl(self._name, function.apply, key)  # type: ignore[no-untyped-call]

    def __call__(self, emissions: Tensor, table: Tensor, *others: Any) -> Results:
        _refuse_tangents(emissions, table)
        if _is_traced(emissions):
            results: Results = self._operator(emissions, table, *others)
            return results
        if needs_gradients(emissions, table) or is_transformed():
            return self._differentiable(emissions, table, *others)
        return self._function(emissions, table, *others)

    def _one_by_one(self, info: Any, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, int]:
        """The rule for `torch.vmap`: the results, and the axis along which they are stacked."""

        def element(index: int) -> list[Any]:
            pairs = zip(args, axes, strict=True)
            return [arg if axis is None else arg.select(axis, index) for arg, axis in pairs]

        results: list[Any] = [self(*element(index)) for index in range(info.batch_size)]
        if isinstance(results[0], tuple):
            return tuple(map(torch.stack, zip(*results, strict=True))), 0
        return torch.stack(results), 0


def needs_gradients(emissions: Tensor, table: Tensor) -> bool:
    return torch.is_grad_enabled() and (emissions.requires_grad or table.requires_grad)


def is_transformed() -> bool:
    """Whether this is inside `torch.func.grad` or its kin, where tensors have no memory."""
    return torch._C._are_functorch_transforms_active()


def without_tangents(emissions: Tensor, table: Tensor, *others: Any) -> tuple[Any, ...]:
    """For an operator whose results are only tags, so that forward mode has nothing to refuse."""
    if _is_in_forward_mode():
        emissions, table = emissions.detach(), table.detach()
    return emissions, table, *others


def _is_in_forward_mode() -> bool:
    """Whether any tensor can have a tangent now, which is much quicker to ask than a tensor."""
    return forward_ad._current_level >= 0


def is_recorded() -> bool:
    """Whether this call is becoming a program that can never run Python again."""
    return (
        torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        or torch.compiler.is_exporting()
        or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None  # make_fx
        or torch._C._dispatch_tls_is_dispatch_key_included(torch.DispatchKey.PreDispatch)
    )


def _is_traced(tensor: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or type(tensor) is not Tensor
        or tensor.is_meta
        or torch.overrides.has_torch_function((tensor,))
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    )


def _refuse_tangents(*scores: Tensor) -> None:
    for each in scores if _is_in_forward_mode() else ():
        if forward_ad.unpack_dual(each).tangent is not None:  # type: ignore[no-untyped-call]
            _no_forward_mode()


def _no_forward_mode(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "the CRF has no forward-mode derivatives; use reverse mode, or detach() its input"
    )
