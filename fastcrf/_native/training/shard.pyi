from fastcrf._native import Array
from fastcrf._native.chain.prepared import InstructionSet
from fastcrf._native.chain.scheduler import Scheduler

class CompiledAttributes:
    def __init__(
        self, tokens: object, features: object, chosen: Array, dense: Array, token_bounds: Array,
        width: int, first_slots: Array, is_row: Array, num_rows: int, num_pairs: int,
    ) -> None: ...  # fmt: skip

class GoldSequences:
    losses: Array
    def __init__(self, **arrays: Array) -> None: ...

class ShardKernel:
    def __init__(
        self, isa: InstructionSet, sequences: GoldSequences, attributes: CompiledAttributes,
        features: Array, feature_slots: Array, num_slots: int,
    ) -> None: ...  # fmt: skip
    def use_precision(self, dtype: type) -> None: ...
    def evaluate(self, work: Scheduler, weights: Array, *chain_gradient: Array) -> None: ...
    def add_gradient(self, out: Array, first: int, last: int) -> None: ...

def matrix_product(isa: InstructionSet, left: Array, right: Array) -> Array: ...
