from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

class Operation(IntEnum):
    SCORE = 0
    PARTITION = 1
    LOSS = 2
    VITERBI = 3
    NBEST = 4

def supported_instruction_sets() -> list[str]: ...
def below_infinity(scores: NDArray[Any]) -> bool: ...
def from_zero_to(counts: NDArray[Any], limit: int) -> bool: ...

class InstructionSet:
    def __init__(self, single: object, double_: object) -> None: ...

class Parameters:
    def __init__(
        self, isa: InstructionSet, transitions: NDArray[Any], start: NDArray[Any], end: NDArray[Any]
    ) -> None: ...

class Call:
    def __init__(
        self,
        operation: Operation,
        parameters: Parameters,
        emissions: NDArray[Any],
        span: int,
        first_rows: NDArray[Any] | None,
        lengths: NDArray[Any] | None,
        mask: NDArray[Any] | None,
        tags: NDArray[Any] | None,
        candidates: NDArray[Any] | None,
        values: NDArray[Any],
        *,
        weights: NDArray[Any] | None = None,
        marginals: NDArray[Any] | None = None,
        pairs: NDArray[Any] | None = None,
        entropy: bool = False,
        paths: NDArray[Any] | None = None,
        uniforms: NDArray[Any] | None = None,
        num_paths: int = 1,
    ) -> None: ...
    def run(
        self, first: int, last: int, counts: NDArray[Any] | None, checks_signals: bool
    ) -> list[tuple[int, int, str]]: ...
    def cancel(self) -> None: ...
