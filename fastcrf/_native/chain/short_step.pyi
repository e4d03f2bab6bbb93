from collections.abc import Callable
from typing import Any

from fastcrf._native.chain.prepared import InstructionSet

def mean_loss(
    isa: InstructionSet,
    shape: tuple[int, ...],
    tensors: tuple[Any, ...],
    to_dlpack: Callable[[Any], object],
    divisor: float,
) -> float | None: ...
