"""Between tensors and the host's arrays. Each copy to or from a GPU waits for it, so all that a
call needs travels in one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastcrf.chain.autodiff import Array

NUMPY_TYPES: dict[torch.dtype, np.dtype[Any]] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}


def to_arrays(tensors: Sequence[Tensor | None]) -> list[Any]:
    """A view of each tensor that is on the CPU, and a copy of the others."""
    return [None if each is None else each.numpy(force=True) for each in on_cpu(tensors)]


def to_tensors(arrays: Sequence[Array | None], like: Tensor) -> list[Any]:
    """On that tensor's device. Tags stay int64, and everything else takes its dtype."""
    dtype = NUMPY_TYPES[like.dtype]
    tensors = [
        None
        if each is None
        else torch.from_numpy(each if each.dtype.kind == "i" else each.astype(dtype, copy=False))
        for each in arrays
    ]
    if like.is_cpu:
        return tensors
    # Autograd and the compilers take no results that share their memory.
    return [None if each is None else each.clone() for each in together(tensors, like.device)]


def on_cpu(tensors: Sequence[Tensor | None]) -> Sequence[Any]:
    for each in tensors:
        if each is not None and not each.is_cpu:
            return together(tensors, torch.device("cpu"))
    return tensors


def together(tensors: Sequence[Tensor | None], device: torch.device) -> list[Any]:
    """The tensors on a device. Those that are elsewhere go there as one run of floats.

    Their integers must be tags, flags or lengths, which the floats hold exactly.
    """
    away = {i: each for i, each in enumerate(tensors) if each is not None and each.device != device}
    is_wide = any(
        each.dtype == torch.float64 or max(each.shape, default=0) >= 2**24 for each in away.values()
    )
    source, dtype = next(iter(away.values())).device, torch.float64 if is_wide else torch.float32
    runs = [each.detach().to(source, dtype).reshape(-1) for each in away.values()]
    arrived, results, first = torch.cat(runs).to(device), list(tensors), 0
    for i, each in away.items():
        results[i] = arrived[first : first + each.numel()].view(each.shape).to(each.dtype)
        first += each.numel()
    return results


def moved(tensor: Tensor, beside: Tensor, dtype: torch.dtype) -> Tensor:
    """``tensor.to(beside.device, dtype)``, which is slow even when there is nothing to do."""
    if tensor.dtype == dtype and tensor.is_cpu and beside.is_cpu:
        return tensor
    return tensor.to(beside.device, dtype)
