from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_VALUE: float
FUNCTIONS: dict[str, int]
CONDITIONS: dict[str, int]

class Vocabulary:
    def __len__(self) -> int: ...
    def numbers(self, names: Iterable[str | bytes], grow: bool) -> bytearray: ...
    def merge(self, other: Vocabulary, chosen: NDArray[np.int64], grow: bool) -> bytearray: ...
    def names(self) -> list[str]: ...
    def buffers(self) -> tuple[bytes, bytes]: ...

def vocabulary_from_buffers(text: Any, bounds: Any) -> Vocabulary: ...

class Encoder:
    @property
    def tokens(self) -> int: ...
    def __init__(
        self, vocabulary: Vocabulary, grow: bool, interpret: Callable[[Any], Any]
    ) -> None: ...
    def add_tokens(
        self, tokens: Iterable[Any], add_vector: Callable[[int, str | None, NDArray[Any]], None]
    ) -> None: ...
    def add_rows(
        self,
        count: int,
        bounds: NDArray[np.int64] | None = None,
        attributes: NDArray[np.int32] | None = None,
        values: NDArray[np.float64] | None = None,
    ) -> None: ...
    def place(self) -> tuple[int, str]: ...
    def take(self) -> tuple[bytearray, bytearray, bytearray]: ...

class Expander:
    def __init__(self, views: list[Any], pieces: list[Any], fewest: int, most: int) -> None: ...
    def expand(self, tokens: list[Any], encoder: Encoder) -> None: ...

def score_tokens(
    tokens: Any, features: Any, weights: NDArray[np.float64], out: NDArray[np.float64]
) -> None: ...
def sum_by_attribute(
    tokens: Any,
    chosen: NDArray[np.int64],
    shares: NDArray[np.float64],
    totals: NDArray[np.float64],
    seen: NDArray[np.bool_],
) -> None: ...
def count_uses(
    tokens: Any,
    chosen: NDArray[np.int64],
    uses: NDArray[np.int64],
    squares: NDArray[np.float64] | None,
) -> None: ...
