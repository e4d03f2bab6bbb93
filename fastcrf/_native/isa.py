"""Chooses the kernels' instruction set at import."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fastcrf._native.chain.prepared import InstructionSet, PreparedChain, supported_instruction_sets

NAMES = ("baseline", "avx2", "avx512", "neon")
# Up to here AVX2 beats AVX-512, whose longer vectors would hold mostly padding.
NARROW_TAGS = 24


def available() -> list[str]:
    """The instruction sets that were built and that this processor runs, best first."""
    supported = supported_instruction_sets()
    return [name for name in supported if find_spec(f"fastcrf._native.{name}_f32")]


def load(name: str) -> InstructionSet:
    """Import one instruction set's kernels, which is safe only if the processor has it."""
    if name not in available():
        problem = "this processor or build lacks it" if name in NAMES else "there is no such set"
        raise ImportError(
            f"FASTCRF_ISA is {name!r}, but {problem}; choose one of {', '.join(available())}"
        )
    single, double = (import_module(f"fastcrf._native.{name}_f{bits}") for bits in (32, 64))
    return InstructionSet(single.capsule, double.capsule)


def for_tags(num_tags: int) -> InstructionSet:
    """For a chain or a shard. Each pads its own rows, so no two choices have to agree."""
    return narrow if num_tags <= NARROW_TAGS else kernels


def prepare(transitions: Any, start: Any, end: Any) -> PreparedChain:
    return PreparedChain(for_tags(len(start)), transitions, start, end)


forced = os.environ.get("FASTCRF_ISA", "").strip().lower()
name = forced or available()[0]
kernels = load(name)
narrow = load("avx2") if available()[:2] == ["avx512", "avx2"] and not forced else kernels
