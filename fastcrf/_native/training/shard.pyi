from fastcrf._native import Array
from fastcrf._native.chain.prepared import InstructionSet
from fastcrf._native.chain.scheduler import Scheduler

class CompiledAttributes:
    arrays: list[Array]
    def __init__(self, tokens: object, features: object, **arrangement: Array | int) -> None: ...

class GoldSequences:
    losses: Array
    def __init__(self, **arrays: Array) -> None: ...

class ShardKernel:
    def __init__(
        self, isa: InstructionSet, sequences: GoldSequences, attributes: CompiledAttributes,
        features: Array, feature_slots: Array, num_slots: int, dtype: type,
        edges: CompiledAttributes | None = None, contexts: Array | None = None,
    ) -> None: ...  # fmt: skip
    def use_precision(self, dtype: type) -> None: ...
    def evaluate(
        self, scheduler: Scheduler, weights: Array, wanted: Array, *chain_gradient: Array
    ) -> None: ...
    def add_gradient(self, out: Array, first: int, last: int) -> None: ...
