"""What PyTorch is doing around a call: nothing, differentiating, transforming or tracing."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fastcrf._native import cores, threads

_OLDER_VMAP: Any = torch._C._parse_dispatch_key("VmapMode")  # as in `jacobian(vectorize=True)`


def torchs_threads() -> threads.limited_to:
    return threads.limited_to(cores.within_quota(torch.get_num_threads()))


def needs_gradients(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for each in tensors:
            if each is not None and each.requires_grad:
                return True
    return False


def is_transformed() -> bool:
    """Whether this is inside `torch.func.grad` or its kin, where tensors have no memory."""
    return torch._C._are_functorch_transforms_active()


def is_in_forward_mode() -> bool:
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


def is_traced(tensor: Tensor) -> bool:
    """Whether something must see the call as one operator."""
    return (
        torch.compiler.is_compiling()
        or type(tensor) is not Tensor
        or tensor.is_meta
        or torch.overrides.has_torch_function((tensor,))
        or torch._C._is_tracing()
        or torch._C._dispatch_tls_is_dispatch_key_included(_OLDER_VMAP)
    )


def is_plain(tensor: Tensor) -> bool:
    """Whether this is an eager call, with at most ordinary autograd at work.

    Checkpointing is not: it runs a call twice, and takes charge of what the call keeps.
    """
    return not (
        is_traced(tensor)
        or is_transformed()
        or is_in_forward_mode()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._autograd._top_saved_tensors_default_hooks(True)
    )


def retains_graph() -> bool:
    """In a backward pass: whether another may follow."""
    return torch._C._autograd._get_current_graph_task_keep_graph()


def savable(tensors: Iterable[Any]) -> list[Any]:
    """For the backward pass, which takes no tensor that was made in `inference_mode`."""
    return [x.clone() if x is not None and x.is_inference() else x for x in tensors]
