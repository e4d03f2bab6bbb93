from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

SPARE_ROWS: int
WEIGHTS_PER_PIECE: int

class Operation(IntEnum):
    SCORE = 0
    PARTITION = 1
    LOSS = 2
    VITERBI = 3
    NBEST = 4

def supported_instruction_sets() -> list[str]: ...
def kernel_use() -> dict[str, int]: ...
def below_infinity(scores: NDArray[Any]) -> bool: ...
def from_zero_to(counts: NDArray[Any], limit: int) -> bool: ...

class InstructionSet:
    lanes: int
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
        spans: tuple[NDArray[Any], NDArray[Any], NDArray[Any]] | None = None,
    ) -> None: ...
    def run(
        self, first: int, last: int, counts: NDArray[Any] | None, checks_signals: bool
    ) -> list[tuple[int, int, str]]: ...
    def cancel(self) -> None: ...

def compile_blocks(
    tokens: Any,
    features: Any,
    chosen: NDArray[Any],
    block_bounds: NDArray[Any],
    places: NDArray[Any],
    is_row: NDArray[Any],
    width: int,
    row_bounds: NDArray[Any],
    rows: NDArray[Any],
    row_values: NDArray[Any] | None,
    pair_bounds: NDArray[Any],
    cells: NDArray[Any],
    slots: NDArray[Any],
    pair_values: NDArray[Any] | None,
) -> None: ...

class ShardKernel:
    def __init__(
        self,
        shard: object,
        table: NDArray[Any],
        gradient: NDArray[Any],
        emissions: NDArray[Any],
        residuals: NDArray[Any],
        row_values: NDArray[Any] | None,
        pair_values: NDArray[Any] | None,
        dense: NDArray[Any],
    ) -> None: ...
    def evaluate(
        self,
        parameters: Parameters,
        weights: NDArray[Any],
        counts: NDArray[Any],
        checks_signals: bool,
    ) -> list[tuple[int, int, str]]: ...
    def add_gradient(self, out: NDArray[Any], first: int, last: int) -> None: ...
    def cancel(self) -> None: ...

class QuasiNewtonKernel:
    def __init__(
        self,
        isa: InstructionSet,
        c1: float,
        c2: float,
        scale: NDArray[Any],
        memories: int,
    ) -> None: ...
    def move(
        self, first: int, last: int, old_weights: NDArray[Any], weights: NDArray[Any], step: float
    ) -> tuple[float, float, float, int]: ...
    def regularise(
        self, first: int, last: int, weights: NDArray[Any], gradient: NDArray[Any]
    ) -> tuple[float]: ...
    def remember(
        self,
        first: int,
        last: int,
        old_weights: NDArray[Any],
        old_gradient: NDArray[Any],
        weights: NDArray[Any],
        gradient: NDArray[Any],
        slot: int,
        pairs: int,
    ) -> list[float]: ...
    def aim(self, first: int, last: int, coefficients: NDArray[Any]) -> tuple[float]: ...

def matrix_product(
    isa: InstructionSet, left: NDArray[Any], right: NDArray[Any], out: NDArray[Any]
) -> None: ...

class OnlineKernel:
    def run(
        self, order: NDArray[Any], learns: bool
    ) -> tuple[float, list[tuple[int, int, str]]]: ...

class GradientDescent(OnlineKernel):
    def __init__(self, table: object, first_rate: float, penalty: float, /) -> None: ...

class MistakeKernel(OnlineKernel):
    @property
    def visits(self) -> int: ...

class Perceptron(MistakeKernel):
    def __init__(self, table: object, memory: NDArray[Any], /) -> None: ...

class PassiveAggressive(MistakeKernel):
    def __init__(
        self, table: object, memory: NDArray[Any], cap: float, slack: float, sensitive: bool, /
    ) -> None: ...

class Arow(MistakeKernel):
    def __init__(self, table: object, memory: NDArray[Any], gamma: float, /) -> None: ...

class Decoder:
    def __init__(
        self, parameters: Parameters, features: Any, weights: NDArray[Any], labels: list[Any]
    ) -> None: ...
    def decode(
        self, bounds: bytearray, attributes: bytearray, values: bytearray
    ) -> tuple[list[Any], bytearray] | None: ...

def read_string_database(data: memoryview, count: int) -> tuple[bytearray, bytearray]: ...
def string_database_size(count: int, text_size: int) -> int: ...
def write_string_database(text: bytes, bounds: bytes) -> bytearray: ...
def read_feature_lists(
    chunk: memoryview,
    offset: int,
    records: memoryview,
    kind: int,
    num_tags: int,
    bounds: NDArray[Any],
    tags: NDArray[Any],
    weights: NDArray[Any],
) -> bool: ...
