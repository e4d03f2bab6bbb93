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
    """The tensors on a device. Those that are elsewhere go there as one run of bytes."""
    away = {i: each for i, each in enumerate(tensors) if each is not None and each.device != device}
    order = sorted(away, key=lambda i: -away[i].itemsize)  # which keeps each one aligned
    runs = [_bytes_of(away[i]).to(away[order[0]].device) for i in order]
    arrived = torch.cat(runs).to(device).split_with_sizes([len(run) for run in runs])
    results = list(tensors)
    for i, run in zip(order, arrived, strict=True):
        results[i] = run.view(away[i].dtype).view(away[i].shape)
    return results


def _bytes_of(tensor: Tensor) -> Tensor:
    return tensor.detach().contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8)


def moved(tensor: Tensor, beside: Tensor, dtype: torch.dtype) -> Tensor:
    """``tensor.to(beside.device, dtype)``, which is slow even when there is nothing to do."""
    if tensor.dtype == dtype and tensor.is_cpu and beside.is_cpu:
        return tensor
    return tensor.to(beside.device, dtype)
