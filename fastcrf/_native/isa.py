"""Chooses the kernels' instruction set at import."""

import os
from importlib import import_module
from importlib.util import find_spec

from fastcrf._native import engine

NAMES = ("baseline", "avx2", "avx512", "neon")


def available() -> list[str]:
    """The instruction sets that were built and that this processor runs, best first."""
    supported = engine.supported_instruction_sets()
    return [name for name in supported if find_spec(f"fastcrf._native.{name}_f32")]


def load(name: str) -> engine.InstructionSet:
    """Import one instruction set's kernels, which is safe only if the processor has it."""
    if name not in available():
        problem = "this processor or build lacks it" if name in NAMES else "there is no such set"
        raise ImportError(
            f"FASTCRF_ISA is {name!r}, but {problem}; choose one of {', '.join(available())}"
        )
    single, double = (import_module(f"fastcrf._native.{name}_f{bits}") for bits in (32, 64))
    return engine.InstructionSet(single.capsule, double.capsule)


name = os.environ.get("FASTCRF_ISA", "").strip().lower() or available()[0]
kernels = load(name)
