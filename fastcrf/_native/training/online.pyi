from fastcrf._native import Array
from fastcrf._native.chain.scheduler import Failure
from fastcrf._native.training.shard import ShardKernel

class OnlineWeights:
    values: Array
    is_feature: Array
    first_transition: int
    first_start: int
    first_end: int
    first_other: int
    def __init__(self, shard: ShardKernel, others: int, *allowed: Array) -> None: ...

class Learner:
    def run(self, order: Array, learns: bool) -> tuple[float, list[tuple[int, int, Failure]]]: ...
