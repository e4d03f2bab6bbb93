from typing import Any

from fastcrf._native.encoding.encoder import Encoder

FUNCTIONS: dict[str, int]
CONDITIONS: dict[str, int]

class Expander:
    def __init__(self, views: list[Any], pieces: list[Any], fewest: int, most: int) -> None: ...
    def expand(self, tokens: list[Any], encoder: Encoder) -> None: ...
