from typing import Any

from fastcrf._native.encoding.encoder import Encoder

FUNCTIONS: dict[str, int]
CONDITIONS: dict[str, int]

class Expander:
    def __init__(
        self, views: list[Any], pieces: list[Any], used: int, fewest: int, most: int
    ) -> None: ...
    def columns_of(self, tokens: list[Any], encoder: Encoder) -> list[list[str]]: ...
    def expand(self, columns: list[list[str]], encoder: Encoder) -> None: ...
