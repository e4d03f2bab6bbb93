"""Makes a function on the host into something that autograd and the compilers can follow."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fastcrf.torch._context import (
    is_in_forward_mode,
    is_traced,
    is_transformed,
    needs_gradients,
    savable,
    torchs_threads,
)

Results = TypeVar("Results")
Named = dict[str, Any]  # an operator's arguments, or a tensor for some of them

library = torch.library.Library("fastcrf", "FRAGMENT")  # type: ignore[no-untyped-call]


class Saved:
    """What a derivative's rule knows of the call."""

    def __init__(self, ctx: Any, saved_tensors: Iterable[Tensor]) -> None:
        tensors = iter(saved_tensors)
        self.arguments: Named = ctx.constants | dict(zip(ctx.tensor_names, tensors, strict=False))
        self.results, self._ctx = tuple(tensors), ctx

    def needs(self, name: str) -> bool:
        """Whether this backward pass will use that argument's gradient."""
        names = self._ctx.tensor_names
        node = self._ctx.next_functions[names.index(name)][0] if name in names else None
        try:
            return node is not None and bool(torch._C._will_engine_execute_node(node))
        except RuntimeError:  # its answer for a leaf that `autograd.grad` asks for
            return True


class Operator(Generic[Results]):
    """A custom operator, ``torch.ops.fastcrf.<name>``, with a short cut for eager calls.

    Tracers need the operator. Plain tensors go straight to the function, because the dispatcher
    costs as much as decoding a small batch, and imports the compiler.

    An operator alone knows neither `torch.func` nor forward mode, whose tangents it would drop in
    silence. So both go to an `autograd.Function`, and a recorded graph refuses what it cannot send.

    Attributes
    ----------
    on_backward : (Saved, *gradients of the results) -> Named gradients
    on_jvp : (Saved, Named tangents) -> those of the results
        For these two, what is None or missing is 0.
    on_vmap : (Named arguments, Named axes, size) -> the results, mapped along their first axis
    """

    on_backward: Callable[..., Named]
    on_jvp: Callable[[Saved, Named], Any]
    on_vmap: Callable[[Named, Named, int], Any]

    def __init__(
        self,
        function: Callable[..., Results],
        empty_results: Callable[..., Any],
        results_to_save: Callable[[Any], Iterable[Tensor]],
    ) -> None:
        parameters = inspect.signature(function).parameters
        self._defaults = {name: each.default for name, each in parameters.items()}
        self._function, self._results_to_save = function, results_to_save

        @functools.wraps(function)
        def in_a_graph(*args: Any) -> Results:
            # Looking for a tangent takes a view, which a compiled graph may have turned off.
            with torch._C._SetExcludeDispatchKeyGuard(torch.DispatchKey.ADInplaceOrView, False):
                _refuse_tangents(args)
            return self._on_host(*args)

        self._operator = torch.library.custom_op(
            f"fastcrf::{function.__name__}",
            in_a_graph,
            mutates_args=(),
            tags=(torch.Tag.cudagraph_unsafe,),  # a CUDA graph would not replay the host's work
        )
        self._operator.register_fake(lambda *args: empty_results(**self._named(args)))
        self._operator.register_autograd(self._backward, setup_context=self._save)

        def forward(*args: Any) -> Any:
            return (self._operator if is_traced(args[0]) else self._on_host)(*args)

        # `apply` inspects this on every call, which is slow unless the answer is stored.
        forward.__signature__ = inspect.signature(forward)  # type: ignore[attr-defined]
        methods: Named = {"forward": forward, "setup_context": self._save}
        methods |= {"backward": self._backward, "jvp": self._jvp, "vmap": self._vmap}
        methods = {name: staticmethod(method) for name, method in methods.items()}
        node: Any = type("CRF", (torch.autograd.Function,), methods)
        self._transformable, self._differentiable = node.apply, plain_apply(node)
        # The dispatcher tries this key first whenever a transform of torch.func is at work.
        library.impl(  # type: ignore[no-untyped-call]
            function.__name__,
            lambda *args: self._transformable(*self._named(args).values()),
            "FuncTorchDynamicLayerFrontMode",
        )

    def __call__(self, **arguments: Any) -> Results:
        args = (self._defaults | arguments).values()
        call: Callable[..., Results] = self._on_host
        if torch.compiler.is_compiling():
            _refuse_tangents(args)
            call = self._operator
        elif is_in_forward_mode():
            call = self._transformable
        elif is_traced(arguments["emissions"]):
            call = self._operator
        elif is_transformed():
            call = self._transformable
        elif needs_gradients(*[each for each in args if isinstance(each, Tensor)]):
            call = self._differentiable
        return call(*args)

    def _on_host(self, *args: Any) -> Results:
        with torchs_threads():
            return self._function(*args)

    def _named(self, args: Iterable[Any]) -> Named:
        """The dispatcher leaves out last arguments that have their default values."""
        return self._defaults | dict(zip(self._defaults, args, strict=False))

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        arguments = self._named(inputs)
        ctx.tensor_names = [name for name, each in arguments.items() if isinstance(each, Tensor)]
        tensors = savable(map(arguments.pop, ctx.tensor_names))
        tensors += self._results_to_save(output)
        ctx.constants = arguments
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors)
        if is_in_forward_mode():
            ctx.save_for_forward(*tensors)

    def _backward(self, ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        is_zero = all(each is None for each in gradients)
        found = {} if is_zero else self.on_backward(Saved(ctx, ctx.saved_tensors), *gradients)
        return tuple(
            found.get(name) if name in ctx.tensor_names else None for name in self._defaults
        )

    def _jvp(self, ctx: Any, *tangents: Tensor | None) -> Any:
        pairs = zip(self._defaults, tangents, strict=True)
        given = {name: each for name, each in pairs if each is not None}
        # PyTorch turns forward mode off here, so an outer `jvp` would take the result for constant.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors]  # type: ignore[no-untyped-call]
            return self.on_jvp(Saved(ctx, primals), given)

    def _vmap(self, info: Any, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, int]:
        return self.on_vmap(self._named(args), self._named(axes), info.batch_size), 0


def plain_apply(node: Any) -> Callable[..., Any]:
    """An `autograd.Function`'s apply, without the Python around it that prepares for transforms."""
    apply: Callable[..., Any] = super(torch.autograd.Function, node).apply
    return apply


def _refuse_tangents(args: Iterable[Any]) -> None:
    for each in args if is_in_forward_mode() else ():
        if isinstance(each, Tensor) and forward_ad.unpack_dual(each).tangent is not None:  # type: ignore[no-untyped-call]
            raise NotImplementedError(
                "the CRF has no forward-mode derivatives in a compiled or recorded graph; "
                "call it eagerly, or use reverse mode"
            )
